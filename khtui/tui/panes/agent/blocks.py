"""What the transcript shows for each record."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from textual.strip import Strip

from khtui.agent import records
from khtui.core.text import first_line
from khtui.engines.messages import ToolCall
from khtui.tui.i18n import _, ngettext, translated
from khtui.tui.jumps import OpenLine
from khtui.tui.panes.agent.flow import Flow
from khtui.tui.widgets.lines import VERDICT_ROLES, Line, diff_lines, text_lines, verdict_span

_SUBJECTS = ("command", "pattern", "name", "path", "question", "id")
_SIGNS = {"old": ("-", "removed"), "new": ("+", "added"), "content": ("+", "added")}


@dataclass(eq=False)
class Block:
    """Prose, or a head line above a body that may be folded away."""

    head: list[Line] = field(default_factory=list)
    body: str = ""
    body_role: str = ""
    markdown: bool = False
    folded: bool | None = None
    """None for a block that does not fold."""
    spaced: bool = False
    turn: int = 0
    entry: int = 0
    """The ledger entry that it gives the verdict of."""
    call: ToolCall | None = None
    drawn: tuple[int, list[Strip]] | None = None
    """The lines as last drawn, and for which width."""
    arrived: list[str] = field(default_factory=list)
    """What has been streamed into it, which follows `body`."""
    flow: Flow | None = None
    flowed: int = 0
    """How many of `arrived` are in `drawn`, by way of `flow`."""

    @property
    def whole_body(self) -> str:
        return "".join([self.body, *self.arrived])

    @property
    def text(self) -> str:
        return "\n".join([*(line.text for line in self.head), self.whole_body]).strip()

    @property
    def place(self) -> OpenLine | None:
        """The code that a tool call was about."""
        arguments = _arguments(self.call) if self.call else {}
        path, line = arguments.get("path"), arguments.get("start_line")
        return (
            OpenLine(path, line if isinstance(line, int) else 1) if isinstance(path, str) else None
        )

    def body_lines(self) -> list[Line]:
        if self.folded or self.markdown:
            return []
        lines = _call_lines(_arguments(self.call)) if self.call else []
        if self.body_role == "diff":
            return diff_lines(self.body)
        return lines + (text_lines(self.body, self.body_role) if self.body else [])


def greeting_block(setup: records.Setup, banner: str) -> Block:
    lines = text_lines(banner, "warn") if banner else []
    if setup.engine_problem:
        lines += [Line((_("No model is set up."), "bad")), *text_lines(setup.engine_problem)]
        lines += text_lines(_("`khtui --demo` shows the IDE at work without one."), "muted")
    else:
        lines += text_lines(_("Describe a change. khtui verifies it before it counts."), "muted")
    if setup.sandbox_problem:
        warning = _("Commands and builds are not confined: {why}.")
        lines += text_lines(warning.format(why=translated(setup.sandbox_problem)), "warn")
    keys = _("F1 help · / commands · Ctrl+P palette · Ctrl+Q quit")
    return Block([*lines, Line((keys, "muted"))])


def user_block(said: records.UserSaid) -> Block:
    first, *rest = said.text.strip("\n").split("\n")
    head = [Line(("> ", "accent"), (first, "heading"))]
    folded = True if len(rest) > 8 else None
    if folded:
        head[0].spans.append((f"  ({_lines(len(rest) + 1)})", "muted"))
    return Block(head, "\n".join(rest), folded=folded, spaced=True, turn=said.turn)


def answer_block(text: str) -> Block:
    return Block(body=text, markdown=True, spaced=True)


def reasoning_block(text: str) -> Block:
    return Block([Line((_("reasoning"), "muted"))], text, "muted", folded=True)


def call_block(call: ToolCall, answer: records.ToolAnswered | None = None) -> Block:
    arguments = _arguments(call)
    subject = next((str(arguments[name]) for name in _SUBJECTS if name in arguments), "")
    head = Line((call.name, "accent"), f" {first_line(subject, 200)}".rstrip())
    if not answer:
        head.spans.append((" …", "muted"))
    elif answer.failed:
        head.spans.append((f"  {first_line(translated(answer.text), 200)}", "bad"))
    elif "\n" in answer.text.strip():
        head.spans.append((f"  {_lines(len(answer.text.strip().splitlines()))}", "muted"))
    return Block([head], answer.text if answer else "", "muted", folded=True, call=call)


def context_block(chosen: records.ContextChosen) -> Block:
    snapshot = chosen.snapshot
    size = _("unchanged") if chosen.reused else _("{count} tokens").format(count=snapshot.tokens)
    head = Line((_("context "), "accent"), (f"{snapshot.name}  {size}", "muted"))
    body = "\n".join(f"{item.source}: {translated(item.reason)}" for item in snapshot.included)
    return Block([head], body, "muted", folded=True)


def note_block(note: records.Noted) -> Block:
    first, _newline, rest = translated(note.text).partition("\n")
    folded = rest.count("\n") > 8 and not note.unfolded if rest else None
    return Block([Line(("khtui: ", "accent"), (first, "warn"))], rest, folded=folded)


def verdict_block(judged: records.Judged) -> Block:
    entry = _(" (ledger entry {number})").format(number=judged.entry)
    verdict = verdict_span(judged.verdict, evidence=judged.evidence)
    head = Line((_("verdict: "), "accent"), verdict, (entry, "muted"))
    return Block([head], entry=judged.entry)


def ending_block(stopped: records.Stopped) -> Block:
    first, _newline, rest = translated(stopped.summary).partition("\n")
    role = "bad" if stopped.outcome == "error" else VERDICT_ROLES.get(stopped.outcome, "warn")
    return Block([Line((f"● {first}", role))], rest, spaced=True)


def question_block(question: records.OpenQuestion) -> Block:
    return Block([Line((question.text, "warn"))], question.detail, "diff", spaced=True)


def _lines(count: int) -> str:
    return ngettext("{count} line", "{count} lines", count).format(count=count)


def _arguments(call: ToolCall) -> dict[str, Any]:
    try:
        return msgspec.json.decode(call.arguments or "{}", type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {"arguments": call.arguments}


def _call_lines(arguments: dict[str, Any]) -> list[Line]:
    lines = []
    for name, value in arguments.items():
        if name == "more" and isinstance(value, list) and all(type(e) is dict for e in value):
            for edit in value:
                lines += [Line((f"@@ {edit.pop('path', '')}", "muted")), *_call_lines(edit)]
            continue
        sign, role = _SIGNS.get(name, (f"{name}: ", ""))
        lines += [Line((sign, role), (row, role)) for row in str(value).rstrip("\n").split("\n")]
    return lines
