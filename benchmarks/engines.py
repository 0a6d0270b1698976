"""The client's own time for one request, against the `openai` package's `create` on the same body.

Run as `python -m benchmarks.engines`. The server is a script on loopback, in another process.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection

import openai

from khtui.core.cancel import Cancel
from khtui.demo.server import ScriptedServer, Step
from khtui.engines.endpoint import open_engine, resolve_endpoint
from khtui.engines.messages import Message, Reply, Request, ToolCall, ToolMessage, UserMessage
from khtui.settings.model import ModelSettings

_RUNS = 9


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=_serve, args=[theirs], daemon=True).start()
    settings = ModelSettings(engine="deepseek", base_url=ours.recv(), api_key="benchmark")
    with (
        closing(open_engine(resolve_endpoint(settings, {}))) as engine,
        openai.OpenAI(base_url=settings.base_url, api_key=settings.api_key) as client,
    ):

        def through_khtui(request: Request) -> None:
            engine.complete(engine.body(request), lambda *_: None, Cancel())

        def through_create(body: dict) -> None:
            list(client.chat.completions.create(**body))

        for turns in (5, 50, 500):
            request = Request("Be brief.", _history(turns))
            body = {name: engine.body(request)[name] for name in ("model", "messages", "stream")}
            own = _cpu_ms(partial(through_khtui, request))
            other = _cpu_ms(partial(through_create, body))
            print(f"{turns:3} turns: khtui {own:.1f} ms, create {other:.1f} ms, {other / own:.1f}x")


def _serve(parent: Connection) -> None:
    with ScriptedServer(lambda _: Step("word " * 50)) as server:
        parent.send(server.environ["KH_BASE_URL"])
        parent.recv()


def _history(turns: int) -> list[Message]:
    messages: list[Message] = [UserMessage("Fix it.")]
    for turn in range(turns):
        call = ToolCall(f"call_{turn}", "read_file", '{"path": "ring.c"}')
        messages += [Reply("Reading.", calls=[call]), ToolMessage(call.id, "\tint count;\n" * 170)]
    return messages


def _cpu_ms(work: Callable[[], None]) -> float:
    samples = []
    for _ in range(_RUNS):
        started = time.process_time()
        work()
        samples.append(time.process_time() - started)
    return statistics.median(samples) * 1000


if __name__ == "__main__":
    main()
