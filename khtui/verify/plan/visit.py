"""Building the one kernel that `khtui guest` boots."""

from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.kernel.arch import arch_of, current_arch
from khtui.kernel.paths import is_kernel_code
from khtui.settings.guest import GuestSettings
from khtui.verify.change.survey import Survey
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.machines import flavour_of, machine_for
from khtui.verify.guest.request import PrepareGuest
from khtui.verify.plan.guest_contents import Contents
from khtui.verify.plan.sides import Sides
from khtui.verify.steps import Cell, Plan


def build_for_visit(survey: Survey, settings: GuestSettings) -> Plan[tuple[Sides, list[str]]]:
    """Return the built kernel, and a note for each part of the files that it does not hold."""
    arch = current_arch(survey.environ)
    machine = machine_for(arch)
    paths = [path for path in survey.files if arch_of(path) in (None, "", machine.srcarch)]
    selftests = Selftests(survey.git, survey.tree)
    names = {name for name in settings.kselftests if name != "auto"}
    selftests.require(sorted(names))
    if "auto" in settings.kselftests:
        names.update(selftests.covering(survey.folder, filter(is_kernel_code, paths)))
    contents = Contents(survey, settings, machine, paths, selftests.options(sorted(names)), ())
    target = survey.target(arch)
    yield from PrepareGuest(settings, machine, target)
    configuration = yield from contents.configuration(flavour_of(settings), target)
    assert configuration
    cell = Cell("L4", "build", configuration.name)
    sides = Sides(
        *(survey, settings, machine, cell, configuration, None),
        asked_about=contents.asked_about,
        traced=(),
        counted=(),
        selftests=sorted(names),
    )
    kernel = yield from sides.build(survey.tree, asked=True)
    if not kernel.link.finished:
        cause = kernel.link.findings[0]
        place = f"{cause.path}:{cause.line}: " * bool(cause.line)
        raise KhtuiError("The kernel does not build: {0}{1}", place, cause.message)
    yield from contents.strike(configuration, kernel)
    absent = [*contents.not_held(), *(path for path in survey.files if path not in paths)]
    return sides, [phrase("This kernel does not hold {0}.", what) for what in absent]
