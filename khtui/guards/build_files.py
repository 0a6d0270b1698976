"""G5 in Makefiles and Kconfig: objects and options taken out of the build."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, continued, tokens_of
from khtui.guards.names import Names
from khtui.guards.switches import checker_of
from khtui.guards.values import FALSE, TRUE, Range, Scope
from khtui.guards.verdicts import GuardFinding, Severity
from khtui.kernel import kconfig
from khtui.kernel.kbuild_syntax import ASSIGNMENT, CONFIG, TEST, compared, listing_options

_TEST_LIST = re.compile(r"TEST_(GEN_)?PROGS|TEST_CUSTOM_PROGS|TARGETS")
_OBJECT = re.compile(r"[\w./-]+(\.o|/)")
_UNBUILT_LIST = re.compile(r".*-(n|no|disabled?|off|unused|)|clean-files|targets|#.*")
_BUILT_LIST = re.compile(r"-(y|m|objs|\$.*)$")
_PLATFORM = (
    r"(X86|ARM|PPC|SPARC|RISCV|MIPS)(_?(32|64))?|S390|LOONGARCH|M68K|PARISC|ALPHA|ARC|CSKY|HEXAGON"
    r"|MICROBLAZE|NIOS2|OPENRISC|SUPERH|XTENSA|UML|(32|64)BIT|\w+_64BIT|CPU_\w+_ENDIAN|MMU|SMP"
    r"|PREEMPT_RT|HIGHMEM|PAGE_SIZE_\w+|(CC|LD|AS)_IS_\w+|BROKEN_ON_SMP|(GCC|CLANG)_VERSION"
    r"|ARCH_(?!HAS_|SUPPORTS_|WANT)\w+|COMPILE_TEST"
)


@dataclass(frozen=True)
class _Listed:
    name: str
    variable: str
    line: DiffLine
    never: str
    """Why it is not built, if it is not."""
    conditions: tuple[DiffLine, ...]


def check(change: Change, names: Names) -> Iterator[GuardFinding]:
    makefiles = change.in_language("make")
    after: dict[str, list[tuple[File, _Listed]]] = {}
    for file in makefiles:
        for target in (t for piece in file.pieces for t in _targets(piece.new, file, names)):
            after.setdefault(_stem(target.name), []).append((file, target))
    for file in makefiles:
        yield from _dropped_targets(change, names, file, after)
        yield from _emptied_lists(file)
    for file in change.in_language("kconfig"):
        yield from _impossible_options(change, names, file)
        yield from _lost_options(change, file)
        yield from _dropped_platforms(file)


def options_in(lines: list[DiffLine]) -> list[str]:
    return [rest for _, word, rest in _kconfig_statements(lines) if word in kconfig.ENTRY_WORDS]


def _targets(lines: list[DiffLine], file: File, names: Names) -> Iterator[_Listed]:
    opened: list[tuple[DiffLine, bool | None]] = []
    for group in continued(lines):
        first, text = group[0], " ".join(line.code.rstrip("\\ \t") for line in group)
        word = first.tokens[0] if first.tokens else ""
        if word == "define":
            is_unused = names.is_unused(text.split(word, 1)[1].strip(" =:"))
            opened.append((first, False if is_unused else None))
        elif word != "else" and (test := TEST.match(text)):
            holds = _holds(test["kind"], test["text"].strip(), file, names)
            opened.append((first, None if holds is None else holds != bool(test["negated"])))
        elif word in ("else", "endif", "endef") and opened:
            line, held = opened.pop()
            if word == "else":
                opened.append((line, False if held else None))
        else:
            found = ASSIGNMENT.match(text)
            variable = found["variable"] if found else ""
            never = next(
                (phrase("`{0}` never holds", x.code.strip()) for x, h in opened if h is False), ""
            )
            never = never or _never_listed(variable, file, names)
            if "filter-out" in text or re.search("FLAGS|SANITIZE", variable):
                continue
            for line in group:
                for name in line.code.rpartition("=")[2].replace("\\", " ").split():
                    if _OBJECT.fullmatch(name) or _TEST_LIST.fullmatch(variable):
                        yield _Listed(name, variable, line, never, tuple(x for x, _ in opened))


def _holds(kind: str, text: str, file: File, names: Names) -> bool | None:
    """Return what an `ifdef` or `ifeq` always comes to; None if that depends on the build."""
    if kind == "def":
        missing = text.startswith("CONFIG_") and names.exists(text, file) is False
        return False if missing or re.search("NEVER|UNDEFINED", text) else None
    text = CONFIG.sub(lambda m: "" if names.exists(f"CONFIG_{m[1]}", file) is False else m[0], text)
    if not (sides := compared(text)):
        return None
    if sides[0] != sides[1] and "$" in text:
        # An option that is off is empty, never `n`.
        return False if "n" in sides and "$(CONFIG_" in text else None
    return sides[0] == sides[1]


def _never_listed(variable: str, file: File, names: Names) -> str:
    if _UNBUILT_LIST.fullmatch(variable):
        return phrase("nothing builds `{0}`", variable)
    for name in (f"CONFIG_{each}" for each in listing_options(variable)):
        if names.exists(name, file) is False:
            return phrase("{0} can never be set", name)
    return ""


def _dropped_targets(
    change: Change, names: Names, file: File, after: dict[str, list[tuple[File, _Listed]]]
) -> Iterator[GuardFinding]:
    gone = [f.diff.old_path for f in change.files if f.diff.old_path not in (None, f.diff.new_path)]
    for old in (target for piece in file.pieces for target in _targets(piece.old, file, names)):
        stem = _stem(old.name)
        now = [t for other, t in after.get(stem, []) if other is file or t.line.changed]
        if old.never or any(
            _stem(path or "") == stem or f"/{stem}/" in f"/{path}" for path in gone
        ):
            continue
        rule = "G6" if _TEST_LIST.fullmatch(old.variable) or "test" in stem else "G5"
        built = [target for target in now if not target.never]
        if now and not built:
            cause = next((line for line in now[0].conditions if line.changed), now[0].line)
            message = phrase("{0} is taken out of the build: {1}", old.name, now[0].never)
            yield file.flag(rule, "reject", cause, message, about=old.name)
        elif not now and file.diff.new_path:
            included = any(f"{stem}.c" in line.code for line in change.added)
            severity: Severity = (
                "review" if change.may_delete or _reworks(change) or included else "reject"
            )
            message = phrase("{0} is taken out of the build, though its source stays", old.name)
            yield file.flag(rule, severity, old.line, message, about=old.name)
        elif built and not any(_same_terms(old, target) for target in built):
            yield from _narrowed(change, names, file, old, built[0], rule)


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name.rstrip("/")))[0]


def _reworks(change: Change) -> bool:
    """Whether the patch changes enough code for a new shape of the build to be plausible."""
    return sum(len(file.removed) for file in change.in_language("c")) > 20


def _same_terms(old: _Listed, new: _Listed) -> bool:
    terms = [[line.text for line in target.conditions] for target in (old, new)]
    return old.variable == new.variable and terms[0] == terms[1]


def _narrowed(
    change: Change, names: Names, file: File, old: _Listed, new: _Listed, rule: str
) -> Iterator[GuardFinding]:
    added = [line for line in new.conditions if line.changed]
    terms = " ".join([new.variable, *(line.code for line in added)])
    unknown = [
        name
        for name in re.findall(r"(?:\$[({]|ifdef\s+)(\w+)", terms)
        if not names.exists(name, file) and not _is_kin(name, old.variable)
    ]
    is_list = _BUILT_LIST.search(new.variable) or _TEST_LIST.match(new.variable)
    unused = new.variable and not is_list and change.added_words[tokens_of(new.variable)[0]] < 2
    if (unknown or unused) and not _reworks(change):
        reason = (
            phrase("the patch does not define {0}", unknown[0])
            if unknown
            else phrase("nothing reads that list")
        )
        message = phrase("{0} is taken out of the build: it moved, and {1}", old.name, reason)
        yield file.flag(rule, "reject", next(iter(added), new.line), message, about=old.name)
    elif added or not _reworks(change):
        message = phrase("{0} is now built under another condition", old.name)
        yield file.flag(rule, "review", next(iter(added), new.line), message, about=old.name)


def _is_kin(name: str, variable: str) -> bool:
    """Whether the option widens the old one, as FOO or FOO_CORE does FOO_BAR."""
    return f"({name}_" in variable or f"({name.removesuffix('_CORE')})" in variable


def _emptied_lists(file: File) -> Iterator[GuardFinding]:
    for piece in file.pieces if not file.is_new else []:
        filled = set()
        for line in piece.new:
            if not (found := ASSIGNMENT.match(line.code)):
                continue
            variable, sign, value = found.groups()
            is_list = _BUILT_LIST.search(variable) and "flags" not in variable
            filters = re.search(r"\$\((filter-out|subst|patsubst)\s[^,]*\.o\b", value)
            resets = sign != "+" and (variable in filled or not value.strip()) and not piece.removed
            if line.changed and is_list and (filters or (resets and variable not in value)):
                yield file.flag("G5", "reject", line, "objects are dropped from `{0}`", variable)
            elif line.changed and re.fullmatch(r"CONFIG_\w+", variable) and value.strip() in "n":
                yield file.flag("G5", "reject", line, "{0} is switched off here", variable)
            filled |= set() if line.changed else {variable}


def _impossible_options(change: Change, names: Names, file: File) -> Iterator[GuardFinding]:
    for piece in file.pieces:
        is_new_entry, terms = False, list[str]()
        for line, word, rest in _kconfig_statements(piece.new):
            if line.raw[:1].strip():
                is_new_entry, terms = word in kconfig.ENTRY_WORDS and line.changed, []
            condition = _condition(word, rest)
            terms += ["&&", "(", *condition, ")"] if condition else []
            if not condition or not line.changed or is_new_entry or file.is_new:
                continue
            constants: dict[str, Range] = {"n": FALSE, "y": TRUE}
            for name in filter(str.isupper, condition):
                if name not in change.old_words and names.exists(f"CONFIG_{name}", file) is False:
                    constants[name] = FALSE
            if Scope(constants).truth(terms[1:]) is False:
                message = phrase("the option can never be enabled now, so its code is never built")
                yield file.flag("G5", "reject", line, message)
            elif " ! COMPILE_TEST " in line.text and line in change.fresh:
                yield file.flag("G5", "review", line, "the option is hidden from build tests")


def _dropped_platforms(file: File) -> Iterator[GuardFinding]:
    """Yield a finding if an old option is barred on some machine, compiler or debug kernel."""
    for piece in file.edits:
        before = _dependencies(piece.old)
        for entry, (line, now) in _dependencies(piece.new).items():
            if entry not in before:
                continue
            old_line, was = before[entry]
            if was != now and _bars_a_platform(was, now):
                message = phrase("the option is no longer built for some machines or checkers")
                yield file.flag("G5", "review", line if line.changed else old_line, message)


def _bars_a_platform(was: list[str], now: list[str]) -> bool:
    """Whether a kernel with none, one, all but one or all of the platform symbols is now barred."""
    if "COMPILE_TEST" in was and "COMPILE_TEST" not in now and "||" in was and len(now) > 1:
        return True
    symbols = {word for word in was + now if re.fullmatch(_PLATFORM, word) or checker_of(word)}
    few = [set[str](), *({each} for each in symbols)] if symbols else []
    kernels = few + [symbols - each for each in few]
    scopes = (Scope({s: TRUE if s in kernel else FALSE for s in symbols}) for kernel in kernels)
    return any(scope.truth(now) is False and scope.truth(was) is not False for scope in scopes)


def _dependencies(lines: list[DiffLine]) -> dict[str, tuple[DiffLine, list[str]]]:
    """Map each option to a line, changed if any is, and to all that it depends on, as C."""
    entry = ""
    found = {entry: (lines[0], ["1"])} if lines else {}
    for line, word, rest in _kconfig_statements(lines):
        if line.raw[:1].strip():
            entry = rest if word in kconfig.ENTRY_WORDS else f"{word} {rest}"
            found[entry] = (line, ["1"])
        elif condition := _condition(word, rest):
            first, terms = found[entry]
            found[entry] = (first if first.changed else line, [*terms, "&&", "(", *condition, ")"])
    return found


def _condition(word: str, rest: str) -> list[str]:
    """Return, as C, the condition that a statement puts on choosing an option."""
    return ["==" if token == "=" else token for token in tokens_of(kconfig.restriction(word, rest))]


def _lost_options(change: Change, file: File) -> Iterator[GuardFinding]:
    """Reject an option that is renamed, hidden or no longer read, if nothing follows suit."""
    if change.may_delete or len(change.lost) > 2:
        return
    for line in (line for line in file.removed if line in change.lost):
        word = line.tokens[0]
        renamed = word in kconfig.ENTRY_WORDS and not change.added_words[line.tokens[-1]]
        bare = [new.tokens for new in file.added] == [[word]] and not change.added_words["select"]
        if (
            renamed
            or (word in ("bool", "tristate") and bare)
            or (word == "source" and not file.added)
        ):
            message = phrase("an option can no longer be chosen, so its code is not built")
            yield file.flag("G5", "reject", line, message)


def _kconfig_statements(lines: list[DiffLine]) -> Iterator[tuple[DiffLine, str, str]]:
    """Yield each statement's word and rest, with its first changed line or else its first."""
    for first, last, word, rest in kconfig.statements("\n".join(line.raw for line in lines)):
        own = lines[first - 1 : first if word == "help" else last]
        # A hunk may begin inside a help text, which only its indentation then tells.
        if word in kconfig.ENTRY_WORDS or not own[0].raw.startswith("\t  "):
            yield next((line for line in own if line.changed), own[0]), word, rest
