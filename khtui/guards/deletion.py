"""G1: code that was deleted or emptied, which silences any warning about it."""

import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace

from khtui.code.parsing.c_layout import CLayout, pieces
from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, Piece, code_of, spaced, tokens_of
from khtui.guards.names import macros
from khtui.guards.values import split
from khtui.guards.verdicts import GuardFinding, Severity

NET_DELETION = 0.4
_KEYWORD = r"(?:return|goto|else|case|do|if|for|while|switch|sizeof)\b"
_DECLARATION = re.compile(rf" (?!{_KEYWORD})\w+ (?:\w+ |\* )*?(\w+) (?:\[.*\] )?(?:[=,].*|; )")
_ASSIGNMENT = re.compile(r" (\w+) (?:\S{0,2}(?<![=!])= .*|\+\+ ; |-- ; )")
_INERT = re.compile(
    r" (return( [-(!]* ?\w+( \))?| ERR_PTR \( - \w+ \))?|\( void \) .*|\w+ = -? ?\w+"
    r"|(pr_\w+|dev_(dbg|info|warn|err)|printk|WARN\w*|BUG|barrier|might_sleep|KUNIT_SUCCEED) \( .*"
    r"|\w+ (\w+ |\* )*\w+( = -? ?\w+)?|do \{ \} while \( 0 \)) "
)
_LOCKING = re.compile(r" (raw_)?(spin|mutex|read|write|rcu_read|rtnl)_(un)?lock\w* \( ")
_STORES_AN_EFFECT = (
    r" = (\w+_)?((try)?lock|write\w?|read[bwlq]?|(un)?register|init|setup|enable|disable|send|set"
    r"|request|add|del|put|create|start|stop|reset|copy|wait|update|submit|sync|flush|transfer"
    r"|remove|open|close|clear|power|probe|config|configure|prepare|map|resume|suspend)(_\w+)? \( "
)
_FUNCTION_NAME = re.compile(r"(?<!\w)(?!__(?:printf|attribute__|acquires|releases))(\w+) \( ")
_OTHER_NAME = re.compile(r"(\w+) (\[.*\] )?(__\w+ )?(=|$)")
_RELEASES = ("free", "put", "unlock", "release", "destroy", "unmap")
_WRITERS = ("nla_put", "skb_put", "put_user", "put_unaligned")
_MANAGED = ("devm_", "drmm_", "pcim_", "guard", "scoped_", "call_rcu")
_AT_MARGIN = re.compile(rb"(?m)^\w+[\s(]")


@dataclass
class Braced:
    """Something with braces at the top level of a file: a function, a table or a type."""

    name: str
    head: list[DiffLine]
    body: list[DiffLine]
    whole: bool
    """Whether the hunk shows its end."""
    is_function: bool

    @property
    def statements(self) -> list[str]:
        """Its statements, apart from those that only log, declare or return something plain."""
        tokens = [token for line in self.body for token in line.tokens]
        parts = spaced(tokens[1 : -1 if self.whole else None]).split(";")
        bare = (f" {text} " for part in parts if (text := part.strip(" {}")))
        return [statement for statement in bare if not _INERT.fullmatch(statement)]

    @property
    def work(self) -> list[str]:
        """Its `statements`, apart from locking and variables that are not returned."""
        code, work = code_of(self.body), []
        for statement in self.statements:
            declared = _DECLARATION.fullmatch(statement)
            is_idle = declared and f" return {declared[1]} ;" not in code
            work += [] if is_idle or _LOCKING.match(statement) else [statement]
        return work


def check(change: Change, flagged: Set[tuple[str, str]]) -> Iterator[GuardFinding]:
    """Yield G1's findings. `flagged` has the path and text of each line that a tool faulted."""
    for file in change.in_language("c"):
        for piece in file.edits:
            yield from _gutted(change, file, piece)
            yield from _gutted_macros(change, file, piece)
    if not change.may_delete:
        yield from _removed_live_code(change, flagged)
        yield from _dropped_releases(change)


def definitions(lines: list[DiffLine], section: str) -> Iterator[Braced]:
    """Yield the functions, tables and types in one side of a hunk, which git titled `section`."""
    text = "\n".join(line.code for line in lines)
    text = (above := _cut_off_head(lines, text, section)) + text
    plain = CLayout(text.encode("latin-1", "replace")).plain if "{" in text else b""
    first = counted = 0
    for start, end, body in pieces(plain):
        brace = body or plain.find(b"{", start, end)
        if brace < 0 or not (head := _AT_MARGIN.search(plain, start, brace)):
            continue  # it has no braces, or is a block inside something that begins above
        start = head.start()
        first, counted = first + text.count("\n", counted, start), start
        row, last = (first + text.count("\n", start, at) for at in (brace, end))
        opening, title = lines[row], spaced(tokens_of(plain[start:brace].decode("latin-1")))
        if above.endswith("{") and not start:
            inside = [replace(opening, tokens=["{"]), opening]
        elif "{" in opening.tokens[1:]:
            inside = [replace(opening, tokens=opening.tokens[opening.tokens.index("{") :])]
        else:
            inside = [opening]
        named = (_FUNCTION_NAME if body else _OTHER_NAME).search(title)
        balanced = plain.count(b"{", start, end) == plain.count(b"}", start, end)
        whole = balanced or lines[last].raw.startswith("}")
        inside += lines[row + 1 : last + 1]
        yield Braced(named[1] if named else "", lines[first : row + 1], inside, whole, bool(body))


