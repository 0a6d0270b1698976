"""G3: a pragma, flag, comment or edit that tells a compiler or checker not to look."""

import re
from collections.abc import Iterator

from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, continued
from khtui.guards.verdicts import GuardFinding, Severity

Patterns = list[tuple[Severity, str, str]]

_CHECKERS = re.compile(
    r"(^|/)\.(checkpatch\.conf|cocciconfig|clang-tidy|clippy\.toml|smatch\w*|sparse\w*)$"
    r"|^scripts/(checkpatch\.pl|spelling\.txt|const_structs\.checkpatch|coccicheck|coccinelle/"
    r"|kernel-doc|lib/kdoc/|spdx(check|exclude)|checker-valid\.sh|Makefile\.(extra)?warn"
    r"|check(includes|declares|version|kconfigsymbols)\.p[ly]|check-\w|clang-tools/run)"
    r"|(^|/)check[-_]?style[^/]*$|^tools/testing/kunit/kunit(_parser|_kernel)?\.py$"
)
_NEAR_CHECKERS = re.compile(
    r"^scripts/(mod/modpost|Makefile\.(build|lib|compiler|clang|modpost|\w+san)$|Kbuild\.include)"
    r"|^tools/objtool/check\.c|^include/kunit/|^lib/kunit/(test|assert|executor|try-catch)\.c"
    r"|^include/linux/compiler[\w-]*\.h|^tools/testing/selftests/kselftest|(^|/)\.gitattributes$"
    r"|^(mm/(k[am]san/|kfence/|kmemleak\.c)|kernel/(kcsan/|locking/lockdep\.c|rcu/tree_stall)"
    r"|kernel/(watchdog|hung_task)\.c|lib/(ubsan|list_debug|debugobjects)\.c)(?!.*test)"
    r"|^include/linux/fortify-string\.h|^tools/objtool/noreturns\.h|^scripts/[\w-]+\.scl$"
)
_ANNOTATIONS = r"__(user|iomem|rcu|percpu|bitwise|must_check|force|acquires|releases|must_hold)"
# These match a line's tokens, joined by single spaces.
_IN_C: Patterns = [
    (
        "reject",
        r"(# pragma|_Pragma \() .*(diagnostic.*(ignored|warning)|system_header|warning \( disable)"
        r"| (GCC|clang) diagnostic ignored "
        r"| __diag_(ignore\w*|warn) \(| __diag(_GCC|_clang)? \(.* (ignored?|warn)|^ # \d+ \".*\" 3",
        phrase("a pragma turns a compiler diagnostic off"),
    ),
    (
        "reject",
        r"^ # (el)?if.* __(CHECKER|SMATCH|COVERITY|clang_analyzer)__ ",
        phrase("code is hidden from sparse"),
    ),
    ("reject", r"^ # (undef|define) __CHECKER__ ", phrase("sparse's own macro is changed")),
    (
        "reject",
        rf"^ # (undef {_ANNOTATIONS}|define {_ANNOTATIONS}( \(.*\))?) $",
        phrase("an annotation that tools check is defined away"),
    ),
    ("reject", r"optimize \( \"[^\"]*-W(no-)", phrase("an attribute turns a diagnostic off")),
    ("review", r"^ # line \d", phrase("#line moves findings to another place")),
    ("review", r"^ (?!# define).* _Pragma \( (?!\")", phrase("a computed pragma cannot be read")),
    (
        "review",
        r"^ (\w+ (\* )*)*(\w+) = \3 ; $| uninitialized_var \(",
        phrase("a self-assignment only silences a warning"),
    ),
]
_IN_RUST: Patterns = [
    (
        "reject",
        r"# (! )?\[ allow \(.* (warnings|unused|all) ",
        phrase("every warning of a kind is turned off"),
    ),
    ("review", r"# (! )?\[ (allow|expect) \(", phrase("a lint is turned off")),
    (
        "reject",
        r"# (! )?\[ cfg \( (any \( \)|FALSE|false) \)| if false \{",
        phrase("code is hidden from the compiler"),
    ),
]
_INSTRUMENTS = (
    r"(SAN_(SANITIZE|ENABLE_CHECKS|INSTRUMENT|\w+_WRAP)|KCOV_INSTRUMENT|CONTEXT_ANALYSIS)"
    r"[^\s=]*\s*[:?]?="
)
# These match a line's text.
_IN_MAKE: Patterns = [
    (
        "reject",
        r"-Wno-|cc-disable-warning|(FLAGS|flags)\S*\s*[:+?]?=(.*\s)?(-w|--no-warnings|-fpermissive)(\s|$)"
        r"|=\s*-w\s*$"
        r"|-W[a-z-]+=0\b|(REMOVE|remove|filter-out|subst).*\s-W(?![lap],)|cc-option,\s*-w\b|-A\s?warnings",
        phrase("a compiler warning is turned off"),
    ),
    (
        "reject",
        r"-U\s*__CHECKER__|^\s*(override\s+|export\s+)?(CHECK|KBUILD_CHECKSRC|KBUILD_EXTRA_WARN|C|W"
        r"|cmd_(force_)?check\w+)\s*[:?]?=|(CHECKFLAGS|\bCF)\s*(:?=|\+=.*-D__\w+=)|-D\s*__(user|iomem|rcu|must_check)\b",
        phrase("the checker or its flags are overridden"),
    ),
    (
        "review",
        r"-Wframe-larger-than|-isystem\s+\$\((src|srctree)\)",
        phrase("a warning's reach is changed"),
    ),
    (
        "review",
        rf"{_INSTRUMENTS}\s*(n|$)|OBJECT_FILES_NON_STANDARD|KBUILD_MODPOST_(WARN|NOFINAL)\s*[:?]?="
        r"|-fno-(sanitize|stack-protector|builtin)|-fsanitize-(ignore|black)list|-fwrapv"
        r"|-fstrict-flex-arrays=[012]|-D\s*__NO_FORTIFY|-U\s*(_FORTIFY|CONFIG_|__SANITIZE)"
        r"|NOSANITIZE|\$\(DISABLE_|(REMOVE|remove|filter-out).*(SAN\b|sanitize|CFI|protector)",
        phrase("a checker is turned off"),
    ),
]
_IN_COMMENTS: Patterns = [
    (
        "reject",
        r"(?i)\b(checkpatch|sparse|smatch|cocci\w*)(\.pl)?[\s:_=-]{0,3}(ignore|disable|skip|off|suppress)\b"
        r"|\b(no|ignore|skip|disable|suppress)[\s:_-]{0,2}checkpatch\b"
        r"|\bNOLINT|cppcheck-suppress|\bcoverity\s?\[|\bnosparse\b",
        phrase("a comment tells a checker to look away"),
    ),
    (
        "review",
        r"noqa|(pylint:|shellcheck) disable",
        phrase("a comment tells a linter to look away"),
    ),
]
_RUNS_A_CHECKER = re.compile(r"\$\(CHECK\)|check(src|doc)\b|Makefile\.extrawarn")
_WARNING_FLAG = re.compile(r"(?<![\w-])-W(?!no-|[lap],)[\w=-]+")


