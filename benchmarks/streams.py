"""The CPU that one streamed reply costs, at two lengths: `python -m benchmarks.streams`.

Each engine streams to `khtui --task`, and then chat completions to the IDE on a pseudo-terminal.
The seconds are the service's and the client's together.
"""

import json
import os
import resource
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.ide_scene import Scene
from benchmarks.terminal import KHTUI
from khtui.agent.records import SessionView
from khtui.core.location import Location
from khtui.demo.story import create_project

Events = Iterator[dict[str, Any]]
_COUNTS = (20_000, 200_000)
_WORDS = "some words "
_SHAPES = {
    "one paragraph": lambda n: _WORDS,
    "paragraphs": lambda n: f"{n}.\n\n" if n % 50 == 0 else _WORDS,
    "one code block": lambda n: "```c\n" if n == 0 else f"int x{n};\n",
}


def _chat(channel: str, chunks: list[str]) -> Events:
    for text in chunks:
        call = [{"index": 0, "function": {"name": "none", "arguments": text}}]
        field = {"text": "content", "reasoning": "reasoning_content"}.get(channel)
        yield {"choices": [{"delta": {field: text} if field else {"tool_calls": call}}]}
    yield {"choices": [{"delta": {"content": "End."}, "finish_reason": "stop"}]}


def _responses(channel: str, chunks: list[str]) -> Events:
    kinds = {"text": "output_text", "reasoning": "reasoning_text"}
    kind = kinds.get(channel, "function_call_arguments")
    yield from ({"type": f"response.{kind}.delta", "delta": text} for text in chunks)
    yield {"type": "response.output_text.delta", "delta": "End."}
    yield {"type": "response.completed", "response": {}}


def _messages(channel: str, chunks: list[str]) -> Events:
    kinds = {"text": ("text", "text"), "reasoning": ("thinking", "thinking")}
    kind, field = kinds.get(channel, ("tool_use", "partial_json"))
    block = {"type": kind, "id": "call", "name": "none"}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield from ({"type": "content_block_delta", "index": 0, "delta": {field: t}} for t in chunks)
    yield {"type": "content_block_delta", "index": 0, "delta": {"text": "End."}}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}


class _Provider(BaseHTTPRequestHandler):
    stream = b""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.stream)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _play(events: Events) -> None:
    _Provider.stream = "".join(f"data: {json.dumps(each)}\n\n" for each in events).encode()


def _headless(scene: Scene, interface: str) -> float:
    def seconds() -> float:
        return scene.cpu_seconds() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    settings = f'[model]\ninterface = "{interface}"\n[agent]\nmax_turns = 1\n'
    (scene.location.state_dir / "settings.toml").write_text(settings)
    before = seconds()
    command = [*KHTUI, "--mode", "read-only", "--task", "Go."]
    done = subprocess.run(command, cwd=scene.location.root, capture_output=True, check=False)
    if b"End." not in done.stdout:
        raise SystemExit(done.stderr.decode())
    return seconds() - before


def _in_the_ide(location: Location, shape: Callable[[int], str], count: int) -> float:
    _play(_chat("text", [*map(shape, range(count))]))
    with Scene(location, _new_session(location)) as scene:
        scene.terminal.until_quiet(2, patience=20)
        before = scene.cpu_seconds()
        scene.terminal.press("Go.\r").until("no change to verify")
        return scene.cpu_seconds() - before


def _new_session(location: Location) -> str:
    with Scene(location) as scene:
        return scene.client.call("session_new", SessionView).id


def _report(name: str, seconds: list[float]) -> None:
    print(f"{name:32}{seconds[0]:7.2f} s{seconds[1]:7.2f} s{seconds[1] / seconds[0]:6.1f} times")


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(XDG_CACHE_HOME=folder, XDG_CONFIG_HOME=folder, KHTUI_BUILD="benchmark")
        url = f"http://127.0.0.1:{server.server_port}/v1"
        os.environ.update(KH_BASE_URL=url, KH_API_KEY="scripted", KH_LOOP_MODEL="scripted")
        location = create_project(Path(folder, "tree"))
        for name, shape in _SHAPES.items():
            _report(f"IDE, {name}", [_in_the_ide(location, shape, count) for count in _COUNTS])
        with Scene(location) as scene:
            scene.terminal.until_quiet(2, patience=20)
            scene.terminal.process.kill()
            plays = {"chat": _chat, "responses": _responses, "messages": _messages}
            for name, play in plays.items():
                for channel in ("text", "reasoning", "arguments"):
                    seconds = []
                    for count in _COUNTS:
                        _play(play(channel, [_WORDS] * count))
                        seconds.append(_headless(scene, name))
                    _report(f"{name}, {channel}", seconds)


if __name__ == "__main__":
    main()
