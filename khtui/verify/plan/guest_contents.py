"""Choosing small configurations that hold a change, and proving that they do."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from khtui.code.parsing.c_lines import LineMap
from khtui.core.phrases import phrase
from khtui.kernel.arch import Target
from khtui.kernel.conditions import Condition, all_of, enabled, equals
from khtui.kernel.kbuild_syntax import listing_options
from khtui.kernel.paths import C_OR_ASSEMBLY, C_SUFFIXES, is_kconfig, is_kernel_code, is_makefile
from khtui.settings.guest import GuestSettings
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.inert import is_inert
from khtui.verify.change.survey import Survey
from khtui.verify.guest import machines, suites
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.wishes import Wish, grant
from khtui.verify.host.programs import Missing
from khtui.verify.lab import kernel as lab
from khtui.verify.plan.configurations import values_of
from khtui.verify.plan.users import nearest, users_of
from khtui.verify.report import SourceLine
from khtui.verify.steps import Configuration, Kernel, Plan, Preprocess, Seen

_USERS_WEIGHED, _USERS_PREPROCESSED = 12, 6


class Contents:
    def __init__(
        self,
        survey: Survey,
        settings: GuestSettings,
        machine: Machine,
        paths: Iterable[str],
        test_options: Iterable[str],
        subjects: Sequence[str],
    ) -> None:
        """`subjects` are files that the lab's kernel has to hold, changed or not."""
        self._subjects = subjects
        self._survey, self._settings = survey, settings
        self._machine = machine
        self._test_options = list(test_options)
        self._debugging = [
            *machines.KASAN_OPTIONS * settings.kasan,
            *["PROVE_LOCKING"] * settings.lockdep,
        ]
        self._users_options = dict(
            text.removeprefix("CONFIG_").partition("=")[::2] for text in settings.options
        )
        self._kbuild = survey.kbuild(machine.srcarch)
        present = [file for path in paths if (file := survey.files[path]).after]
        self._files = {f.path: f for f in present if is_kernel_code(f.path) and not is_inert(f)}
        code = [file for file in self._files.values() if file.path.endswith(C_OR_ASSEMBLY)]
        self._coverage = Coverage([] if survey.listing else code)
        self._others = {
            path for path in self._files if survey.listing or not path.endswith(C_OR_ASSEMBLY)
        }
        """Files that only have to be in a kernel, and not line by line."""
        self._options: set[str] = set()
        """The options that changed Kconfig files and Makefiles concern, and no kernel had yet."""
        for file in self._files.values():
            if is_kconfig(file.path) or is_makefile(file.path):
                self._others.remove(file.path)
                self._options |= _options_in(survey, file, machine.srcarch)
        self._suites = suites.choose(survey, code, distant=not settings.needs_lab)
        self._suites_left = set(self._suites.files)
        self._built: list[Mapping[str, str]] = []
        self._naming = {f.path: users_of(survey, f).naming for f in code if f.path.endswith(".h")}
        """The source files that name what changed in each header."""

    @property
    def asked_about(self) -> list[str]:
        return list(dict.fromkeys([*self._files, *self._suites.files, *self._subjects]))

    @cached_property
    def carriers(self) -> list[str]:
        """The source files whose objects hold the changed code, or the subjects'."""
        paths = [*filter(lambda path: path.endswith(C_SUFFIXES), self._files), *self._subjects]
        return list(dict.fromkeys(user for path in paths for user in self._carriers_of(path)))

    def objects_of(self, sources: Iterable[str]) -> list[str]:
        return [built.target for path in sources for built in self._kbuild.builds(path)]

    def configuration(
        self, flavour: str, target: Target, in_lab: bool = False
    ) -> Plan[Configuration | None]:
        """Return the next kernel to boot; None when another would hold no more of the change."""
        survey, settings = self._survey, self._settings
        if self._built and not self.not_held():
            return None
        essential = [*machines.ESSENTIAL_OPTIONS, *self._machine.options, *self._insisted(in_lab)]
        essential += machines.VIRTME_OPTIONS * (settings.runner == "virtme-ng")
        useful = [*machines.USEFUL_OPTIONS, *lab.COMMON * in_lab]
        base = dict.fromkeys([*essential, *useful], "y") | machines.NUMBERS
        name = f"{target.srcarch} {flavour}" + f" {len(self._built) + 1}" * bool(self._built)
        bare = Configuration("guest", target, "minimal", "allnoconfig", base)
        if in_lab:
            own = lab.own_files(survey.text)
            bare = replace(bare, folder="lab-options", files=own, variables=lab.MAKE_VARIABLES)
        start = yield from values_of(survey, bare)
        needed = all_of(equals(name, "y") for name in essential if name in start)
        for_change = list(self._wishes_for_change())
        for_lab = (Wish(tuple(self._ways_into(path)), True) for path in self._subjects if in_lab)
        wishes = [*self._wishes_of_user(), *for_lab, *for_change, *self._wishes_for_tests()]
        kconfig = survey.kconfig(self._machine.srcarch)
        options = base | grant(kconfig, start, needed, wishes, modular=in_lab)
        could_help = any(
            way.value(start | options) is not False
            and all(way.value(old) is False for old in self._built)
            for wish in for_change
            for way in wish.ways
        )
        if self._built and not could_help:
            return None
        found = replace(bare, name=name, folder=flavour, options=options, keeps_spare=in_lab)
        values = yield from values_of(survey, found)
        if absent := [
            n for n in (*self._insisted(in_lab), *self._users_options) if n not in values
        ]:
            raise Missing("Kconfig will not turn on {0} in a small kernel here.", ", ".join(absent))
        return found

    def _insisted(self, in_lab: bool) -> list[str]:
        return [*lab.SANITIZERS, *lab.NEEDED] if in_lab else self._debugging

    def strike(self, configuration: Configuration, kernel: Kernel) -> Plan[bool]:
        """Tick off what the kernel just built holds. Returns whether it has KUnit tests."""
        values = yield from values_of(self._survey, configuration)
        self._built.append(values)
        self._options -= values.keys()
        self._others -= {*kernel.read, *kernel.holders}
        for path in self._coverage.sources:
            holders = kernel.holders.get(path, [])
            if naming := {f"{user[:-1]}o" for user in self._naming.get(path, [])}:
                # An inline function or a type is in the kernel only with code that uses it.
                holders = [each for each in holders if each in naming]
            elif path in kernel.read and not (holders or path.endswith(".h")):
                self._coverage.strike(Seen(set(self._coverage.marks_in(path))))
            for holder in holders[:_USERS_PREPROCESSED]:
                if self._coverage.marks_in(path) and (probes := self._coverage.probes()):
                    seen = yield from Preprocess(configuration, holder, probes)
                    self._coverage.strike(Seen(seen.quoted & self._coverage.marks_in(path).keys()))
        held = kernel.holders.keys() & self._suites.files
        self._suites_left -= held
        return any(self._suite_guard(test).value(values) is not False for test in held)

    def notes(self) -> Iterator[str]:
        if self._suites_left:
            names = ", ".join(sorted(self._suites_left))
            yield phrase("L4: these KUnit tests cannot be built for the guest: {0}", names)
        if self._coverage.sources and not self._suites.files:
            yield phrase("L4: no KUnit suite was found to cover the changed code.")
        if self._suites.left_out:
            yield phrase(
                "L4: {0} more distant KUnit files use the changed code. --guest-options adds "
                "one by its option.",
                self._suites.left_out,
            )

    def not_held(self) -> list[str]:
        """Describe each part of the change that none of the kernels so far held."""
        found = []
        for path in self._coverage.sources:
            if marks := list(self._coverage.marks_in(path).values()):
                more = phrase(" and {0} more lines", len(marks) - 1) * (len(marks) > 1)
                why = self._coverage.obstacle(marks[0]) or self.why_not_linked(path)
                found.append(phrase("{0}:{1}{2}: {3}", path, marks[0].line, more, why))
        return found + [f"CONFIG_{name}" for name in sorted(self._options)] + sorted(self._others)

    def why_not_linked(self, path: str) -> str:
        needs = " or ".join(str(each.condition) for each in self._kbuild.builds(path))
        return phrase("it needs {0}", needs) if needs else phrase("nothing linked includes it")

    def lines_not_held(self) -> set[SourceLine]:
        return {SourceLine(mark.path, mark.line) for mark in self._coverage.pending.values()}

    def _wishes_of_user(self) -> Iterator[Wish]:
        for name, value in self._users_options.items():
            yield Wish((equals(name, value) if value else enabled(name),))

    def _wishes_for_change(self) -> Iterator[Wish]:
        for path, source in self._coverage.sources.items():
            marks = self._coverage.marks_in(path).values()
            ways = self._ways_into(path) if marks else []
            for guard in dict.fromkeys(source.branches[mark.line].when for mark in marks):
                yield Wish(tuple(way & guard for way in ways), as_module=True)
        for path in sorted(each for each in self._others if each.endswith(C_OR_ASSEMBLY)):
            yield Wish(tuple(self._ways_into(path)), as_module=True)
        yield from (Wish((enabled(name),), as_module=True) for name in sorted(self._options))

    def _wishes_for_tests(self) -> Iterator[Wish]:
        for test in self._suites.files:
            guard = self._suite_guard(test)
            yield Wish(tuple(way & guard for way in self._ways_into(test)))
        yield from (Wish((enabled(name),)) for name in self._test_options)

    def _suite_guard(self, test: str) -> Condition:
        """Return what must hold for the test's first suite to be registered."""
        source = self._survey.source(test)
        lines = (n for n, text in enumerate(source.lines) if re.match(suites.REGISTERS_SUITE, text))
        return source.branches[next(lines, 0)].when

    def _ways_into(self, path: str) -> list[Condition]:
        """Return the conditions under which the file is compiled, itself or by an includer."""
        if built := self._kbuild.builds(path):
            return [each.condition for each in built]
        return [
            self._kbuild.when(user) & _include_guard(self._survey.source(user), path)
            for user in self._carriers_of(path)
        ]

    def _carriers_of(self, path: str) -> list[str]:
        if self._kbuild.builds(path):
            return [path]
        users = self._naming.get(path) or nearest(path, self._survey.files_including(path))
        # The lab's subjects are built anyway, and core code needs the fewest options.
        core = machines.CORE_FOLDERS
        users = sorted(
            users, key=lambda user: (user not in self._subjects, not user.startswith(core))
        )
        return list(islice(filter(self._kbuild.builds, users), _USERS_WEIGHED))


def _include_guard(source: LineMap, path: str) -> Condition:
    """Return what must hold for the first #include of a file of this name to be compiled."""
    name = posixpath.basename(path)
    lines = (n for n, each in source.includes.items() if posixpath.basename(each[1:]) == name)
    return source.branches[next(lines, 0)].when


def _options_in(survey: Survey, file: ChangedFile, srcarch: str) -> set[str]:
    """Return the options that a Kconfig file's change is to, or a Makefile's new lines use."""
    if is_makefile(file.path):
        added = (file.new_text.split("\n")[number - 1].partition("#")[0] for number in file.added)
        return set(listing_options(" ".join(added)))
    new, old = survey.kconfig(srcarch).entries, survey.kconfig(srcarch, survey.base).entries
    return {name for name in new if new[name] != old.get(name) and new[name][0].path == file.path}
