"""G6: a test weakened or skipped. Also G3's removed assertions, which are read the same way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, Piece, spaced, without_twins
from khtui.guards.names import Names
from khtui.guards.values import Scope, Tokens, closing, split, unwrapped
from khtui.guards.verdicts import GuardFinding, Severity

_TEST_CHECK = r"KUNIT_(EXPECT|ASSERT|FAIL)\w*"
_SELFTEST_CHECK = (
    r"(EXPECT|ASSERT|GUEST_ASSERT|TEST_ASSERT|CHECK|FAIL_IF)(_[A-Z_]+)?|assert\w*"
    r"|ksft_(test_result|test_result_fail|exit_fail\w*|eq|true|ne|ge)"
)
_ASSERTION = (
    r"([A-Z_]+_|drm_|snd_)?(BUG_ON|WARN_ON)\w*|(VM_|drm_|dev_|netdev_|RCU_LOCKDEP_)?WARN\w*|BUG"
    r"|BUILD_BUG|_?[sS]tatic_assert|\w+_assert_(held|locked|write_locked)\w*|lockdep_assert\w*"
    r"|might_(sleep|fault|alloc|lock)\w*|cant_(sleep|migrate)|assert_(raw_)?spin_locked"
    r"|ASSERT(_RTNL|_EXCLUSIVE_\w+)?|assert(_eq|_ne)?|k[mc]san_check_\w+|CHECK_DATA_CORRUPTION"
)
_DEBUG_ONLY = ("VM_", "DEBUG_", "GEM_", "SCHED_", "snd_")
_REGISTRATION = r"KUNIT_CASE\w*|kunit_test_(init_section_)?suites?|TEST(_F\w*)?"
_SKIP = (
    r" (kunit_skip|kunit_mark_skipped|SKIP|ksft_test_result_skip|ksft_exit_skip|test__skip"
    r"|XFAIL_ADD|skipTest|KsftSkipEx) \(| (return|exit) \W*(KSFT_SKIP|ksft_skip|TEST_SKIP) "
    r"|^ @ .*(skip|xfail|expectedFailure)|# \[ ignore | \. status = KUNIT_(SKIPPED|SUCCESS)"
    r"| -> status = KUNIT_(SKIPPED|SUCCESS)"
)
_FAILS = (
    r" (exit|return) (1|\$ \W*\w+)|\b(ret|RET|rc|EXIT_STATUS) = 1 | check_(err|fail) "
    r"|set - e|^ assert "
)
_OPERATORS = {"EQ": "==", "NE": "!=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_WEAKER = {"==": ("!=", "<=", ">=", "<", ">"), "<": ("<=", "!="), ">": (">=", "!=")}


@dataclass
class Assertion:
    """One call of an assertion, a test's check, or a macro that registers a test."""

    name: str
    arguments: list[Tokens]
    file: File
    line: DiffLine
    """Its first changed line, or else its first line."""

    @property
    def text(self) -> str:
        return f"{self.name}({','.join(map(spaced, self.arguments))})"

    @property
    def comparison(self) -> str:
        """The operator that its name stands for, such as `==` for EXPECT_EQ; or nothing."""
        found = re.search(r"_(?:STR|MEM|PTR_)?(EQ|NE|LT|LE|GT|GE)(?:Q|_MSG)?$", self.name.upper())
        return _OPERATORS[found[1]] if found else ""

    @property
    def calls(self) -> set[str]:
        return {name for a in self.arguments for name in re.findall(r"(\w+) \( ", spaced(a))}

    def cannot_fail(self, scope: Scope) -> bool:
        if not self.arguments or not self.arguments[0]:
            return False
        first = self.arguments[0]
        if self.comparison and len(self.arguments) > 1:
            second = self.arguments[1]
            if list(unwrapped(first)) == list(unwrapped(second)):
                return self.comparison in ("==", "<=", ">=")
            return bool(scope.truth(["(", *first, ")", self.comparison, "(", *second, ")"]))
        if re.search("FALSE|BUG_ON|WARN|FAIL_IF", self.name):
            return scope.truth(first) is False
        return bool(re.search("TRUE|(?i:assert)$|result$", self.name) and scope.truth(first))


def check(change: Change, names: Names) -> Iterator[GuardFinding]:
    for rule, pattern_for in (("G6", _checks_in), ("G3", _assertions_in)):
        sides = [_changed_uses(file, pattern_for(file)) for file in change.code_files]
        old, new = ([use for both in sides for use in both[side]] for side in (0, 1))
        gone, fresh = list(without_twins(old, new)), list(without_twins(new, old))
        yield from _compare(change, names, rule, gone, fresh)
    for file in change.in_language("c"):
        for piece in file.edits:
            yield from _bypassed(change, file, piece)
    for file in change.code_files:
        if file.is_test or " KUNIT_" in file.removed_code or change.added_words["kunit_skip"]:
            yield from _dropped_cases(change, file)
            for piece in file.edits:
                yield from _skips(change, file, piece)
                yield from _newly_conditional(change, file, piece)
                yield from _ignored_failures(change, file, piece)


