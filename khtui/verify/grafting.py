"""Booting a module from its own repository: it is put into its kernel's tree, and tried there."""

import posixpath
from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase, to_json
from khtui.kernel.git import SUBMODULE, Git
from khtui.kernel.outside import KernelProjects, is_checkout, kernel_folders, source_of
from khtui.kernel.trials import home_of
from khtui.settings.guest import GuestSettings
from khtui.verify.facts import Concluded, Executed, Fact, Gap, Note
from khtui.verify.report import Report
from khtui.verify.steps import Cell

_PARENT, _NAME = "drivers/misc", "khtui_outside"
_PLACE = f"{_PARENT}/{_NAME}/"


def booted_in_its_kernel(
    call: Call,
    asked: Report,
    folder: str,
    guest: GuestSettings,
    verify: Callable[[Call, str, str, GuestSettings], Report],
) -> Iterator[Fact]:
    """Run L4 on the first kernel's last commit, with the module's `folder` as one of its own."""
    source = source_of(kernel_folders(call)[0])
    if not is_checkout(source):
        raise KhtuiError(
            "L4 builds a kernel of its own, and {0} is no git checkout of Linux. Set KDIR to one.",
            source,
        )
    there = call.part(KernelProjects).entered(call, source)
    base, tree = (_grafted(call, there, each, folder) for each in (asked.base, asked.tree))
    if home := home_of(guest.trial):
        guest = replace(guest, trial=guest.trial.replace(home, _PLACE + home, 1))
    said = to_json(verify(there, base, tree, guest)).replace(_PLACE.encode(), b"")
    report = msgspec.json.decode(said, type=Report)
    asked.toolchain |= report.toolchain
    yield Note(phrase("The guest ran the last commit of {0}, with the module built in it.", source))
    yield from (Note(each) for each in report.notes)
    yield from (Gap(each, lasting=False) for each in report.gaps)
    for check in report.checks:
        cell = Cell(check.level, check.tool, check.configuration)
        if check.state == "not_run":
            yield Gap(check.detail or phrase("it did not run"), cell, lasting=False)
        else:
            failing = [each for each in report.findings if each.fails and check.state == "fail"]
            yield Concluded(cell, failing, check.detail)
    if report.findings:
        yield Concluded(Cell("L4", "boot"), report.findings)
    if report.not_executed is not None:
        yield Executed([*report.executed, *report.not_executed], report.executed)
    yield from report.cases
    yield from report.outputs
    if report.reproduction:
        yield report.reproduction


def _grafted(call: Call, there: Call, tree: str, folder: str) -> str:
    own, kernel = call.part(Git), there.part(Git)
    head, makefile = kernel.resolve("HEAD"), f"{_PARENT}/Makefile"
    files = {
        _PLACE + path: kernel.store(own.read(blob), blob.mode)
        for path, blob in own.blobs_at(tree, ["."], "-r").items()
        if blob.mode != SUBMODULE
    }
    line = f"\nobj-y += {posixpath.join(_NAME, folder, '')}\n".encode()
    files[makefile] = kernel.store((kernel.read_at(head, makefile) or b"") + line)
    return kernel.edit_tree(head, files)
