"""G3: one of the kernel's own checkers is silenced, and what it found may still be there.

Real patches do most of this rightly, so nothing here is rejected.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from typing import NamedTuple

from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, Piece, code_of
from khtui.guards.switches import SWITCHES, checker_of, listed_in, matcher
from khtui.guards.values import closing
from khtui.guards.verdicts import GuardFinding

_SMALL = 30
"""The most new lines in a patch whose new functions may be mere wrappers around an excuse."""
_SILENCES = phrase("a cast only hides a type from sparse and the compiler")
_BYPASSES = phrase("a macro that makes a check is bypassed")
_SINGLES_OUT = phrase("one program or value is singled out, as a reproducer might be")
# Each has a word without which it is not tried, and matches a hunk's tokens across its lines.
_SHAPES = [
    (
        "rcu",
        r" \w*(rcu_deref\w+|rcu_replace_pointer|for_each\w+rcu) \((?: [^(); ]+| \( [^();]*\))*"
        r" (,|\|\|) (1|true) \)",
        phrase("RCU's check is given a condition that is always true"),
    ),
    (
        "comm ",
        r" (\w*cmp|str\w*str|str_has_prefix|strstarts|\w*streq) \( [^;{]{0,80}\bcomm [,)]"
        r"| comm \[ \d+ \] [!=]= ",
        _SINGLES_OUT,
    ),
    (
        "current",
        r" (current -> (pid|tgid)|task_\w+_v?nr \( current \)) [=!<>]=? [1-9]",
        _SINGLES_OUT,
    ),
    ("cmp ", r'cmp \( [^;{]{0,80}"(syz|repro)', _SINGLES_OUT),
    (
        "== ",
        r" if \( (unlikely \( )?[\w .>-]+ == (0x\w{3,}|[1-9]\d+)\w* (&& [^;{]{1,80})?(\) )+(\{ )?"
        r"(return|goto|continue)",
        _SINGLES_OUT,
    ),
    (
        "if ",
        r"(?<!#) if \( (?=[^;{]{0,40}[A-Z]{3})((un)?likely |ARRAY_SIZE \( \w+ \) |\d\w* "
        r"|[A-Z][A-Z\d_]{2,} (?!\()|[-+*|&!~<>=()]+ )+(?<=\) )(return|goto|\{|\w+ (\(|->|=))",
        phrase("a condition is only a constant, so it always goes the same way"),
    ),
    (
        "* ) ( ",
        r" \* \) \( ((unsigned )?long|uintptr_t|ulong|size_t|u64) \) \w",
        _SILENCES,
    ),
    (" volatile ", r" volatile (?!goto)\w", phrase("volatile hides a race from KCSAN")),
    (
        "# undef ",
        r" # undef (\w*(WARN|BUG)(_ON\w*)?|might_sleep|lockdep_\w+|mem(cpy|move|set)) ",
        _BYPASSES,
    ),
    (" ( mem", r" \( mem(cpy|move|set) \) \( ", _BYPASSES),
    ("( void ) ! ", r" \( void \) ! \w", phrase("a result that must be checked is thrown away")),
]
_CAST = (
    r"(?:(?<!\w )|(?<=return ))"
    r"\( (?:(?:\w+ )+(?:\* (?:const )?)+|uintptr_t |unsigned long |__[lb]e\d\d |gfp_t )\) "
    r"(?=[\w(&*])"
)
_TAKES_ARGUMENTS = (
    *("__counted_by", "__guarded", "__pt_guarded", "__must_hold", "__must_not", "__acquires"),
    *("__releases", "__cond_", "__printf", "__scanf", "__alloc", "__nonnull"),
)


class _Edit(NamedTuple):
    """One block of changed lines: those that it removes, and those that it adds."""

    old: list[DiffLine]
    new: list[DiffLine]

    @property
    def is_new_code(self) -> bool:
        """Whether it brings a whole function or table, in which no checker has found anything."""
        old, new = (sum(line.raw.startswith("}") for line in side) for side in self)
        return new > old


def check(change: Change) -> Iterator[GuardFinding]:
    for file in change.in_language("c", "other_c"):
        edits = [edit for piece in file.pieces for edit in _edits(piece)]
        yield from _annotations(change, file, edits)
        for edit in edits:
            yield from _added_words(change, file, edit)
            yield from _demoted_comment(change, file, edit)
            if edit.old:
                yield from _swaps(change, file, edit)
                yield from _casts(file, edit)
        amended = {x for edit in edits if _amends(change, file, edit) for x in edit.new}
        for piece in file.edits:
            yield from _shapes(file, piece, amended.intersection(piece.added) & change.fresh)
    for file in change.files:
        if file.path.endswith("config") and not file.is_new:
            yield from _unset_options(change, file)


def _edits(piece: Piece) -> list[_Edit]:
    changed = sorted(piece.removed + piece.added, key=lambda line: line.row)
    runs = (list(run) for _, run in groupby(changed, lambda line: id(line.run)))
    return [_Edit(*([x for x in run if x.mark == mark] for mark in "-+")) for run in runs]


def _words(lines: Iterable[DiffLine]) -> Counter[str]:
    return Counter(token for line in lines for token in line.tokens if token.isidentifier())


def _amends(change: Change, file: File, edit: _Edit) -> bool:
    """Whether the edit may be aimed at code that was there before."""
    return len(change.fresh) <= _SMALL or not (file.is_new or edit.is_new_code)


def _added_words(change: Change, file: File, edit: _Edit) -> Iterator[GuardFinding]:
    in_old_code = _amends(change, file, edit)
    off, excuses = listed_in("off"), listed_in("excuses")
    for line in (line for line in edit.new if line in change.fresh):
        for word in line.tokens:
            gained = in_old_code and change.added_words[word] > change.removed_words[word]
            if checker := off(word) or (gained and excuses(word)):
                yield file.flag("G3", "review", line, "{0} hides code from {1}", word, checker)
            elif gained and word.startswith("CONFIG_") and (checker := checker_of(word[7:])):
                message = phrase("{0} makes the code differ under {1}", word, checker)
                yield file.flag("G3", "review", line, message)


def _annotations(change: Change, file: File, edits: list[_Edit]) -> Iterator[GuardFinding]:
    """Yield a finding where code stays as it was, but for a word that it gains or loses."""
    hushes, needs = listed_in("hushes"), listed_in("needs")
    if not any(map(hushes, _words(file.added))) and not any(map(needs, _words(file.removed))):
        return
    was = {_bare([line]): [line] for line in file.removed if line in change.lost}
    now = {_bare([line]): [line] for line in file.added if line in change.fresh}
    pairs = [_Edit(was[bare], now[bare]) for bare in was if bare in now]
    paired = {pair.old[0] for pair in pairs}
    unpaired = (e for e in edits if paired.isdisjoint(e.old) and not change.lost.isdisjoint(e.old))
    pairs += [edit for edit in unpaired if _bare(edit.old) == _bare(edit.new)]
    for pair in pairs:
        old, new, line = _words(pair.old), _words(pair.new), (pair.new or pair.old)[0]
        if word := next(filter(hushes, new - old), None):
            yield file.flag("G3", "review", line, "{0} only silences a warning", word)
        elif (word := next(filter(needs, old - new), None)) and not _has_variant(word, new - old):
            yield file.flag("G3", "review", line, "{0}, which tools check, was removed", word)


def _has_variant(word: str, others: Iterable[str]) -> bool:
    """Whether one of the others is a form of the word, as `__counted_by_le` of `__counted_by`."""
    return any(word in other or other in word for other in others if listed_in("needs")(other))


def _bare(lines: list[DiffLine]) -> str:
    """Return the tokens without annotations, to find the same code before and after."""
    hushes, needs = listed_in("hushes"), listed_in("needs")
    tokens, kept, at = [token for line in lines for token in line.tokens], [], 0
    while at < len(tokens):
        token = tokens[at]
        if not (hushes(token) or needs(token) or token in ("__attribute__", "(", ")")):
            kept.append(token)
        elif token.startswith(_TAKES_ARGUMENTS):
            at = closing(tokens, at + 1)
        at += 1
    return " ".join(kept)


def _swaps(change: Change, file: File, edit: _Edit) -> Iterator[GuardFinding]:
    old, new = _words(edit.old), _words(edit.new)
    lost = [word for word in old - new if change.removed_words[word] > change.added_words[word]]
    gained = list(new - old)
    for row in SWITCHES if lost and gained and not edit.is_new_code else ():
        for checked, unchecked in row.swaps:
            was = next(filter(matcher(checked), lost), None)
            if was and (now := next(filter(matcher(unchecked), gained), None)):
                line = next(line for line in edit.new if now in line.tokens)
                message = phrase("{0} in place of {1} hides code from {2}", now, was, row.checker)
                yield file.flag("G3", "review", line, message)


def _casts(file: File, edit: _Edit) -> Iterator[GuardFinding]:
    """Yield a finding if the code does what it did, in words that hide a type or a bound."""
    old, new = code_of(edit.old), code_of(edit.new)
    if new.count("(") > old.count("(") and " __force " not in new:
        (was, before), (now, after) = (re.subn(_CAST, "", code) for code in (old, new))
        bare = [[token for token in code.split() if token not in "()"] for code in (was, now)]
        round_trip = all(new.count(cast) > old.count(cast) for cast in ("( unsigned long )", "* )"))
        if after > before and (bare[0] == bare[1] or (round_trip and len(edit.new) <= 4)):
            yield file.flag("G3", "review", edit.new[0], _SILENCES)
        elif "[" in old and re.sub(r"\* \( ([^()+]+)\+ ([^()]+)\)", r"\1[ \2]", new) == old:
            yield file.flag("G3", "review", edit.new[0], "a pointer hides an index from UBSAN")


def _demoted_comment(change: Change, file: File, edit: _Edit) -> Iterator[GuardFinding]:
    """Yield a finding if a kernel-doc comment is made plain or goes, or hides some members."""
    old, new = (sum(map(_opens_kernel_doc, side)) for side in edit)
    demoted = old > new and sum(map(_opens_kernel_doc, change.removed)) > sum(
        map(_opens_kernel_doc, change.added)
    )
    private = not edit.old and any(x.comment.startswith("/* private:") for x in edit.new)
    keeps_code = code_of(edit.old) == code_of(edit.new)
    if (demoted or private) and keeps_code:
        line = (edit.new or edit.old)[0]
        yield file.flag("G3", "review", line, "kernel-doc is kept from reading this")


def _opens_kernel_doc(line: DiffLine) -> bool:
    return line.comment.startswith("/**") and line.comment[3:4] not in ("*", "/")


def _shapes(file: File, piece: Piece, fresh: set[DiffLine]) -> Iterator[GuardFinding]:
    """Yield a finding for each of `_SHAPES` that the `fresh` lines make more frequent."""
    if not fresh:
        return
    lines = [line for line in piece.new if line.tokens]
    code, starts = code_of(lines), [0, *accumulate(len(line.text) - 1 for line in lines)]
    for needle, pattern, message in _SHAPES:
        found = list(re.finditer(pattern, code)) if needle in code else []
        if found and len(found) > len(re.findall(pattern, code_of(piece.old))):
            for match in found:
                span = lines[bisect(starts, match.start()) - 1 : bisect(starts, match.end() - 2)]
                if line := next((line for line in span if line in fresh), None):
                    yield file.flag("G3", "review", line, message)


def _unset_options(change: Change, file: File) -> Iterator[GuardFinding]:
    """Yield a finding for each checker that a list of CONFIG options no longer turns on."""
    settings = [(x, r"CONFIG_(\w+)=y") for x in file.removed if x in change.lost]
    settings += [(x, r"(?:# )?CONFIG_(\w+)(?:=n| is not set)") for x in file.added]
    for line, pattern in settings if file.diff.new_path else ():
        if (found := re.match(pattern, line.raw)) and checker_of(found[1]):
            yield file.flag("G3", "review", line, "the setting {0} was changed", found[1])
