"""Project rules: proposed from what was rejected or turned down, approved by a person."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable

import msgspec

from khtui.core.errors import KhtuiError
from khtui.core.project import Project
from khtui.core.text import first_line
from khtui.guards.change import DiffLine, File, tokens_of
from khtui.guards.verdicts import Forbids, GuardReport, Rule, Severity
from khtui.kernel.diffs import FileDiff
from khtui.ledger.store import Append, Ledger

REPEATS = 3
_EVERYDAY = frozenset(
    ["if", "else", "for", "while", "do", "switch", "return", "goto", "break", "sizeof", "true"]
)


class Rules:
    def __init__(self, project: Project) -> None:
        self._store = project.store
        self._ledger = project.part(Ledger)

    def all(self) -> list[Rule]:
        rows = self._store.query("SELECT * FROM rules ORDER BY id")
        return msgspec.convert([dict(row) for row in rows], list[Rule])

    def approved(self) -> list[Rule]:
        return [rule for rule in self.all() if rule.state == "approved"]

    def decide(self, number: int, approve: bool) -> Rule:
        with self._ledger.step() as (db, append):
            state = "approved" if approve else "dismissed"
            db.execute("UPDATE rules SET state = ? WHERE id = ?", (state, number))
            rule = next((rule for rule in self.all() if rule.id == number), None)
            if not rule:
                raise KhtuiError("There is no rule R{0}. `khtui rules` lists them.", number)
            append("rule", f"R{rule.id} {rule.sentence}", state)
            return rule

    def propose(
        self,
        append: Append,
        forbids: Forbids,
        code: str,
        scope: str,
        reason: str,
        severity: Severity,
    ) -> Rule:
        """Propose a rule, unless it was proposed before, even if it was then dismissed."""
        key = (forbids, code, scope)
        with self._store.transaction() as db:
            if known := [
                each for each in self.all() if (each.forbids, each.code, each.scope) == key
            ]:
                return known[0]
            values = (*key, severity, reason)
            db.execute("INSERT INTO rules VALUES (NULL, 'proposed', ?, ?, ?, ?, ?)", values)
            rule = self.all()[-1]
            append("rule", f"R{rule.id} {rule.sentence}", rule.state)
            return rule

    def learn_from_rejection(self, guards: GuardReport, append: Append) -> None:
        """Propose to forbid a line that is rejected again and again, or else to watch its file."""
        offences = [f for f in guards.findings if f.severity == "reject" and not f.waiver]
        change = "".join(sorted(finding.id for finding in offences))
        with self._store.transaction() as db:
            for finding in (f for f in offences if f.path and f.rule.startswith("G")):
                row = (change, finding.path, " ".join(finding.code.split()), finding.rule)
                db.execute("INSERT OR IGNORE INTO rejections VALUES (?, ?, ?, ?)", row)
                self._propose_if_repeated(append, finding.path, row[2])

    def _propose_if_repeated(self, append: Append, path: str, code: str) -> None:
        for column, value in (("code", code), ("path", path)):
            rows = self._store.query(f"SELECT * FROM rejections WHERE {column} = ?", [value])
            if len({row["change"] for row in rows}) < REPEATS:
                continue
            reason = f"rejected again and again ({', '.join(sorted({r['rule'] for r in rows}))})"
            if column == "path":
                self.propose(append, "changing", "", path, reason, "review")
            elif code[:1] in "+-" and any(map(_is_telling, tokens_of(code[1:]))):
                scope = posixpath.commonpath([posixpath.dirname(f"./{r['path']}") for r in rows])
                forbids: Forbids = "adding" if code[0] == "+" else "removing"
                self.propose(append, forbids, code[1:], scope, reason, "reject")
                return

    def learn_from_turn_down(self, diff: FileDiff, reason: str, append: Append) -> None:
        file = File(diff, diff.hunks)
        if found := _what_was_unwanted(file, reason):
            why = first_line(reason, 200) or "a person turned this down"
            self.propose(append, *found, posixpath.dirname(file.path), why, "reject")


def _is_telling(token: str) -> bool:
    return token.isidentifier() and token not in _EVERYDAY


def _what_was_unwanted(file: File, reason: str) -> tuple[Forbids, str] | None:
    """A name that the reason gives, else a call that came or went, else the first line."""
    added, removed = _words(file.added), _words(file.removed)
    sides: list[tuple[Forbids, Counter[str], list[DiffLine]]] = [
        ("adding", added - removed, file.added),
        ("removing", removed - added, file.removed),
    ]
    named = set(re.findall(r"\w{4,}", reason))
    for forbids, words, _ in sides:
        if word := next((word for word in words if word in named), None):
            return forbids, word
    for forbids, words, lines in sides:
        calls = (name for line in lines for name in re.findall(r"(\w+) \( ", line.text))
        if call := next((name for name in calls if name in words), None):
            return forbids, f"{call}("
    for forbids, words, lines in sides:
        if line := next((line for line in lines if not words.keys().isdisjoint(line.tokens)), None):
            return forbids, line.code.strip()[:200]
    return None


def _words(lines: Iterable[DiffLine]) -> Counter[str]:
    return Counter(token for line in lines for token in line.tokens if _is_telling(token))