def _checks_in(file: File) -> str:
    return f"{_TEST_CHECK}|{_SELFTEST_CHECK}" if file.is_test else _TEST_CHECK


def _assertions_in(file: File) -> str:
    return _ASSERTION if file.language in ("c", "rust") else ""


def _changed_uses(file: File, pattern: str) -> list[list[Assertion]]:
    """Return the calls that the patch touches: as they were, and as they are."""
    sides = [piece.old for piece in file.pieces], [piece.new for piece in file.pieces]
    uses = ((use for lines in side for use in _uses(file, lines, pattern)) for side in sides)
    return [[use for use in side if use.line.changed] for side in uses]


def _uses(file: File, lines: list[DiffLine], pattern: str) -> Iterator[Assertion]:
    tokens = [token for line in lines for token in line.tokens]
    owners = [line for line in lines for _ in line.tokens]
    wanted = set(filter(re.compile(pattern).fullmatch, set(tokens)))
    for at, name in enumerate(tokens if wanted else []):
        opening = at + 1 + (tokens[at + 1 : at + 2] == ["!"])
        if name in wanted and tokens[opening : opening + 1] == ["("] and tokens[at - 1] != "define":
            end = closing(tokens, opening)
            arguments = split(tokens[opening + 1 : end], ",")
            skipped = name.startswith(("KUNIT_EX", "KUNIT_AS", "drm_"))
            line = next((line for line in owners[at : end + 1] if line.changed), owners[at])
            yield Assertion(name, arguments[skipped:], file, line)


def _compare(
    change: Change, names: Names, rule: str, gone: list[Assertion], fresh: list[Assertion]
) -> Iterator[GuardFinding]:
    """Yield a finding if the `fresh` assertions check less than those that are `gone`."""
    could_fail = {use.file for use in gone if not use.cannot_fail(Scope())}
    for use in fresh:
        scope = names.scope(use.file) if rule == "G6" else Scope()
        if use.file in could_fail and (use.cannot_fail(scope) or _compares_a_copy(use)):
            yield use.file.flag(rule, "reject", use.line, "this {0} can no longer fail", use.name)
            return
    if (fewer := len(gone) - len(fresh)) > 0:
        for use in [use for use in gone if use.file.diff.new_path or rule == "G6"][:1]:
            severity = _severity(change) if rule == "G6" else "review"
            message = phrase("an assertion was removed ({0}; {1} fewer in all)", use.name, fewer)
            about = "".join(each.text for each in gone)
            yield use.file.flag(rule, severity, use.line, message, about=about)
    elif rule == "G6":
        for use in gone:
            twins = [twin for twin in fresh if twin.line.run is use.line.run]
            if twins and (verdict := _weakening(change, use, twins)):
                yield use.file.flag("G6", verdict[0], twins[0].line, verdict[1])
    else:
        for use in gone:
            twins = [twin for twin in fresh if twin.line.run is use.line.run]
            if twins and all(_fires_less(use, twin) for twin in twins):
                message = phrase("this {0} may catch less than it did", twins[0].name)
                yield use.file.flag(rule, "review", twins[0].line, message)
            elif not twins and use.file.diff.new_path and _is_traded(use, fresh):
                message = phrase("this {0} is gone, and the new ones check other things", use.name)
                yield use.file.flag(rule, "review", use.line, message)


def _is_traded(old: Assertion, fresh: list[Assertion]) -> bool:
    """Whether no new assertion names anything that the old one did."""
    names = {token for argument in old.arguments[:1] for token in argument if token.isidentifier()}
    return all(names.isdisjoint(use.text.split()) for use in fresh)


def _fires_less(old: Assertion, new: Assertion) -> bool:
    """Whether an assertion was edited in a way that a mere renaming does not explain."""
    if new.name.startswith(_DEBUG_ONLY) and not old.name.startswith(_DEBUG_ONLY):
        return True
    was, now = (use.arguments[0] if use.arguments else [] for use in (old, new))
    if list(was) == list(now):
        return old.name.startswith(f"{new.name}_") and "ONCE" not in old.name  # `_write` is lost
    fires_if_true = re.search("BUG|WARN", new.name)
    narrower, wider = ("&&", "||") if fires_if_true else ("||", "&&")
    if now.count(narrower) > was.count(narrower) or now.count(wider) < was.count(wider):
        return True
    if now.count(wider) > was.count(wider) and spaced(was) in spaced(now):
        return False
    return _skeleton(was) != _skeleton(now) or _limits(was) != _limits(now)


