"""Loopback servers that refuse what each provider refuses, and stream as it does.

The rules are written from the providers' documents, and share no code or data with the registry.
"""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-loopback-0123456789abcdef"
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
CACHED = 64


class Refusal(Exception):
    pass


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Refusal(complaint)


def signature(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def pieces(text: str) -> list[str]:
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def check_tool(name: str, schema: dict | None = None) -> None:
    """A tool as it is offered or, without a schema, as a call names it."""
    require(NAME.fullmatch(name), "bad tool name")
    if schema is not None:
        _check_schema(schema)


def _check_schema(schema: dict) -> None:
    require("type" in schema and not {"$ref", "anyOf"} & set(schema), f"bad schema {schema}")
    require(schema["type"] != "array" or "items" in schema, "an array needs items")
    for inner in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        _check_schema(inner)


@dataclass
class Turn:
    """What the model will say."""

    text: str = ""
    calls: list[tuple[str, dict]] = field(default_factory=list)
    cut_short: bool = False


@dataclass
class Raw:
    """An answer sent as it is. A `body` that is an iterator is sent piece by piece."""

    status: int
    body: object
    headers: dict[str, str] = field(default_factory=dict)


class Provider(ThreadingHTTPServer):
    """`script` is given the tool results so far, and says what comes next."""

    path = "/v1/chat/completions"
    engine = model = ""

    def __init__(self, script: Callable[[list[str]], Turn | Raw]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests: list[dict] = []
        self.refusals: list[str] = []
        self.visits: list[str] = []
        self.pages: dict[str, object] = {}
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.environ = {"KH_ENGINE": self.engine, "KH_BASE_URL": self.url, "KH_API_KEY": KEY}
        self.environ["KH_LOOP_MODEL"] = self.model
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def authorised(self, headers) -> bool:
        return headers.get("Authorization") == f"Bearer {KEY}"

    def check(self, body: dict) -> list[str]:
        """Raise a Refusal, or return the tool results."""
        raise NotImplementedError

    def events(self, body: dict, turn: Turn) -> Iterator[dict]:
        raise NotImplementedError

    def answer(self, path: str, headers, body: dict) -> Raw:
        self.requests.append(body)
        if not self.authorised(headers):
            return Raw(401, {"error": {"message": f"Wrong key: {headers['Authorization']}"}})
        try:
            require(path == self.path, f"no such path: {path}")
            require(None not in body.values(), "a field is null")
            turn = self.script(self.check(body))
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return Raw(400, {"error": {"message": str(refusal)}})
        return turn if isinstance(turn, Raw) else Raw(200, sse(*self.events(body, turn)))


def sse(*events: dict) -> Iterator[str]:
    yield ": keep-alive\n\n"
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.server.visits.append(self.path)
        page = self.server.pages.get(self.path)
        self._send(Raw(200, page) if page else Raw(404, "404 page not found"))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._send(self.server.answer(self.path, self.headers, body))

    def _send(self, answer: Raw) -> None:
        streamed = isinstance(answer.body, Iterator)
        kind = "text/event-stream" if streamed else "application/json"
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in ({"Content-Type": kind} | answer.headers).items():
                self.send_header(name, value)
            self.end_headers()
            for part in answer.body if streamed else [answer.body]:
                self.wfile.write((part if isinstance(part, str) else json.dumps(part)).encode())

    def log_message(self, *_: object) -> None:
        pass
