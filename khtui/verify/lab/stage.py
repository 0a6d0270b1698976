"""Making the tree that the lab builds: a side's own, with the trial and the wrappers put in."""

import codecs
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from khtui.code.parsing.parse import definitions
from khtui.core.errors import KhtuiError
from khtui.kernel.paths import is_kernel_code
from khtui.settings.guest import GuestSettings
from khtui.verify.change.survey import Survey
from khtui.verify.lab import calls, kernel
from khtui.verify.lab.calls import Call
from khtui.verify.lab.trial import fair_trial

_DRIVER_TYPES = ("platform_driver", "i2c_driver", "spi_driver", "pci_driver")
_DEFINES_DRIVER = rf"struct ({'|'.join(_DRIVER_TYPES)}) [\w ]+= *\{{"
_MOST_DRIVER_FILES, _MOST_SITES = 3, 30_000


@dataclass(frozen=True)
class Site:
    path: str
    call: Call
    is_local: bool
    """Whether the callee is among the wrapped code, where its own calls are failed instead."""


@dataclass
class Staged:
    tree: str = ""
    sites: dict[int, Site] = field(default_factory=dict)
    drivers: int = 0


class Stage:
    def __init__(self, survey: Survey, settings: GuestSettings, paths: list[str]) -> None:
        self._survey = survey
        self._staged: dict[str, Staged] = {}
        self.trial = trial = fair_trial(survey, settings.trial) if settings.trial else None
        sources = [p for p in paths if p.endswith(".c") and is_kernel_code(p) and survey.text(p)]
        swept = sources if settings.sweep else []
        self.swept = [*swept, *self._drivers_using(swept)] if swept else []
        self.subjects = list(dict.fromkeys([*([trial.path] if trial else []), *self.swept]))
        """The files that the lab's kernel has to hold."""
        self._failures = self._known_failures()

    def on(self, tree: str) -> Staged:
        if tree not in self._staged:
            survey, staged = self._survey, Staged()
            files = {self._path_in(tree, path): path for path in self.subjects}
            sources = {p: data for p in files if (data := survey.git.read_at(tree, p)) is not None}
            texts = {p: self._rewritten(files[p], data, staged) for p, data in sources.items()}
            hook = kernel.HOOKED_MAKEFILE
            makefile = (survey.git.read_at(tree, hook) or b"").decode(errors="surrogateescape")
            staged.tree = survey.with_files(tree, texts | {hook: kernel.hooked(makefile)})
            self._staged[tree] = staged
        return self._staged[tree]

    def _path_in(self, tree: str, path: str) -> str:
        return self._survey.old_path(path) if tree == self._survey.base else path

    def _rewritten(self, path: str, data: bytes, staged: Staged) -> str:
        data = data.removeprefix(codecs.BOM_UTF8)
        trial = self.trial if self.trial and self.trial.path == path else None
        swept = list(self._swept_calls(data)) if path in self.swept else []
        local = {call.function for call in swept}
        names = {*trial.failed, *trial.counted, *trial.replaced} if trial else set()
        found = {(c.start, c.end): c for c in (*calls.calls_named(data, sorted(names)), *swept)}
        if len(staged.sites) + len(found) > _MOST_SITES:
            raise KhtuiError(
                "The lab can watch {0} calls, and these files make more. Verify fewer at a time.",
                _MOST_SITES,
            )
        wrappers = {}
        for call in found.values():
            number = len(staged.sites) + 1
            staged.sites[number] = Site(path, call, call.name in local)
            can_fail = call.failure is not None or bool(trial and call.name in trial.failed)
            before, after = calls.wrapper(call, number, can_fail)
            if trial and (declared := trial.replaced.get(call.name)):
                before, after = f"{before}({{ {declared}; khtui_for_", f"; }}){after}"
            wrappers[call] = before, after
        drivers = list(_drivers_in(data)) if path in self.swept else []
        staged.drivers += len(drivers)
        data = calls.rewritten(data, wrappers, drivers)
        return (trial.appended_to(data) if trial else data).decode(errors="surrogateescape")

    def _swept_calls(self, data: bytes) -> Iterator[Call]:
        """Yield the calls to watch. One that either side checks anywhere can fail everywhere."""
        for call in calls.whole_calls(data):
            failure = self._failures.get(call.name) if call.failure is None else call.failure
            if failure is not None or not call.is_alone:
                yield replace(call, failure=failure)

    def _known_failures(self) -> dict[str, int]:
        survey, seen = self._survey, dict[str, set[int]]()
        for tree, path in ((t, p) for t in {survey.base, survey.tree} for p in self.swept):
            for call in calls.whole_calls(survey.read(tree, self._path_in(tree, path)) or b""):
                if call.failure is not None:
                    seen.setdefault(call.name, set()).add(call.failure)
        return {name: min(values) for name, values in seen.items() if len(values) == 1}

    def _drivers_using(self, paths: list[str]) -> list[str]:
        """Return files beside these that define a driver for their code, if they define none."""
        survey = self._survey
        if any(re.search(_DEFINES_DRIVER, survey.text(path)) for path in paths):
            return []
        modules = {way.module for path in paths for way in survey.ways(path)}
        found = (each for path in paths for each in definitions(survey.text(path).encode(), path))
        shared = {each.name for each in found if each.kind == "function" and not each.static}
        folders = sorted({posixpath.dirname(path) for path in (*paths, *modules)})
        near = survey.search(["-l", "-g*.c", "--max-depth=1"], _DEFINES_DRIVER, folders)
        own = [path for path in near if any(way.module in modules for way in survey.ways(path))]
        users = (p for p in near if not shared.isdisjoint(re.findall(r"\w+", survey.text(p))))
        return own[:_MOST_DRIVER_FILES] or list(users)[:1]


def _drivers_in(data: bytes) -> Iterator[tuple[int, str]]:
    """Yield what tells the lab of each driver, and the offset that it goes at."""
    for each in definitions(data, "file.c"):
        is_driver = each.kind == "variable" and each.type in _DRIVER_TYPES and not each.parent
        if is_driver and re.match(rb"\w+[\w\s]*=\s*\{", data[each.at : each.end]):
            yield each.end, f" KHTUI_DRIVER({each.name})"
