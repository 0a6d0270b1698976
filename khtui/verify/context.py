"""What a level is given, and how it reports.

A level is a function `run(verification: Verification) -> None`:

    with verification.check("L4", "boot", configuration.name) as check:
        with verification.objects("guest", configuration.target) as objects:
            objects.configure(verification.tree, configuration)
            done = objects.make(verification.tree, ["bzImage"])
        verification.found(check, findings)

A check passes when its block ends with no failing finding. A KhtuiError or OSError inside it ends
the block, marks the check "not_run" and becomes a gap; so does `skip`. Any gap makes the verdict
"incomplete". Raise `programs.Missing` for what will stay so until a tool or a setting changes;
after any other error the report is not remembered. Every method may be called from any thread.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from khtui.core.call import Call
from khtui.core.errors import Cancelled, KhtuiError, explain
from khtui.core.process import Finished
from khtui.core.sandbox import Sandbox
from khtui.kernel.arch import Target, arch_of, current_arch, how_to_get_compiler, target_for
from khtui.kernel.git import Git
from khtui.verify.change.files import ChangedFile
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.programs import Missing, Trouble, last_words, require, require_sound
from khtui.verify.host.results import Results, digest
from khtui.verify.report import Check, Finding, Level, Report, VerificationChanged

Item = TypeVar("Item")
Value = TypeVar("Value")

_TOOL_SECONDS = 1800


class Verification:
    def __init__(
        self,
        call: Call,
        report: Report,
        files: dict[str, ChangedFile],
        checkout: Checkout,
        environment: str,
    ) -> None:
        self.call = call
        self.git = call.part(Git)
        self.report = report
        self.base = report.base
        self.tree = report.tree
        self.files = files
        """The changed files by path; `after` is None for a deleted one."""
        self.changed_paths = {
            path for file in files.values() for path in (file.path, file.old_path)
        }
        self.checkout = checkout
        self.repeatable = True
        """False once something happened that may not happen next time."""
        self._environment = environment
        self._deadline = time.monotonic() + call.settings.verify.budget_seconds
        self._lock = threading.RLock()

    @property
    def listing(self) -> bool:
        """Whether all findings in some paths are wanted, rather than a change's new ones."""
        return bool(self.report.paths)

    @property
    def failed(self) -> bool:
        return any(finding.fails for finding in self.report.findings)

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    @cached_property
    def changed_text(self) -> str:
        """Every line that was added or removed."""
        return "\n".join(line for file in self.files.values() for line in file.changed_text())

    def present(self, *suffixes: str) -> list[ChangedFile]:
        """The changed files with these endings that still exist."""
        return [file for file in self.files.values() if file.after and file.path.endswith(suffixes)]

    def old_path(self, path: str) -> str:
        return self.files[path].old_path if path in self.files else path

    def target(self, arch: str | None = None) -> Target:
        """The toolchain for `arch`, by default the current one. Raises Missing without it."""
        arch = arch or current_arch(self.call.environ)
        if found := target_for(arch, self.call.environ):
            return found
        raise Missing(f"No compiler for {arch}: {how_to_get_compiler(arch, self.call.environ)}")

    def target_for(self, srcarch: str) -> Target | None:
        """The toolchain for a folder under arch/; None for another's that is not installed."""
        current = self.target()
        return current if srcarch == current.srcarch else target_for(srcarch, self.call.environ)

    def target_of(self, path: str) -> Target | None:
        return self.target_for(arch_of(path) or self.target().srcarch)

    def objects(self, name: str, target: Target) -> AbstractContextManager[ObjectTree]:
        """Lock the object tree of this name and target."""
        return ObjectTree.open(self.call, self.checkout, name, target)

    def run(
        self,
        argv: Sequence[str | Path],
        cwd: Path,
        readable: Sequence[Path] = (),
        stdin: bytes = b"",
        *,
        writes: bool = False,
    ) -> Finished:
        """Run a checker, which `writes` in `cwd` at most. Raises Trouble if it was cut short."""
        sandbox = Sandbox(readable, [cwd]) if writes else Sandbox([cwd, *readable])
        done = self.call.run(argv, cwd=cwd, sandbox=sandbox, stdin=stdin, timeout=_TOOL_SECONDS)
        require_sound(Path(argv[0]).name, done)
        return done

    def search(
        self, tree: str, options: Sequence[str], pattern: str, folders: Sequence[str] = (".",)
    ) -> list[str]:
        """The lines that ripgrep prints, with paths from the top of the tree."""
        require(self.call, "rg")
        command = ["rg", "--no-config", "--no-ignore", "--no-unicode", "-f-", *options]
        with self.checkout.showing(tree) as source:
            present = [folder for folder in folders if (source / folder).is_dir()]
            done = self.run([*command, "--", *present], source, stdin=pattern.encode())
        if done.status > 1:
            raise Trouble(f"rg failed: {last_words(done.output)}")
        return [row.removeprefix("./") for row in done.output.split("\n") if row]

    def each(self, work: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Do the work side by side; the job runner shares out the CPUs."""
        with ThreadPoolExecutor(self.call.project.jobs.cpus + 2) as pool:
            return list(pool.map(work, items))

    def key(self, *inputs: object) -> str:
        return digest(self._environment, *inputs)

    def remembered(self, kind: type[Value], compute: Callable[[], Value], *inputs: object) -> Value:
        """`compute()`, once for these inputs and this toolchain."""
        results, key = self.call.part(Results), self.key(*inputs)
        value = results.get(key, kind)
        if value is None:
            value = compute()
            results.put(key, value)
        return value

    @contextmanager
    def check(self, level: Level, tool: str, configuration: str = "") -> Iterator[Check]:
        """One cell of the table. Entering the same cell again adds to it."""
        check = self._cell(level, tool, configuration)
        earlier = check.state
        if earlier in ("queued", "pass"):
            check.state = "running"
        self.call.progress(f"{level} {tool} {configuration}".strip())
        self.announce()
        try:
            yield check
        except Cancelled:
            check.state = "not_run"
            raise
        except (KhtuiError, OSError) as error:
            self._give_up(check, error)
        if check.state == "running":
            check.state = "pass"
        self.announce()

    @contextmanager
    def preparing(self, level: Level, tool: str) -> Iterator[None]:
        """Work that leads up to checks. It gets a cell of its own only if it cannot be done."""
        try:
            yield
        except Cancelled:
            raise
        except (KhtuiError, OSError) as error:
            self._give_up(self._cell(level, tool, ""), error)

    def found(self, check: Check, findings: Iterable[Finding]) -> None:
        """Add new findings. One that an earlier configuration gave is listed once."""
        with self._lock:
            known = {_anywhere(finding) for finding in self.report.findings}
            for finding in findings:
                if finding.fails:
                    check.state = "fail"
                if _anywhere(finding) not in known:
                    self.report.findings.append(finding)

    def drop(self, check: Check) -> None:
        """Take out a cell that turned out to have nothing to check."""
        with self._lock:
            self.report.checks[:] = [each for each in self.report.checks if each is not check]

    def skip(self, check: Check, reason: str) -> None:
        if check.state != "fail":
            check.state = "not_run"
        check.detail = reason
        self.gap(f"{check.level} {check.tool} was not completed: {reason}")

    def gap(self, text: str) -> None:
        """Why this cannot be a pass, with what to install or set."""
        self._add_once(self.report.gaps, text)

    def note(self, text: str) -> None:
        self._add_once(self.report.notes, text)

    def announce(self) -> None:
        with self._lock:
            event = VerificationChanged(self.report.job, self.report.checks)
            self.call.project.events.emit(event)

    def _give_up(self, check: Check, error: Exception) -> None:
        if not isinstance(error, Missing):
            self.repeatable = False
        self.skip(check, explain(error))

    def _cell(self, level: Level, tool: str, configuration: str) -> Check:
        with self._lock:
            for check in self.report.checks:
                if (check.level, check.tool, check.configuration) == (level, tool, configuration):
                    return check
            self.report.checks.append(Check(level, tool, configuration, "queued"))
            return self.report.checks[-1]

    def _add_once(self, texts: list[str], text: str) -> None:
        with self._lock:
            if text not in texts:
                texts.append(text)


def _anywhere(finding: Finding) -> Finding:
    return msgspec.structs.replace(finding, configuration="")