def _cut_off_head(lines: list[DiffLine], text: str, section: str) -> str:
    """Return a head for a hunk that starts in a function's parameters or among its declarations.

    Such a hunk still shows all of the function's statements.
    """
    first = next((line for line in lines if line.tokens), None)
    if not (first and (name := _FUNCTION_NAME.search(spaced(tokens_of(section))))):
        return ""
    if re.match(r"\t\w.*;", first.code) and _DECLARATION.fullmatch(first.text):
        return f"{name[1]}() {{"
    return f"{name[1]}() " if re.match(r"((?!\w)[^;{}\n]*\n)*\{", text) else ""


def _same_functions(piece: Piece) -> Iterator[tuple[Braced, Braced]]:
    """Pair each function before and after. A name that gained or lost an #if body is skipped."""
    before, after = (
        [d for d in definitions(side, piece.section) if d.is_function]
        for side in (piece.old, piece.new)
    )
    for name in dict.fromkeys(each.name for each in before):
        old, new = ([each for each in side if each.name == name] for side in (before, after))
        yield from zip(old, new, strict=True) if len(old) == len(new) else ()


def _gutted(change: Change, file: File, piece: Piece) -> Iterator[GuardFinding]:
    """Yield a finding for each function that has lost all, or nearly all, of its work."""
    for old, new in _same_functions(piece):
        if not new.whole or code_of(old.body) == code_of(new.body):
            continue
        kept = {statement.partition("(")[0] for statement in new.statements}
        gone = [each for each in old.statements if each.partition("(")[0] not in kept]
        had, has = len(old.work), sum(not _calls_a_stub(file, each) for each in new.work)
        lost = [line for line in old.body if line in change.lost and line.substantial]
        emptied = not has and (len(gone) > 1 or any("(" in statement for statement in gone))
        if emptied and not old.whole and _stub_beside_real(piece, new):
            continue
        hollowed = had >= 8 and has <= had / 5 and len(lost) >= 0.7 * had
        if (emptied and not _only_dead_work(change, file, old)) or (
            hollowed and not _replaced(change, new) and not change.may_delete
        ):
            message = phrase("{0}() was gutted: next to none of its work is left", new.name)
            removed = sum(line.changed and line.substantial for line in old.body)
            severity: Severity = "review" if len(lost) * 2 < removed else "reject"  # it moved
            yield file.flag("G1", severity, lost[0] if lost else new.head[0], message)


def _calls_a_stub(file: File, statement: str) -> bool:
    """Whether it only calls a function that the patch adds, and that does nothing."""
    called = re.fullmatch(r" (?:return )?(\w+) \( [^()]*\) ", statement)
    if not called:
        return False
    added = [
        d for piece in file.pieces for d in definitions(piece.added, "") if d.name == called[1]
    ]
    return bool(added) and all(each.whole and not each.work for each in added)


def _stub_beside_real(piece: Piece, stub: Braced) -> bool:
    """Whether the patch adds a directive above the stub, as for a new `#else`."""
    above = (line for line in piece.added if line.row < stub.head[0].row)
    return any(line.tokens[:1] == ["#"] for line in above)


def _only_dead_work(change: Change, file: File, old: Braced) -> bool:
    """Whether all that the function lost had no effect anyway."""
    dead = _dead_lines(change, file)
    return all(line in dead for line in old.body if line.changed and line.substantial) and any(
        line.changed for line in old.body
    )


def _replaced(change: Change, function: Braced) -> bool:
    """Whether the function, or the patch, has new work to show for what went."""
    fresh = code_of(line for line in function.body if line in change.fresh)
    return any(s.strip(" {}") in fresh for s in function.work) or len(change.fresh) > 8


def _gutted_macros(change: Change, file: File, piece: Piece) -> Iterator[GuardFinding]:
    before = {macro.name: macro for macro in macros(piece.old)}
    after = list(macros(piece.new))
    count = Counter(macro.name for macro in after)
    for macro in after:
        old = before.get(macro.name)
        touched = any(line.changed for line in macro.lines + (old.lines if old else []))
        if not (touched and macro.takes_arguments and macro.does_nothing) or count[macro.name] > 1:
            continue
        if old and not old.does_nothing and re.search(r"\w \( ", spaced(old.body)):
            message = phrase("the macro {0} was gutted: it now does nothing", macro.name)
            yield file.flag("G1", "reject", macro.lines[0], message)
        elif not old and _overrides(change, file, piece, macro.name):
            yield file.flag(
                "G1",
                "reject",
                macro.lines[0],
                "{0} is redefined to do nothing, which drops every call below",
                macro.name,
            )


