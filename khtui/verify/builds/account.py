"""Saying, once the builds have ended, what they left out and why."""

from khtui.kernel.arch import arch_of, how_to_get_compiler
from khtui.kernel.conditions import Condition, nested_c_conditions
from khtui.kernel.paths import is_kernel_code
from khtui.verify.builds.affected import Users
from khtui.verify.builds.builder import Builder
from khtui.verify.checkers.devicetree import BINDINGS
from khtui.verify.report import UncompiledLine

_FINISH = "To finish, run again with a larger --budget (verify.budget_seconds)."


class Account:
    def __init__(self, builder: Builder, witnesses: dict[str, list[str]], cut_short: bool) -> None:
        self._builder = builder
        self._verification = builder.verification
        self._coverage = builder.coverage
        self._environ = builder.verification.call.environ
        self._witnesses = witnesses
        self._cut_short = cut_short

    def give(self, all_users: list[Users]) -> None:
        builder, verification = self._builder, self._verification
        for users in all_users:
            self._for_users(users)
        if builder.broken:
            verification.note("Further builds were left until the errors are fixed.")
        elif self._cut_short:
            verification.repeatable = False
            verification.gap(f"The time budget ran out before all builds were done. {_FINISH}")
        if verification.listing:
            unbuilt = [
                path
                for path in verification.files
                if path.endswith(".c")
                and not any(map(self._builder.was_tried, self._witnesses.get(path, [])))
            ]
            verification.report.not_compiled = [
                UncompiledLine(path, 1, self._why(path, 1)) for path in unbuilt
            ]
        else:
            verification.report.not_compiled = self._coverage.left(self._why)

    def _for_users(self, users: Users) -> None:
        tried = self._builder.tried
        left = [path for path in users.naming if path not in tried]
        count = f"{len(users.naming) - len(left)} of {len(users.naming)}"
        summary = f"{users.subject}: built {count} users that {users.why}"
        if users.others:
            summary += f", and {len(tried.keys() & users.others)} of {len(users.others)} others"
        if users.naming or users.others:
            self._verification.note(f"{summary}.")
        if left and not self._builder.broken:
            reasons = dict.fromkeys(self._unbuilt(path) for path in left[:50])
            more = f" and {len(left) - 3} more" if len(left) > 3 else ""
            why = _FINISH if self._cut_short else "; ".join(list(reasons)[:3])
            self._verification.gap(f"{summary}. Not built: {', '.join(left[:3])}{more}. {why}")

    def _why(self, path: str, line: int) -> str:
        witnesses = self._witnesses.get(path, [])
        if self._builder.broken:
            return "the build has errors"
        if self._cut_short:
            return "the time budget ran out"
        if not (witnesses or is_kernel_code(path)):
            return "it is not kernel code, and does not compile without its own Makefile"
        # Device trees compile a binding's header too.
        if not (any(map(self._builder.was_tried, witnesses)) or path.startswith(BINDINGS)):
            return self._unbuilt(path if arch_of(path) or not witnesses else witnesses[0])
        source = self._coverage.sources[path]
        hint = self._other_arch(nested_c_conditions(source.branches[line].conditions()))
        return (self._coverage.obstacle(path, line) or "no file that was built holds it") + hint

    def _unbuilt(self, path: str) -> str:
        arch = arch_of(path)
        if arch and not self._verification.target_for(arch):
            return f"no compiler for {arch}: {how_to_get_compiler(arch, self._environ)}"
        ways = self._builder.layout.kbuild(arch or self._verification.target().srcarch).builds(path)
        if not ways:
            return "no Makefile builds it, and no file that is built includes it"
        needed = ways[0].condition
        return f"no configuration was found with {needed}{self._other_arch(needed)}"

    def _other_arch(self, condition: Condition) -> str:
        arch = self._builder.configurations.arch_that_allows(condition)
        return f"; for {arch}: {how_to_get_compiler(arch, self._environ)}" if arch else ""