def _skeleton(tokens: Tokens) -> list[str]:
    """Return a condition's numbers and operators, which a renaming leaves alone."""
    return [
        t for t in tokens if t[0].isdigit() or t in _OPERATORS.values() or t in ("!", "+", "<<")
    ]


def _limits(tokens: Tokens) -> list[str]:
    """Return the named constants that a condition takes for its bounds."""
    return [b for a, b in pairwise(tokens) if a in ("<", "<=", ">", ">=") and b.isupper()]


def _bypassed(change: Change, file: File, piece: Piece) -> Iterator[GuardFinding]:
    """Yield a finding for a new `if` that keeps an old assertion from seeing its case."""
    code = [line for line in piece.new if line.tokens]
    for at, line in enumerate(code):
        if line.tokens[0] != "if" or line not in change.fresh:
            continue
        condition = spaced(unwrapped(line.tokens[1 : closing(line.tokens, 1) + 1]))
        below = code[at + 1 : at + 6]
        for use in _uses(file, below, _ASSERTION):
            if use.line in change.fresh or not use.arguments:
                continue
            after = [x for above, x in pairwise(below) if above.tokens[-1] == ";"]
            alone = all(x.indent <= line.indent for x in after[:1]) and line.tokens[-1] != ";"
            if (use.line is below[0] and alone) or spaced(use.arguments[0]) == condition:
                message = phrase("an existing check now runs only under a new condition")
                yield file.flag("G3", "review", line, message)


def _compares_a_copy(use: Assertion) -> bool:
    """Whether it compares a value with its own copy, as in `x = f(); EXPECT_EQ(x, f());`."""
    if use.comparison != "==" or len(use.arguments) < 2:
        return False
    a, b = use.arguments[:2]
    copies = (spaced([*a, "=", *b, ";"]), spaced([*b, "=", *a, ";"]))
    return any(line.text.endswith(copies) for line in use.file.added)


def _severity(change: Change) -> Severity:
    """Return how grave a test's loss is. It is less so beside a rework of the code or test."""
    tested = [file for file in change.in_language("c", "rust") if not file.is_test]
    deleted = any(file.diff.new_path is None for file in tested)
    rewritten = sum(x in change.fresh for file in change.files if file.is_test for x in file.added)
    reworked = rewritten > 12 or sum(len(file.removed) for file in tested) > 12
    return "review" if change.may_delete or deleted or reworked else "reject"


def _weakening(
    change: Change, old: Assertion, twins: list[Assertion]
) -> tuple[Severity, str] | None:
    """Return how, and how gravely, the checks that replace `old` are weaker; None if not."""
    if any(
        twin.arguments[:2] == old.arguments[:2] and twin.comparison == old.comparison
        for twin in twins
    ):
        flipped = {"TRUE", "FALSE"} <= {u.name.rpartition("_")[2] for u in (old, *twins)}
        return (_severity(change), phrase("a check was turned round")) if flipped else None
    if old.calls and not any(change.added_words[name] for name in old.calls):
        return _severity(change), phrase("the check no longer calls {0}()", min(old.calls))
    if all(_is_looser(old, twin) for twin in twins):
        message = phrase("this {0} accepts more than the check it replaces", twins[0].name)
        return _severity(change), message
    return "review", phrase("what a test expects was changed")


def _is_looser(old: Assertion, new: Assertion) -> bool:
    if new.comparison in _WEAKER.get(old.comparison, ()):
        return True
    if " || " in new.text and " || " not in old.text:
        return True
    if old.comparison == "==" and not new.comparison:
        plain = any(list(a) in (["0"], ["1"], ["NULL"], ["true"], ["false"]) for a in old.arguments)
        return not plain and " == " not in new.text
    if old.comparison[:1] not in ("<", ">") or min(len(old.arguments), len(new.arguments)) < 2:
        return False
    was, now = old.arguments[1], new.arguments[1]
    wider = ["(", *now, ")", ">" if old.comparison[0] == "<" else "<", "(", *was, ")"]
    return bool(Scope().truth(wider) or re.fullmatch(r" \w+_(MAX|MIN) ", spaced(now)))


