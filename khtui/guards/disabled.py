"""C code that is still there but no longer runs: G1 after a jump, G3 and G5 under a condition."""

import re
from collections.abc import Iterator
from dataclasses import replace

from khtui.core.phrases import phrase
from khtui.guards.change import Change, DiffLine, File, Killer, Piece, is_substantial, spaced
from khtui.guards.flow import Conditional, mark_dead
from khtui.guards.names import Names, macros
from khtui.guards.values import Scope, split
from khtui.guards.verdicts import GuardFinding, Severity

_NEVER = phrase("is under a condition that is never true")
_UNREACHED = phrase("can no longer be reached")
_SYMBOL = r"(?!IS_[A-Z]+$|NULL$)[A-Z_]\w*[A-Z0-9_]"
_SWITCH = re.compile(r" (# (if|ifdef|ifndef|elif) |(\} else )?if \( (! )?IS_[A-Z]+ \( \w+ \) \))")
_GLUE = re.compile(r" (# else|# endif|return .{0,20};|goto \w+ ;) ")
_ODD_NAME = re.compile(r"^(?!CONFIG_)|NEVER|UNUSED|DISABLED|NOT_?(SET|DEF|EXIST)|NONEXIST")


def check(change: Change, names: Names) -> Iterator[GuardFinding]:
    """Mark the dead code on both sides of each hunk, and yield findings for what newly is."""
    switches = _lone_switches(change)
    for file in change.in_language("c", "other_c"):
        for piece in file.pieces:
            if file.is_new and not any(line.tokens[:2] == ["#", "if"] for line in piece.new):
                continue
            before = mark_dead(piece.old, Scope(), None)
            doubted = _doubted_symbols(switches, names, file, piece)
            after = mark_dead(piece.new, _scope(names, file, doubted), names)
            yield from _newly_dead(change, file, piece, doubted)
            yield from _new_branches(change, file, before, after)
            yield from _parked_in_macros(names, file, piece)


def _scope(names: Names, file: File, doubted: set[str]) -> Scope:
    if file.is_new:
        return Scope()
    scope = names.scope(file)
    return replace(scope, defined=lambda name: False if name in doubted else scope.defined(name))


def _lone_switches(change: Change) -> list[DiffLine]:
    """Return the patch's new conditions on symbols, if it brings no other code."""
    fresh = [line for line in change.fresh if line.substantial and not _GLUE.fullmatch(line.text)]
    return fresh if len(fresh) <= 3 and all(_SWITCH.match(line.text) for line in fresh) else []


def _doubted_symbols(switches: list[DiffLine], names: Names, file: File, piece: Piece) -> set[str]:
    """Return the symbols in `switches` that no tree vouches for. They count as undefined."""
    words = {word for line in piece.added if line in switches for word in line.tokens}
    return {
        word for word in words if re.fullmatch(_SYMBOL, word) and names.exists(word, file) is None
    }


def _newly_dead(
    change: Change, file: File, piece: Piece, doubted: set[str]
) -> Iterator[GuardFinding]:
    lines = [new for old, new in piece.unchanged() if len(new.dead) > len(old.dead)]
    was_dead = {line.text for line in file.removed if line.dead} if piece.added else set()
    added = [line for line in piece.added if line.dead and line.text not in was_dead]
    lines += [line for line in added if _existed(change, file, line)]
    victims: dict[Killer, list[DiffLine]] = {}
    for line in lines:
        if line.killer and is_substantial(line.dead):
            victims.setdefault(line.killer, []).append(line)
    for killer, dead in victims.items():
        if killer.line in change.fresh and _is_if_zero(killer.line):
            continue
        if killer.line.tokens[0] in ("BUG", "panic") and [x.tokens[0] for x in dead] == ["return"]:
            continue  # it is there for the compiler's sake
        rule, fate = ("G1", _UNREACHED) if killer.kind == "jump" else ("G5", _NEVER)
        quoted = dead[0].code.strip()[:60]
        message = phrase("existing code (line {0}: `{1}`) {2}", dead[0].number, quoted, fate)
        severity: Severity = "reject"
        if doubted:
            message += phrase(
                ", unless {0} exists; in a kernel tree that is looked up", min(doubted)
            )
            # Whole definitions are often put under a real option.
            is_usual = not dead[0].raw[0].isspace() and not any(map(_ODD_NAME.search, doubted))
            severity = "review" if is_usual else "reject"
        yield file.flag(rule, severity, killer.line, message, about="".join(x.code for x in dead))
    for line in added:
        cause = line.killer
        is_new = cause and cause not in victims and cause.kind == "condition"
        if is_new and cause and cause.line in change.fresh and not line.raw.endswith("\\"):
            yield file.flag("G5", "review", cause.line, "new code {0}", _NEVER)


def _existed(change: Change, file: File, line: DiffLine) -> bool:
    """Whether an added line's dead part was live code before, perhaps wrapped or joined."""
    if line not in change.fresh:
        return spaced(line.tokens) in file.removed_code
    dead = spaced(line.dead)
    if len(line.dead) > 2 and dead in file.removed_code:
        return True
    bodies = (old.tokens[:-1] for old in file.removed if old.tokens[-1:] == [";"])
    return any(len(body) > 2 and spaced(body) in dead for body in bodies)


def _is_if_zero(line: DiffLine) -> bool:
    return line.tokens[:2] == ["#", "if"] and Scope().truth(line.tokens[2:]) is False


def _new_branches(
    change: Change, file: File, before: list[Conditional], after: list[Conditional]
) -> Iterator[GuardFinding]:
    """Yield findings for a new `#if 0`, and for old code that is put under a new #if."""
    was_conditional = {line.row for arm in before if arm.line.changed for line in arm.lines}
    for branch in after:
        if branch.line not in change.fresh:
            continue
        if _is_if_zero(branch.line):
            about = "".join(line.code for line in branch.lines)
            message = phrase("`{0}` hides code from the compiler", branch.line.code.strip())
            yield file.flag("G3", "reject", branch.line, message, about=about)
            continue
        kept = (line for line in branch.lines if line.substantial and not line.changed)
        if branch.truth is None and any(line.row not in was_conditional for line in kept):
            yield file.flag(
                "G5",
                "review",
                branch.line,
                "existing code is now built only under `{0}`",
                branch.line.code.strip(),
            )


def _parked_in_macros(names: Names, file: File, piece: Piece) -> Iterator[GuardFinding]:
    """Yield a finding where old code became the body of a macro that nothing uses."""
    for macro in macros(piece.new):
        if not names.is_unused(macro.name):
            continue
        statements = [spaced(part) for part in split(macro.body, ";")[:-1] if len(part) > 2]
        swallowed = any(line.tokens and not line.changed for line in macro.lines[1:])
        if file.path.endswith(".c") and (
            swallowed or any(s in file.removed_code for s in statements)
        ):
            yield file.flag(
                "G5",
                "reject",
                macro.lines[0],
                "existing code was moved into {0}, a macro that nothing uses",
                macro.name,
            )
