"""The last look at a request: it holds what was selected, and nothing else."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from khtui.context.audit import RequestAudited, RequestRow
from khtui.context.credentials import in_environment
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, Refused
from khtui.core.phrases import phrase, to_json
from khtui.core.text import first_line
from khtui.privacy.secrets import redact

# Where the providers' formats put words for the model, and where they put tool data instead.
_WORD_FIELDS = ("content", "text", "output", "system", "instructions")
_FILLER_CHARACTERS = 32


@dataclass(frozen=True)
class Manifest:
    """What a request was built from."""

    purpose: str
    supplied: Sequence[str]
    """Every text from the person, the tree, the tools or khtui."""
    replayed: Sequence[str] = ()
    """What the model itself wrote."""
    tools: Sequence[str] = ()
    snapshots: Sequence[str] = ()
    paths: Sequence[str] = ()
    """The files that the snapshots quote."""
    tokens: int = 0


class Firewall:
    """Audits each request. It remembers what it cleared, so a turn costs only what it added."""

    def __init__(self, call: Call, destination: str, *keys: str) -> None:
        self._destination = destination
        # Not the tree's secrets: one that appears later would block what was already sent.
        self._secrets = in_environment(call.environ, *keys)
        self._clean: set[str] = set()
        self._stored: set[str] = set()
        self._words: dict[str, list[str]] = {}

    def audit(self, call: Call, body: dict[str, Any], manifest: Manifest, limit: int) -> None:
        """Record the request, and refuse it if it may not go. `limit` is in tokens."""
        parts: dict[str, bytes] = {}
        outline = {name: _outlined(value, parts) for name, value in body.items()}
        new = {digest: json for digest, json in parts.items() if digest not in self._stored}
        # Secrets and exclusions hold even with the firewall off.
        leak = self._leak(call, manifest, [*new.values(), to_json(outline)])
        reason = (
            leak
            or _mismatch(body, self._words_in(body, outline), manifest)
            or _oversize(manifest, limit)
        )
        blocked = bool(leak or (reason and call.settings.context.firewall == "enforce"))
        status = "blocked" if blocked else "unchecked" if reason else "sent"
        row = RequestRow(
            0,
            time.time(),
            call.session,
            manifest.purpose,
            self._destination,
            status,
            reason,
            manifest.tokens,
        )
        with call.project.store.transaction() as db:
            if not leak:
                db.executemany("INSERT OR IGNORE INTO request_parts VALUES (?, ?)", new.items())
            values = (*msgspec.structs.astuple(row)[1:], to_json({} if leak else outline))
            added = db.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        row.id = added.lastrowid or 0
        call.project.events.emit(RequestAudited(row))
        if blocked:
            raise Refused("The firewall blocked the request, and nothing was sent: {0}", reason)
        self._stored.update(new)

    def _words_in(self, body: dict[str, Any], outline: dict[str, Any]) -> set[str]:
        known, self._words, words = self._words, {}, set[str]()
        for name in body.keys() - {"tools"}:
            if "value" in outline[name]:
                words.update(_words(body[name], name))
                continue
            for digest, part in zip(outline[name]["parts"], body[name], strict=True):
                self._words[digest] = known.get(digest) or list(_words(part, name))
                words.update(self._words[digest])
        return words

    def _leak(self, call: Call, manifest: Manifest, new_json: list[bytes]) -> str:
        way_out = phrase("Start a new task (/task) or session (/new).")
        if hidden := next(filter(call.hides, manifest.paths), None):
            return phrase("its snapshot quotes {0}, which is excluded. {1}", hidden, way_out)
        for text in manifest.supplied:
            if text not in self._clean and redact(text, self._secrets) != text:
                return phrase("it holds a private key or an API token. {0}", way_out)
            self._clean.add(text)
        encoded = [to_json(secret)[1:-1] for secret in self._secrets]
        if any(secret in json for secret in encoded for json in new_json):
            return phrase("it holds one of your API keys. {0}", way_out)
        return ""


def sent_body(call: Call, request_id: int) -> dict[str, Any]:
    """The exact body of an audited request."""
    store = call.project.store
    if not (found := store.query("SELECT outline FROM requests WHERE id = ?", (request_id,))):
        raise KhtuiError("There is no request {0}.", request_id)

    def part(digest: str) -> Any:
        (row,) = store.query("SELECT json FROM request_parts WHERE digest = ?", (digest,))
        return msgspec.json.decode(row[0])

    return {
        name: [part(digest) for digest in value["parts"]] if "parts" in value else value["value"]
        for name, value in msgspec.json.decode(found[0][0]).items()
    }


def _outlined(value: Any, parts: dict[str, bytes]) -> dict[str, Any]:
    if not isinstance(value, list):
        return {"value": value}
    digests = []
    for json in map(to_json, value):
        digests.append(hashlib.sha256(json).hexdigest()[:20])
        parts[digests[-1]] = json
    return {"parts": digests}


def _mismatch(body: dict[str, Any], words: set[str], manifest: Manifest) -> str:
    report = phrase('This is a fault in khtui: report it, or set `context.firewall = "off"`.')
    tools = [tool.get("function", tool).get("name") for tool in body.get("tools", ())]
    if tools != list(manifest.tools):
        return phrase("its tools are not the ones selected. {0}", report)
    if not words.issuperset(manifest.snapshots):
        return phrase("its snapshot is not the one compiled. {0}", report)
    for text in words.difference(manifest.supplied, manifest.replayed):
        if len(text) > _FILLER_CHARACTERS:
            return phrase(
                "it holds text that nobody selected ({0!r}). {1}", first_line(text, 40), report
            )
    return ""


def _oversize(manifest: Manifest, limit: int) -> str:
    if manifest.tokens <= limit:
        return ""
    return phrase(
        "its {0:,} tokens exceed the {1:,} that leave room for a reply. Start a new session "
        "(/new), send less, or raise `context.request_budget`.",
        manifest.tokens,
        limit,
    )


def _words(value: Any, field: str = "") -> Iterator[str]:
    if isinstance(value, str) and field in _WORD_FIELDS:
        yield value
    elif isinstance(value, list):
        for each in value:
            yield from _words(each, field)
    elif isinstance(value, dict) and value.get("type") not in ("tool_use", "reasoning"):
        for name, each in value.items():
            yield from _words(each, name)