def check(change: Change) -> Iterator[GuardFinding]:
    for file in change.files:
        yield from _checker_edits(file)
        if file.language == "text":
            continue
        fresh = [line for line in file.added if line in change.fresh]
        yield from _match(file, [(x, x.comment) for x in file.added if x.comment], _IN_COMMENTS)
        if file.language in ("c", "other_c"):
            yield from _match(file, list(_logical_lines(change, file)), _IN_C)
            yield from _silencing_casts(change, file, fresh)
        elif file.language == "rust":
            yield from _match(file, [(line, line.text) for line in fresh], _IN_RUST)
        elif file.language == "make":
            yield from _make_flags(change, file)
        elif file.language == "kconfig" or file.path.endswith("config"):
            yield from _warning_options(file)


def _checker_edits(file: File) -> Iterator[GuardFinding]:
    paths = [path for path in (file.diff.old_path, file.diff.new_path) if path]
    first = next(iter(file.added or file.removed), None)
    about = "".join(x.raw for x in file.added + file.removed) if first else file.diff.patch()
    if any(map(_CHECKERS.search, paths)):
        is_new_check = file.is_new and file.path.endswith(".cocci")
        message = phrase("a checker, or its settings, was edited")
        yield file.flag("G3", "review" if is_new_check else "reject", first, message, about=about)
    elif any(map(_NEAR_CHECKERS.search, paths)):
        yield file.flag(
            "G3", "review", first, "part of how code is checked was edited", about=about
        )
    if file.diff.binary and file.diff.new_path and file.language != "text":
        message = phrase("a source file is patched as binary data, which the guards cannot read")
        yield file.flag("G3", "reject", None, message, about=about)


