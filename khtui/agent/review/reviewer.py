"""A model's review of one patch: its claim, then each lens, then a try at disproving all that."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, TypeVar

import msgspec

from khtui.agent.review import questions
from khtui.agent.review.citations import Cited, checked
from khtui.agent.review.trials import Trials
from khtui.agent.tasks.briefing import numbered_diff
from khtui.agent.tools.catalogue import READING_TOOLS
from khtui.agent.tools.thinking import look_into
from khtui.code.index.builder import Indexer
from khtui.context.reader import screen
from khtui.core.call import Call
from khtui.core.files import locked
from khtui.core.operations import AnyOperation
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.engines.base import CutShort
from khtui.engines.endpoint import model_name
from khtui.kernel.git import Git
from khtui.kernel.own_worktrees import show_in
from khtui.kernel.paths import is_source
from khtui.kernel.worktree import Worktree
from khtui.ledger.entries import Facts
from khtui.ledger.store import Ledger
from khtui.mail.reading import one_line
from khtui.review.checks import stacked_on
from khtui.review.model import CLAIM, Review, ReviewedPatch, ReviewFinding
from khtui.review.versions import keep_dismissed

_MOST_FROM_A_LENS = 10
_Answer = TypeVar("_Answer")
_Word = Literal["yes", "no", "unsure"]


class _OnTheClaim(msgspec.Struct):
    does_it: _Word
    why: str
    path: str | None = None
    line: int | None = None
    code: str | None = None


class _OnAFinding(msgspec.Struct):
    holds: _Word
    why: str


class Reviewer:
    """`call` is a fresh agent's. What it finds is noted on the patch as it goes."""

    def __init__(
        self, call: Call, review: Review, patch: ReviewedPatch, dismissed: Sequence[ReviewFinding]
    ) -> None:
        self._home = self._call = call
        self._review, self._patch, self._dismissed = review, patch, dismissed
        self._diff, self._absent = numbered_diff(call, patch.base, patch.tree)
        self._briefing = f"{questions.briefing(call, review, patch, dismissed)}\n\n{self._diff}"

    def review(self) -> None:
        patch, git = self._patch, self._home.part(Git)
        if self._absent:
            unseen = ", ".join(self._absent[:10])
            patch.gaps.append(phrase("Not reviewed, as excluded or too large: {0}", unseen))
        if self._diff:
            has_code = any(map(is_source, git.changed_paths(patch.base, patch.tree)))
            with self._in_the_patched_tree():
                self._ask_of_the_claim()
                for lens in questions.LENSES if has_code else ["interfaces"]:
                    self._look_through(lens)
                keep_dismissed(patch, self._dismissed)
                for finding in self._own():
                    self._try_to_disprove(finding)
        self._note_later_changes()
        self._record()

    def answer(self, about: ReviewFinding | None, question: str) -> str:
        asked = screen(self._home, questions.follow_up(self._home, self._patch, about, question))
        with self._in_the_patched_tree():
            return self._say(asked, Trials(self._home, self._patch).tools())

    def _own(self) -> list[ReviewFinding]:
        return [
            f
            for f in self._patch.findings
            if f.source == "model" and not (f.dismissed or f.disproved)
        ]

    def _ask_of_the_claim(self) -> None:
        patch = self._patch
        self._home.progress("patch {0}: does it do what it claims?", patch.number)
        if not (said := self._ask(questions.CLAIM, _OnTheClaim)):
            patch.gaps.append(phrase("The model did not say whether it does what it claims."))
            return
        why = one_line(said.why)[:2000]
        if said.does_it == "yes":
            patch.opinion = why
        elif said.does_it == "unsure":
            patch.gaps.append(phrase("The model is unsure that it does what it claims: {0}", why))
        else:  # wherever its line is, and even with none, this is the patch's own fault
            cited = Cited(said.path or "", said.line or 0, why, said.code or "")
            unplaced = ReviewFinding(patch=patch.number, topic=CLAIM, message=why)
            finding = checked(self._home, patch, cited, CLAIM) or unplaced
            patch.findings.append(msgspec.structs.replace(finding, origin="new"))

    def _look_through(self, lens: str) -> None:
        patch = self._patch
        self._home.progress("patch {0}: looking at {1}", patch.number, lens)
        if (
            claims := self._ask(questions.through(self._home, lens, self._own()), list[Cited])
        ) is None:
            patch.gaps.append(phrase("The model gave no list of findings on {0}.", lens))
            return
        for cited in claims[:_MOST_FROM_A_LENS]:
            if not (finding := checked(self._home, patch, cited, lens)):
                place = one_line(f"{cited.path}:{cited.line}")[:200]
                text = "A finding was dropped: {0} does not hold the code that it cites."
                patch.gaps.append(phrase(text, place))
            elif all((f.place, f.message) != (finding.place, finding.message) for f in self._own()):
                patch.findings.append(finding)
        if len(claims) > _MOST_FROM_A_LENS:
            text = "Only the first {0} of {1} findings were read."
            patch.gaps.append(phrase(text, _MOST_FROM_A_LENS, len(claims)))

    def _try_to_disprove(self, finding: ReviewFinding) -> None:
        patch, trials = self._patch, Trials(self._home, self._patch)
        self._home.progress("patch {0}: trying to disprove {1}", patch.number, finding.place)
        said = self._ask(questions.disproof(finding), _OnAFinding, trials.tools())
        if said and said.holds == "yes":
            trials.bear_out(finding)
        elif said and said.holds == "no":
            finding.disproved = one_line(said.why)[:2000] or said.holds
            if finding.topic == CLAIM:
                text = "The model is of two minds on whether it does what it claims: {0} But: {1}"
                patch.gaps.append(phrase(text, finding.message, finding.disproved))

    def _note_later_changes(self) -> None:
        git, patch = self._home.part(Git), self._patch
        last = [patch, *stacked_on(patch, self._review.patches[patch.number :])][-1]
        for finding in (each for each in self._own() if each.code):
            then, final = (decode(git.read_at(p.tree, finding.path) or b"") for p in (patch, last))
            finding.gone_later = final.count(finding.code) < then.count(finding.code)

    def _record(self) -> None:
        call, patch = self._home, self._patch
        new = sum(finding.counts for finding in self._own())
        outcome = phrase("{0} new finding{1}", new, "s" * (new != 1))
        outcome += phrase(", review incomplete") * bool(patch.gaps)
        said = "\n".join([*(f"{f.place} {f.message}" for f in self._own()), *patch.gaps])
        facts = Facts(model=model_name(call.settings.model), outcome=outcome).stored(review=said)
        verdict = "fail" if new else "incomplete" if patch.gaps else "pass"
        diff = decode(call.part(Git).diff(patch.base, patch.tree))
        change = {"base": patch.base, "tree": patch.tree, "diff": diff}
        call.part(Ledger).append("review", patch.subject, verdict, facts=facts, **change)

    def _ask(
        self, question: str, kind: type[_Answer], more: Sequence[AnyOperation] = ()
    ) -> _Answer | None:
        for again in ("", "\nYour last answer could not be read. Answer with only the JSON."):
            try:
                if (answer := _read(self._say(question + again, more), kind)) is not None:
                    return answer
            except CutShort:
                continue
        return None

    def _say(self, question: str, more: Sequence[AnyOperation]) -> str:
        """Each question has a context of its own. All begin alike, for the provider's cache."""
        tools, text = (*READING_TOOLS, "history"), f"{self._briefing}\n\n{question}"
        return look_into(self._call, questions.SYSTEM, text, "reviewer", tools, more)

    @contextmanager
    def _in_the_patched_tree(self) -> Iterator[None]:
        home, patch = self._home, self._patch
        if home.part(Worktree).snapshot() == patch.tree:
            home.part(Indexer).wait(home)
            yield
            return
        root = home.project.cache_dir.resolve() / "copies" / "review"
        with locked(root.with_suffix(".lock"), home.cancel):
            home.progress("patch {0}: laying its tree out", patch.number)
            show_in(home.part(Git), root, patch.head, patch.tree)
            with home.project.visiting(root) as project:
                self._call = replace(home, project=project)
                self._call.part(Indexer).wait(self._call)
                yield


def _read(answer: str, kind: type[_Answer]) -> _Answer | None:
    """The JSON in an answer. Prose may hold findings, so only a bare `[]` means none."""
    bare = re.sub(r"\A```\w*|```\Z", "", answer.strip()).strip()
    shape = r"\[\s*\{.*\}\s*\]" if kind == list[Cited] else r'\{\s*".*\}'
    found = re.search(shape, bare, re.S)
    try:
        return msgspec.json.decode(found[0] if found else bare, type=kind, strict=False)
    except (msgspec.DecodeError, RecursionError):
        return None
