"""A guest to look around in: a shell, or one command. It is no evidence, so nothing records it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import OPERATORS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.kernel.git import Git
from khtui.kernel.outside import is_kernel
from khtui.kernel.paths import tree_path
from khtui.kernel.worktree import Worktree
from khtui.settings.guest import GuestSettings
from khtui.verify.change.files import changed_files, whole_files
from khtui.verify.guest.problems import Problem, outcome, problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.visits import Ending, Shell, Visit
from khtui.verify.host import cache
from khtui.verify.host.bench import Bench
from khtui.verify.pyramid import open_bench
from khtui.verify.report import Report, Verdict
from khtui.verify.steps import drive

if TYPE_CHECKING:  # the planner is slow to import, and most commands boot nothing
    from khtui.verify.plan.sides import Sides

Hold = Annotated[tuple[str, ...], doc("Files that the kernel must hold, besides changed ones.")]
Size = Annotated[int, doc("The terminal's size.", ge=0, le=2**16 - 1)]
_MOST_SPLAT_LINES = 200


@operation(Effect.RUNS, OPERATORS)
def guest_run(call: Call, hold: Hold = ()) -> Visit:
    """Boot the work tree's kernel, and run guest.command or guest.reproducer in it."""
    from khtui.verify.run.runner import Runner

    settings = call.settings.guest
    if not (settings.command.strip() or settings.reproducer or settings.kselftests):
        raise KhtuiError("There is nothing to run. Try: khtui guest -- COMMAND")
    with _built(call, settings, hold) as (bench, sides, notes):
        booted = drive(sides.boot(bench.tree, "change"), Runner(bench, lambda _: None).perform)
    assert booted
    return visit_of(booted.boot, booted.problems, notes)


@operation(Effect.RUNS, OPERATORS)
def guest_prepare(call: Call, hold: Hold, rows: Size, columns: Size, term: str) -> Shell:
    """Build the work tree's kernel, and return the command that boots it into a shell."""
    from khtui.verify.guest.request import BootKernel
    from khtui.verify.run.shell import set_aside

    settings = replace(call.settings.guest, command="", reproducer="")
    if settings.runner != "qemu":
        raise KhtuiError("The shell needs --runner qemu. virtme-ng runs only commands here.")
    terminal = f"{rows} {columns} {term if re.fullmatch(r'[a-z0-9.+-]+', term) else 'vt100'}"
    with _built(call, settings, hold) as (bench, sides, notes):
        step = BootKernel(
            sides.settings, sides.machine, sides.configuration, bench.tree, sides.selftests
        )
        return set_aside(bench, step, terminal, notes)


@operation(Effect.WRITES, OPERATORS)
def guest_judge(
    call: Call,
    shell: Annotated[str, doc("The id that guest_prepare gave.", pattern=r"^[0-9a-f]{12}\Z")],
    ending: Ending,
) -> Visit:
    """Say what went wrong in the kernel during a shell that has ended."""
    from khtui.verify.run.shell import boot_of

    boot = boot_of(call, shell, ending)
    problems = problems_in(boot, lambda _path, _line: "")
    # A person may end the machine with `reboot -f`, too.
    if ending == "left" or (ending == "ended" and "reboot: " in boot.console.last_words()):
        problems = [each for each in problems if each.identity[0] != "stop"]
    visit = visit_of(boot, problems, [])
    was_seen = any(each.step in boot.numbers_of("shell") for each in boot.console.splats()[:1])
    return replace(visit, splats=[]) if was_seen else visit


def visit_of(boot: Boot, problems: Sequence[Problem], notes: Sequence[str]) -> Visit:
    console, obstacles = boot.console, []
    asked = {n: step for n, step in enumerate(boot.steps) if step.is_users or step.kind == "shell"}
    for number, step in asked.items():
        if number not in console.outputs:
            obstacles.append(phrase("The guest stopped before {0}.", step.title))
        elif (end := console.endings.get(number)) and outcome(step, end) == "skip":
            obstacles.append(
                phrase("A program is not in the guest. Name host programs in guest.programs.")
            )
    output = [line for number in asked for line in console.outputs.get(number, [])]
    verdict: Verdict = "fail" if problems else "incomplete" if obstacles else "pass"
    said = [each.message for each in problems]
    return Visit(verdict, output, said, _first_splat(boot), [*notes, *obstacles], str(boot.log))


def _first_splat(boot: Boot) -> list[str]:
    """Return the kernel's messages from its first splat to the end of that step."""
    if not (splats := boot.console.splats()):
        return []
    first, lines = splats[0], []
    for step, line in boot.console.messages[first.at : first.at + _MOST_SPLAT_LINES]:
        if step != first.step:
            break
        lines.append(line)
        if line.startswith("---[ end "):
            break
    return lines


@contextmanager
def _built(
    call: Call, settings: GuestSettings, hold: Sequence[str]
) -> Iterator[tuple[Bench, "Sides", list[str]]]:
    from khtui.verify.plan.visit import build_for_visit
    from khtui.verify.run.runner import Runner

    git, (base, tree) = call.part(Git), call.part(Worktree).change_since("HEAD")
    if not is_kernel(git, tree):
        raise KhtuiError("This is not a kernel tree, so there is no kernel to boot.")
    paths = [tree_path(call.project.root, path) for path in hold]
    files = changed_files(git, base, tree) | whole_files(git, tree, paths)
    blank = Report(verdict="incomplete", base=base, tree=tree, levels=["L4"], paths=paths)
    settings = replace(settings, trial="", sweep=False, kunit="")
    with (
        call.as_job("guest", phrase("the tree as it is")) as job,
        open_bench(job, blank, files) as (bench, survey),
    ):
        plan = build_for_visit(survey, settings)
        yield bench, *drive(plan, Runner(bench, lambda _: None).perform)
        cache.trim(job)