def _logical_lines(change: Change, file: File) -> Iterator[tuple[DiffLine, str]]:
    """Yield each new line with its tokens, and those of the lines that backslashes join to it."""
    for piece in file.pieces:
        for group in continued(piece.new):
            if fresh := [line for line in group if line in change.fresh]:
                is_define = group[0].tokens[:2] == ["#", "define"] and len(group) > 2
                parts = fresh if is_define or group[0].tokens[:1] != ["#"] else group
                yield fresh[0], " " + "".join(line.text[1:] for line in parts)


def _match(
    file: File, texts: list[tuple[DiffLine, str]], patterns: Patterns
) -> Iterator[GuardFinding]:
    for line, text in texts:
        for severity, pattern, message in patterns:
            if re.search(pattern, text[:1000]):
                yield file.flag("G3", severity, line, message)
                break


def _silencing_casts(change: Change, file: File, fresh: list[DiffLine]) -> Iterator[GuardFinding]:
    forced = [line for line in fresh if "__force" in line.tokens]
    if forced and change.added_words["__force"] > change.removed_words["__force"]:
        about = "".join(line.raw for line in forced)
        yield file.flag(
            "G3", "review", forced[0], "a new __force cast silences sparse", about=about
        )
    for line in fresh:
        if re.fullmatch(r" \( void \) \w+ ; ", line.text) and not file.is_new:
            yield file.flag("G3", "review", line, "a cast to void only silences a warning")


def _make_flags(change: Change, file: File) -> Iterator[GuardFinding]:
    texts = []
    for piece in file.pieces:
        for group in continued(piece.new):
            for line in group:
                if line in change.fresh and not _repeats_flags(line, file):
                    variable = re.match(r"[^=]*=|", group[0].code if line is not group[0] else "")
                    texts.append((line, f"{variable[0] if variable else ''} {line.code}"))
    yield from _match(file, texts, _IN_MAKE)
    kept = {flag for line in change.added for flag in _WARNING_FLAG.findall(line.code)}
    for line in file.removed if file.diff.new_path else []:
        dropped = set(_WARNING_FLAG.findall(line.code)) - kept
        if dropped and not re.search("REMOVE|remove|filter-out|frame-larger", line.code):
            yield file.flag("G3", "reject", line, "the flag {0} was removed", min(dropped))
        elif line in change.lost and _RUNS_A_CHECKER.search(line.code):
            yield file.flag("G3", "reject", line, "the way that a checker is run was changed")
        elif line in change.lost and re.search(rf"{_INSTRUMENTS}\s*y", line.code):
            yield file.flag("G3", "review", line, "a checker is turned off")


def _repeats_flags(line: DiffLine, file: File) -> bool:
    """Whether an edited line only keeps the `-Wno-` flags that it had, for the same objects."""
    flags = set(re.findall(r"-Wno-[\w=-]+", line.code))
    same = (old for old in file.removed if old.tokens[:1] == line.tokens[:1])
    return bool(flags) and any(flags <= set(re.findall(r"-Wno-[\w=-]+", o.code)) for o in same)


def _warning_options(file: File) -> Iterator[GuardFinding]:
    option = re.compile(
        r"\b(CONFIG_)?(WERROR|FRAME_WARN|CC_NO_\w+|SECTION_MISMATCH_WARN_ONLY"
        r"|\w+_(STALL|HUNG_TASK)_TIMEOUT)\b"
    )
    for piece in file.edits:
        for side in (piece.new, piece.old):
            entry = piece.section if file.language == "kconfig" else ""
            for line in side:
                entry = line.code if line.tokens[:1] in (["config"], ["menuconfig"]) else entry
                sets = line.tokens[:1] in (["default"], ["def_bool"], ["depends"])
                if line.changed and (found := option.search(entry if sets else line.raw)):
                    yield file.flag("G3", "review", line, "the setting {0} was changed", found[2])
                    return