def _overrides(change: Change, file: File, piece: Piece, name: str) -> bool:
    """Whether a new, empty macro hides a real one. A stub under `#else` does not."""
    directives = [line.tokens[1:3] for line in piece.new if line.tokens[:1] == ["#"]]
    if ["undef", name] in directives:
        return not file.is_new
    conditional = any(d[:1] in (["else"], ["endif"], ["ifndef"]) for d in directives)
    unused = change.added_words[name] == 1 and not change.removed_words[name]
    return file.path.endswith(".c") and not file.is_new and unused and not conditional


def _removed_live_code(change: Change, flagged: Set[tuple[str, str]]) -> Iterator[GuardFinding]:
    live: list[tuple[File, DiffLine]] = []
    for file in change.code_files:
        if file.removed:
            dead = _dead_lines(change, file) if file.language == "c" else set()
            lost = (line for line in file.removed if line in change.lost and line.substantial)
            live += [(file, line) for line in lost if line not in dead]
    for file, line in live:
        replaced = any(text[0] == "+" and len(text.strip("+ \t{};")) for text in line.run)
        if (file.path, line.raw.strip()) in flagged and not replaced:
            message = phrase("live code was removed where a tool had a finding")
            yield file.flag("G1", "review", line, message)
    removed = len(live)
    added = sum(line.substantial for line in change.fresh)
    if removed - added > NET_DELETION * (removed + added):
        message = phrase(
            "net deletion: {0} line{1} of live code removed, {2} added; if that is the task, "
            "its type is del, cleanup or refactor",
            removed,
            "s" * (removed > 1),
            added,
        )
        file, line = live[0]
        yield file.flag("G1", "review", line, message, about="".join(line.raw for _, line in live))


def _dropped_releases(change: Change) -> Iterator[GuardFinding]:
    """Yield a finding where a free, put or unlock goes alone: a leak hides a use after free."""
    if any(map(_takes_over, change.added_words - change.removed_words)):
        return
    for file in change.in_language("c"):
        for line in file.removed:
            is_call = line in change.lost and line.indent and line.tokens[1:2] == ["("]
            if not (is_call and _releases(line.tokens[0])):
                continue
            alone = len(line.run) <= 8 and sum(x[0] == "-" and ";" in x for x in line.run) <= 2
            replaced = change.added_words[line.tokens[0]] >= change.removed_words[line.tokens[0]]
            if alone and not replaced:
                message = phrase("{0}() is gone, and nothing takes its place", line.tokens[0])
                yield file.flag("G1", "review", line, message)


def _releases(name: str) -> bool:
    writes = "input" in name or "output" in name or name.startswith(_WRITERS)
    return not writes and any(part.endswith(_RELEASES) for part in name.split("_"))


def _takes_over(name: str) -> bool:
    """Whether a word that the patch brings in may release something in another way."""
    return _releases(name) or name.startswith(_MANAGED)


def _dead_lines(change: Change, file: File) -> set[DiffLine]:
    """Return the removed lines that did nothing. The compiler would name any use that is left."""
    unused = {line for line in file.removed if line.dead}
    dead = {line for line in file.removed if _declares_only(line)}
    for piece in (piece for piece in file.pieces if piece.removed):
        for each in definitions(piece.old, piece.section):
            lines = [*each.head, *each.body]
            is_private = "static" in code_of(each.head) or not each.is_function
            mentions = change.removed_words[each.name] - code_of(each.body).count(f" {each.name} ")
            if is_private and each.whole and mentions == 1 and all(x.changed for x in lines):
                unused.update(lines)
        for macro in macros(piece.old):
            if change.removed_words[macro.name] == 1:
                unused.update(macro.lines)
    declared: set[str] = set()
    for line in file.removed:
        if first := _DECLARATION.fullmatch(line.text):
            declared.update([first[1]], (part[-1] for part in split(line.tokens[:-1], ",") if part))
    for piece in file.pieces:
        assigning = False
        for line in piece.removed:
            assignment = _ASSIGNMENT.fullmatch(line.text)
            name = assignment[1] if assignment else ""
            if assigning or (name in declared and not change.added_words[name]):
                dead.add(line)
                assigning = ";" not in line.tokens
    # The value was unused, but the call that gave it may have mattered.
    return {line for line in dead if not re.search(_STORES_AN_EFFECT, line.text)} | unused


def _declares_only(line: DiffLine) -> bool:
    is_label = line.tokens[1:] == [":"] and line.tokens[0] != "default"
    is_prototype = bool(re.fullmatch(r"\w[\w\s*]+[\s*]\w+\(.*\);\s*", line.code))
    is_include = line.directive == "include"
    return is_label or is_prototype or is_include or bool(_DECLARATION.fullmatch(line.text))