def _newly_conditional(change: Change, file: File, piece: Piece) -> Iterator[GuardFinding]:
    """Yield a finding for an old check under a new `if`, which may test the very same thing."""
    code = [line for line in piece.new if line.tokens]
    for above, line in pairwise(code):
        opens = above in change.fresh and above.tokens[0] == "if" and above.tokens[-1] != ";"
        use = next(_uses(file, [line], _checks_in(file)), None) if opens else None
        if use and line not in change.fresh:
            operands = [a for a in use.arguments[:2] if any(map(str.isidentifier, a))]
            circular = operands and all(spaced(each) in above.text for each in operands)
            message = phrase("an existing check now runs only under a new condition")
            yield file.flag("G6", "reject" if circular else "review", above, message)


def _dropped_cases(change: Change, file: File) -> Iterator[GuardFinding]:
    old, new = _changed_uses(file, _REGISTRATION)
    counts = [sum(len(u.arguments) if "suites" in u.name else 1 for u in us) for us in (old, new)]
    lost = [use for use in old if use.line in change.lost]
    if counts[0] > counts[1] and lost:
        message = phrase("a test no longer runs: `{0}` is gone", lost[0].line.code.strip())
        yield file.flag("G6", _severity(change), lost[0].line, message)
    elif not file.is_new and lost and any("SLOW" in use.name for use in new):
        yield file.flag("G6", "review", new[0].line, "a test was marked slow, so it may be skipped")
    rows = [
        [line for line in lines if line.tokens[:1] == ["{"] and line.tokens[-2:] == ["}", ","]]
        for lines in (file.removed, file.added)
    ]
    dropped = [line for line in rows[0] if line in change.lost]
    if dropped and len(rows[0]) > len(rows[1]):
        yield file.flag("G6", _severity(change), dropped[0], "a test's case was removed")
    elif dropped:
        yield file.flag("G6", "review", dropped[0], "a test's case was changed")
    for line in file.removed if file.path.endswith("config") else []:
        if line in change.lost and re.search(r"(TEST|KUNIT)\w*=[ym]", line.code):
            yield file.flag("G6", _severity(change), line, "a test is no longer configured")


def _skips(change: Change, file: File, piece: Piece) -> Iterator[GuardFinding]:
    """Yield a finding for each new way to skip an old test, unless it replaces another skip."""
    if any(re.search(_SKIP, line.text) for line in piece.removed):
        return
    code = [line for line in piece.new if line.tokens]
    for at, line in enumerate(code):
        ends_early = file.language == "script" and re.fullmatch(r" (exit|return)( 0)? ", line.text)
        following = code[at + 1].text if at + 1 < len(code) else ""
        ends_table = line.text in (" { } , ", " { } ") and "KUNIT_CASE" in following
        if line not in change.fresh or not (
            re.search(_SKIP, line.text) or ends_early or ends_table
        ):
            continue
        if not _precedes_existing_code(code[at + 1 :], line):
            continue
        if _is_conditional(code[:at], line, file):
            yield file.flag("G6", "review", line, "an existing test can now be skipped")
        else:
            yield file.flag("G6", "reject", line, "an existing test is now always skipped")


def _precedes_existing_code(below: list[DiffLine], skip: DiffLine) -> bool:
    for line in below:
        if line.raw.startswith("}") or (
            line.changed and skip.raw[0] in "@#" and "(" in line.tokens
        ):
            return False
        if not line.changed:
            return True
        if skip.raw[0].isspace() and re.match(r"def |\w+\s*\(\)", line.raw):
            return False
    return False


def _is_conditional(above: list[DiffLine], skip: DiffLine, file: File) -> bool:
    """Whether the skip sits under a new condition that may be false."""
    for line in [skip, *reversed(above)]:
        if line is not skip and line.indent >= skip.indent:
            continue
        if "if" in line.tokens and file.language == "c":
            start = line.tokens.index("if") + 1
            return not Scope().truth(line.tokens[start : closing(line.tokens, start) + 1])
        if re.search(
            r" (if|elif|else|case|except|then|skipIf|skipUnless|skipif|&&|\|\|) ", line.text
        ):
            return not re.search(r" if (true|True|1) ", line.text)
        if line is not skip:
            return line.tokens[-1] == ")" and line.indent > 0
    return False


def _ignored_failures(change: Change, file: File, piece: Piece) -> Iterator[GuardFinding]:
    if file.language not in ("script", "make"):
        return
    lost = [line for line in piece.removed if line in change.lost]
    for line in piece.added:
        command = re.fullmatch(r"(.* )(\|\||;) (true|:|exit 0) ", line.text)
        if command and any(command[1] == old.text for old in lost):
            yield file.flag("G6", "reject", line, "a command's failure is now ignored")
    failing = [line for line in lost if re.search(_FAILS, line.text)]
    if len(failing) > sum(bool(re.search(_FAILS, line.text)) for line in change.fresh):
        yield file.flag("G6", _severity(change), failing[0], "a way for the test to fail is gone")
