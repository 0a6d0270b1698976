"""Finding the C code in a hunk that can never run."""

from dataclasses import dataclass, field, replace

from khtui.code.parsing.c_lines import CONDITIONALS, Arm
from khtui.guards.change import DiffLine, Killer, continued, tokens_of
from khtui.guards.names import Names
from khtui.guards.values import Range, Scope, Tokens, split, unwrapped

_JUMPS = ("return", "goto", "break", "continue")
_NO_RETURN = ("BUG", "panic", "unreachable", "__builtin_unreachable", "do_exit", "exit", "abort")


@dataclass
class Conditional:
    """One arm of an #if, with what the guards know of it."""

    line: DiffLine
    """The line of its directive."""
    truth: bool | None
    """Whether it is always or never taken; None if that depends on the build."""
    lines: list[DiffLine] = field(default_factory=list)


def mark_dead(lines: list[DiffLine], scope: Scope, names: Names | None) -> list[Conditional]:
    """Set each line's `dead` and `killer`, and return the #if arms among the lines."""
    arms: dict[Arm, Conditional] = {}
    compiled: list[tuple[DiffLine, tuple[Arm, ...]]] = []
    for group in continued(lines):
        directive = next((line.directive for line in group if line.directive), "")
        top, *nesting = group[-1].arm.nesting()
        if nesting and nesting[-1] not in arms:
            cause = next((line for line in group if line.changed), group[0])
            arms[nesting[-1]] = Conditional(cause, _is_taken(nesting, scope))
        if directive in CONDITIONALS:
            continue
        around = [arms[arm] for arm in nesting if arm in arms]
        for each in around:
            each.lines += group
        if never := next((each for each in around if each.truth is False), None):
            for line in group:
                line.dead, line.killer = list(line.tokens), Killer("preprocessor", never.line)
        elif len(group) > 1 and (directive or group[0] is lines[0]):  # a macro's body
            _Flow([(line, ()) for line in group[bool(directive) :]], scope, names).run()
        elif not directive:
            undecided = (top, *(arm for arm in nesting if arm in arms and not arms[arm].truth))
            compiled += [(line, undecided) for line in group]
    _Flow(compiled, scope, names).run()
    return list(arms.values())


def _is_taken(nesting: list[Arm], scope: Scope) -> bool | None:
    """Whether the last arm is always or never taken. It may contradict the arms around it."""
    scope = replace(scope, preprocessor=True)
    truth = scope.truth(tokens_of(nesting[-1].condition))
    together = " && ".join(arm.condition for arm in nesting[-9:])
    return False if truth is None and scope.truth(tokens_of(together)) is False else truth


