"""What the present task has touched: the functions that were sent, read, changed and executed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import msgspec

from khtui.agent.changes.journal import Journal, as_judged
from khtui.agent.records import ContextChosen, ModelSaid, Record, ToolAnswered, UserSaid
from khtui.agent.requests.injection import still_sent
from khtui.agent.requests.screening import screened
from khtui.agent.session import Session
from khtui.agent.sessions import enter
from khtui.code.parsing.source import Definition
from khtui.context.graph.model import target_of
from khtui.context.graph.task_map import TaskMap, Touched
from khtui.context.manifest import Snapshot, tokens_by_source
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import PEOPLE, Effect, operation
from khtui.core.text import decode
from khtui.kernel.git import Git
from khtui.kernel.paths import is_indexed, tree_path
from khtui.ledger.standing import standing
from khtui.ledger.store import Ledger
from khtui.verify.report import SourceLine

MOST_FUNCTIONS = 40
_MOST_CHANGED_FILES = 40
_TEXT_SHOWN = 600
_ROWS_TRIED = 4
_HEADING = re.compile(r"(?:==> )?(\S+):\d+[-:]")
_NUMBERED = re.compile(r"(\d{1,9})\|")
_QUOTING_TOOLS = ("read_file", "code_definition", "context_request")


@operation(Effect.READS, PEOPLE)
def graph_task(call: Call, session: str, infer: bool = True) -> TaskMap:
    """Show a session's task with its functions, and the nodes that bear on them."""
    from khtui.context.graph.bearing import add_bearing  # slow to import

    call, opened = enter(call, session)
    call, config = screened(call, opened), opened.config
    if not (said := next((each for each in _of_task(opened) if isinstance(each, UserSaid)), None)):
        return TaskMap()
    task = TaskMap(said.text[:_TEXT_SHOWN], target_of(said.target or ""))
    task.pinned, task.dropped = config.pinned, config.dropped
    task.sent = tokens_by_source(still_sent(opened))
    ranked = Footprint(call, opened).ranked()
    task.functions, task.more = ranked[:MOST_FUNCTIONS], max(0, len(ranked) - MOST_FUNCTIONS)
    # Not by rank, so that nothing moves from under the cursor when it is pinned.
    sizes = Counter(each.path for each in ranked)
    task.functions.sort(key=lambda e: (not e.changed, -sizes[e.path], e.path, e.line))
    task.nodes = list(filter(None, map(target_of, (*task.sent, *config.pinned, *config.dropped))))
    add_bearing(call, task, infer=infer)
    return task


def _of_task(session: Session) -> list[Record]:
    return session.records[max(session.base.task_start, session.edits_from) :]