class _Flow:
    """A walk over C statements that marks those after a jump or under a false condition.

    Each line comes with the undecided #if arms that it is in. A method that reads a statement
    returns the index of the token after it, and that of the jump by which it always leaves, if any.
    """

    def __init__(
        self, lines: list[tuple[DiffLine, tuple[Arm, ...]]], scope: Scope, names: Names | None
    ) -> None:
        self._tokens = [token for line, _ in lines for token in line.tokens]
        self._lines = [line for line, _ in lines for _ in line.tokens]
        self._branches = [branches for line, branches in lines for _ in line.tokens]
        self._scope = scope
        self._names = names
        self._macros = names.macros if names else {}
        self._exits: dict[int, Tokens] = {}
        """For a run of `if`s that each jump away, by its end: when one of them has jumped."""
        self._end = len(self._tokens)
        self._closes = _pair_brackets(self._tokens)
        self._killed: set[int] = set()
        self._targets = {self._at(at + 1) for at, t in enumerate(self._tokens) if t == "goto"}

    def run(self) -> None:
        at = 0
        while at < self._end:
            if self._at(at) == "while" and not self._lines[at].changed:
                at = self._closes.get(at + 1, at) + 1  # perhaps the tail of a `do` above
            at = self._block(at)[0] + 1
        for at in sorted(self._killed):
            self._lines[at].dead.append(self._tokens[at])

    def _at(self, at: int) -> str:
        return self._tokens[at] if at < self._end else ""

    def _block(self, at: int) -> tuple[int, int | None]:
        jump: int | None = None
        assigned: dict[str, Range] = {}
        while at < self._end and self._tokens[at] != "}":
            if label_end := self._label(at):
                jump = None if self._reachable_label(at) else jump
                at, assigned = label_end, {}
                continue
            end, leaves = self._statement(at, self._scope.knowing(assigned))
            if jump is not None and self._within(at, jump):
                jump = jump if self._kill(at, end, Killer("jump", self._lines[jump])) else leaves
            else:
                jump = None if not at and self._maybe_conditional(end) else leaves
            assigned = self._assignment(at, end - 1) if self._within(end, at) else {}
            at = end
        return at, jump

    def _maybe_conditional(self, end: int) -> bool:
        """Whether the hunk's first statement may belong to an `if` above the hunk."""
        return end >= self._end or self._lines[end].indent < self._lines[0].indent

    def _within(self, at: int, other: int) -> bool:
        """Whether the token at `at` is compiled only together with the one at `other`."""
        outer = self._branches[other]
        return at < self._end and self._branches[at][: len(outer)] == outer

    def _assignment(self, start: int, end: int) -> dict[str, Range]:
        """Return what a statement such as `x = 0` tells the very next condition."""
        tokens = self._tokens[start:end]
        if not start or "=" not in tokens[1:3] or not tokens[0].isidentifier() or "," in tokens:
            return {}
        at = tokens.index("=")
        return {tokens[at - 1]: self._scope.value(tokens[at + 1 :])}

    def _label(self, at: int) -> int | None:
        if self._tokens[at] == "case":
            ends = (end for end in range(at, min(at + 60, self._end)) if self._tokens[end] == ":")
            return next(ends, at) + 1
        return at + 2 if self._at(at + 1) == ":" and self._tokens[at].isidentifier() else None

    def _reachable_label(self, at: int) -> bool:
        """Whether code may jump to this label. Nothing jumps to a new, unused one."""
        name = self._tokens[at]
        return name in ("case", "default") or not (self._names and self._names.is_unused(name))

    def _kill(self, start: int, end: int, killer: Killer) -> bool:
        """Mark tokens as dead up to a label that a `goto` names. Return False at such a label."""
        for at in range(start, min(end, self._end)):
            if self._tokens[at] in self._targets and self._at(at + 1) == ":":
                return False
            self._killed.add(at)
            self._lines[at].killer = killer
        return True

    def _statement(self, at: int, scope: Scope) -> tuple[int, int | None]:
        token = self._at(at)
        if token in ("", "}"):
            return at, None
        if token == "{":
            end, jump = self._block(at + 1)
            return end + 1, jump
        if token in ("if", "while", "for", "switch") and self._at(at + 1) == "(":
            body = self._closes.get(at + 1, self._end) + 1
            head = self._tokens[at + 2 : body - 1] if body <= self._end else []
            if token == "if":
                return self._if(at, head, body, scope)
            return self._switch(at, head, body) if token == "switch" else self._loop(at, head, body)
        if token in ("else", "do"):
            end, jump = self._statement(at + 1, self._scope)
            if token == "else" or self._at(end) != "while":
                return end, None
            return self._closes.get(end + 1, end) + 2, None if self._breaks(at, end) else jump
        return self._simple(at)

    def _if(self, at: int, head: Tokens, body: int, scope: Scope) -> tuple[int, int | None]:
        truth, killer = scope.truth(head), Killer("condition", self._cause(at, body))
        end, jump = self._statement(body, self._scope)
        other = None
        if truth is False:
            self._kill(body, end, killer)
        if self._at(end) == "else":
            start = end + 1
            end, other = self._statement(start, scope)
            if truth:
                self._kill(start, end, killer)
        elif truth is None and jump is not None and self._lines[at].changed:
            earlier = [*self._exits[at], "||"] if at in self._exits else []
            self._exits[end] = [*earlier, "(", *head, ")"]
            truth = scope.truth(self._exits[end]) or None
        if truth is None:
            return end, None if jump is None else other
        return end, jump if truth else other

    def _cause(self, start: int, end: int) -> DiffLine:
        """Return the line to blame: a changed one in the condition, or just above it."""
        near = [*self._lines[start:end], *self._lines[max(start - 1, 0) : start]]
        return next((line for line in near if line.changed), near[0])

    def _loop(self, at: int, head: Tokens, body: int) -> tuple[int, int | None]:
        parts = split(head, ";")
        condition = parts[1] or ["1"] if len(parts) == 3 else head
        first = self._assignment(at + 2, at + 2 + len(parts[0])) if len(parts) == 3 else {}
        end, _ = self._statement(body, self._scope)
        if self._scope.knowing(first).truth(condition) is False:
            self._kill(body, end, Killer("condition", self._cause(at, body)))
        endless = self._scope.truth(condition) and at and not self._breaks(body, end)
        return end, at if endless and self._at(at - 1) != "}" else None

    def _switch(self, at: int, head: Tokens, body: int) -> tuple[int, int | None]:
        end, _ = self._statement(body, self._scope)
        value, inside = self._scope.value(head), self._tokens[body:end]
        if value.low == value.high and "default" not in inside:
            cases = (inside[i + 1 : i + 2] for i, token in enumerate(inside) if token == "case")
            if all(self._scope.truth([*head, "==", *case]) is False for case in cases):
                self._kill(body, end, Killer("condition", self._cause(at, body)))
        only_default = inside[:3] == ["{", "default", ":"] and "case" not in inside
        leaves = only_default and self._at(body + 3) in ("return", "goto")
        return end, body + 3 if leaves and split(inside[3:], ";")[1:] == [["}"]] else None

    def _breaks(self, start: int, end: int) -> bool:
        return not {"break", "continue"}.isdisjoint(self._tokens[start:end])

    def _simple(self, start: int) -> tuple[int, int | None]:
        at, plain = start, self._tokens[start] in _JUMPS
        while (token := self._at(at)) not in (";", "}", ""):
            plain = plain or token == "="
            if token == "{" and not plain:
                return self._statement(at, self._scope)[0], None
            at = self._closes.get(at, at) + 1
            follows = self._at(at)
            if token in "()" and not plain and follows in (*_JUMPS, *_NO_RETURN, "if", "for"):
                return self._statement(at, self._scope)[0], None  # a loop macro's body
        self._short_circuit(start, at)
        jump = start if self._leaves(start, at) else self._jump_inside(start, at)
        return max(at + (token == ";"), start + 1), jump

    def _jump_inside(self, start: int, end: int) -> int | None:
        """Return the jump by which a `({ ... })` that the statement always runs leaves it."""
        for at in range(start, min(end, self._end)):
            token, follows = self._tokens[at], self._at(at + 1)
            if (token, follows) == ("(", "{"):
                return self._block(at + 2)[1]
            if token in ("&&", "||", "?") or (follows == "(" and token.isidentifier()):
                break  # it may not be run: a macro can drop its argument
        return None

    def _leaves(self, start: int, end: int) -> bool:
        name = self._tokens[start]
        if macro := self._macros.get(name):
            return macro.body[:1] == ["return"] or macro.body[:3] == ["do", "{", "return"]
        called = self._at(start + 1) == "(" and self._closes.get(start + 1) == end - 1
        return name in _JUMPS or (name in _NO_RETURN and called)

    def _short_circuit(self, start: int, end: int) -> None:
        """Mark `0 && work();`, `(void)sizeof(work());` or a macro that drops its arguments."""
        tokens: Tokens = self._tokens[start:end]
        tokens = unwrapped(tokens[3:] if tokens[:3] == ["(", "void", ")"] else tokens)
        if len(tokens) < 3:
            return
        macro = self._macros.get(tokens[0])
        dropped = tokens[0] == "sizeof" or (macro and macro.takes_arguments and macro.does_nothing)
        for symbol, stops in (("&&", False), ("||", True), ("?", False)):
            if symbol in tokens[:12] and "=" not in tokens and "return" not in tokens:
                dropped = dropped or self._scope.truth(split(tokens, symbol)[0]) is stops
        if dropped and self._lines[start].changed:
            self._kill(start, end, Killer("condition", self._lines[start]))


def _pair_brackets(tokens: list[str]) -> dict[int, int]:
    """Map the index of each opening bracket to that of its closing one."""
    closes, opened = {}, []
    for at, token in enumerate(tokens):
        if token in "([{":
            opened.append(at)
        elif token in ")]}" and opened and tokens[opened[-1]] + token in ("()", "[]", "{}"):
            closes[opened.pop()] = at
    return closes