class Footprint:
    def __init__(self, call: Call, session: Session, to_send: Sequence[Snapshot] = ()) -> None:
        from khtui.code.graph import CodeGraph  # slow to import

        self._call, self._code = call, CodeGraph(call, wait=False, scan=False)
        self._defined = cache(self._functions_in)
        self.functions: dict[tuple[str, str], Touched] = {}
        self._chosen = (*session.config.pinned, *session.config.dropped)
        records = _of_task(session)
        self._add_changes(session)
        self._add_choices(self._chosen)
        sent = [each.snapshot for each in records if isinstance(each, ContextChosen)]
        for text in dict.fromkeys(each.text for each in (*sent, *to_send)):
            self._add_sent(text)
        self._add_read(records)

    def ranked(self) -> list[Touched]:
        return sorted(
            self.functions.values(),
            key=lambda e: (not e.changed, e.place not in self._chosen, -e.sent - e.read),
        )

    def code_of(self, functions: Sequence[Touched]) -> Iterator[tuple[str, bytes]]:
        """Each one's path, and its text without comments."""
        for function in functions:
            for path, each in self._defined(function.path):
                if each.name == function.symbol:
                    yield path, self._code.source(path).code[each.start : each.end]

    def _add_changes(self, session: Session) -> None:
        from khtui.code.queries.diffs import changed_definitions

        git, journal = self._call.part(Git), Journal(self._call, session)
        if not (patch := journal.changed()):
            return
        changes = [each for each in git.changes(*patch) if is_indexed(each.path)]
        for path, *blobs in changes[:_MOST_CHANGED_FILES]:
            before, after = (git.read(blob) if blob else b"" for blob in blobs)
            for found, _how in changed_definitions(before, after, path):
                if found.definition.kind == "function":
                    self._touched(path, found.definition).changed = True
        record = standing(self._call.part(Ledger), *as_judged(self._call, session, patch))
        if record and (report := record.report):
            for each in self._holding(report.executed):
                each.executed += 1
            uncompiled = {SourceLine(each.path, each.line) for each in report.not_compiled}
            for each in self._holding(sorted(uncompiled.union(report.not_executed or []))):
                each.not_executed += 1

    def _add_choices(self, sources: Sequence[str]) -> None:
        for path, _, symbol in (each.rpartition(":") for each in sources):
            for where, function in self._defined(path):
                if function.name == symbol:
                    self._touched(where, function)

    def _add_sent(self, text: str) -> None:
        for path, rows in _quoted(text, ""):
            for each in self._shown_in(path, rows):
                each.sent = True

    def _add_read(self, records: Sequence[Record]) -> None:
        replies = (each.reply for each in records if isinstance(each, ModelSaid))
        asked = {call.id: call.arguments for reply in replies for call in reply.calls}
        for answer in (each for each in reversed(records) if isinstance(each, ToolAnswered)):
            if answer.name in _QUOTING_TOOLS and not answer.failed:
                for path, rows in _quoted(answer.text, _path_in(asked.get(answer.call_id, ""))):
                    for each in self._shown_in(path, rows):
                        each.read = True

    def _shown_in(self, path: str, rows: list[tuple[int, str]]) -> list[Touched]:
        """The functions that these rows quote. A row counts only if its function still has it."""
        shown = {text.strip() for _, text in rows}
        heads = [self._touched(p, e) for p, e in self._defined(path) if self._head(p, e) in shown]
        # Rows that begin inside a function lack its head.
        number, text = max(rows[:_ROWS_TRIED], key=lambda row: len(row[1]))
        return heads + [
            self._touched(p, each)
            for p, each in self._defined(path)
            if each.line < number <= each.end_line
            and text.encode(errors="replace") in self._code.source(p).data[each.body : each.end]
        ]

    def _head(self, path: str, function: Definition) -> str:
        """The line that holds a function's name. Its number may have changed; its text has not."""
        data = self._code.source(path).data
        start = data.rfind(b"\n", 0, function.at) + 1
        return decode(data[start : function.end].partition(b"\n")[0]).strip()

    def _holding(self, lines: Sequence[SourceLine]) -> Iterator[Touched]:
        for at in lines:
            found = self._defined(at.path)
            yield from (self._touched(p, e) for p, e in found if e.line <= at.line <= e.end_line)

    def _touched(self, path: str, function: Definition) -> Touched:
        new = Touched(path, function.name, function.line)
        return self.functions.setdefault((path, function.name), new)

    def _functions_in(self, written: str) -> list[tuple[str, Definition]]:
        with suppress(KhtuiError):  # a file outside the tree
            path = tree_path(self._call.project.root, written)
            if is_indexed(path):
                found = self._code.source(path).definitions()
                return [(path, each) for each in found if each.kind == "function"]
        return []


def _quoted(text: str, path: str) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """Each run of numbered lines, with the file that the heading above it names, or else `path`."""
    rows: list[tuple[int, str]] = []
    for row in (*text.split("\n"), ""):
        if numbered := _NUMBERED.match(row):
            rows.append((int(numbered[1]), row[numbered.end() :]))
            continue
        if rows and path:
            yield path, rows
        rows = []
        if heading := _HEADING.match(row):
            path = heading[1]


def _path_in(arguments: str) -> str:
    with suppress(msgspec.DecodeError, RecursionError):
        return str(msgspec.json.decode(arguments, type=dict[str, object]).get("path", ""))
    return ""
