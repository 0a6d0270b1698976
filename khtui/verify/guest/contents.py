"""Choosing small configurations that hold a change, and proving that they do."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from khtui.code.impact import files_including, files_naming, touched_symbols
from khtui.kernel.conditions import Condition, all_of, enabled, equals, nested_c_conditions
from khtui.kernel.kbuild import SOURCE_SUFFIXES
from khtui.kernel.paths import is_kconfig, is_kernel_code, is_makefile
from khtui.verify.change.coverage import Coverage
from khtui.verify.change.csource import CSource
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.layout import Layout
from khtui.verify.context import Verification
from khtui.verify.guest import machines, suites
from khtui.verify.guest.linked import Linked, object_of
from khtui.verify.guest.machines import Machine
from khtui.verify.guest.wishes import Wish, grant
from khtui.verify.host.object_tree import Configuration, ObjectTree
from khtui.verify.host.programs import Missing

MOST_KERNELS = 3
_USERS_WEIGHED, _USERS_PREPROCESSED = 12, 6
_CODE = (*SOURCE_SUFFIXES, ".h")
_KCONFIG_ENTRY = re.compile(r"\s*(?:menu)?config\s+(\w+)")


class Contents:
    def __init__(
        self,
        verification: Verification,
        machine: Machine,
        objects: ObjectTree,
        paths: Iterable[str],
        test_options: Iterable[str],
    ) -> None:
        self._verification = verification
        self._machine = machine
        self._objects = objects
        self._test_options = list(test_options)
        self._layout = Layout(verification)
        self._kbuild = self._layout.kbuild(machine.srcarch)
        present = [file for path in paths if (file := verification.files[path]).after]
        self._files = {file.path: file for file in present if _can_be_held(file.path)}
        code = [file for file in self._files.values() if file.path.endswith(_CODE)]
        self._coverage = Coverage(code)
        self._others = {path for path in self._files if not path.endswith(_CODE)}
        self._options: set[str] = set()
        """Those that changed Kconfig files and Makefiles are about, until one kernel has them."""
        for file in self._files.values():
            if is_kconfig(file.path) or is_makefile(file.path):
                self._others.remove(file.path)
                self._options |= _options_in(file)
        self._suites = suites.choose(verification, code)
        self._suites_left = set(self._suites.files)
        self._start: dict[str, str] = {}
        self._built: list[Mapping[str, str]] = []
        self._wishes: list[Wish] = []
        self._naming: dict[str, list[str]] = {}
        if outside := [path for path in paths if not _can_be_held(path)]:
            verification.note(f"L4: no kernel holds such files as {outside[0]}.")

    def configurations(self, name: str) -> Iterator[Configuration]:
        """The first holds all it can. Call `strike` after building each; more follow if needed."""
        for number in range(1, MOST_KERNELS + 1):
            options = self._options_for_pending(name)
            if self._built and not self._could_help(options):
                return
            title = f"{name} {number}" if self._built else name
            yield Configuration(title, self._objects.target, "allnoconfig", options)
            if not any(self._pending()):
                return

    def strike(self, values: Mapping[str, str]) -> bool:
        """Note what the kernel just built holds. Returns whether that includes KUnit tests."""
        if absent := [name for name in self._asked if name not in values]:
            raise Missing(f"Kconfig will not turn on {', '.join(absent)} in a small kernel here.")
        self._built.append(values)
        linked = Linked(self._verification, self._objects, values)
        self._options -= values.keys()
        self._others = {path for path in self._others if not linked.made_from(path)}
        for path, lines in self._coverage.pending.items():
            if lines:
                self._strike_file(linked, path, lines)
        held = {test for test in self._suites.files if linked.holds(test) or linked.users(test)}
        self._suites_left -= held
        return any(self._suite_guard(test).value(values) is not False for test in held)

    def gaps(self) -> list[str]:
        """What none of the kernels held."""
        gaps = [f"No guest kernel holds {what}." for what in self._pending()]
        if self._suites_left:
            names = ", ".join(sorted(self._suites_left))
            self._verification.note(f"L4: these KUnit tests cannot be built for the guest: {names}")
        if self._coverage.total and not self._suites.files:
            self._verification.note("L4: no KUnit suite was found to cover the changed code.")
        if self._suites.left_out:
            self._verification.note(
                f"L4: {self._suites.left_out} more distant KUnit files use the changed code. "
                "--guest-options adds one by its option."
            )
        return gaps

    def _pending(self) -> Iterator[str]:
        for path, lines in self._coverage.pending.items():
            if lines:
                more = f" and {len(lines) - 1} more lines" * (len(lines) > 1)
                needs = " or ".join(str(each.condition) for each in self._kbuild.builds(path))
                why = self._coverage.obstacle(path, min(lines)) or (needs and f"it needs {needs}")
                yield f"{path}:{min(lines)}{more}: {why or 'nothing linked includes it'}"
        yield from (f"CONFIG_{name}" for name in sorted(self._options))
        yield from sorted(self._others)

    def _strike_file(self, linked: Linked, path: str, lines: set[int]) -> None:
        if self._kbuild.builds(path) and linked.holds(path):
            units = [object_of(path)]
        else:
            units = linked.users(path)
            if naming := {object_of(user) for user in self._users_naming(path)}:
                # An inline function or a type is in the kernel only with code that uses it.
                units = [unit for unit in units if unit in naming]
            elif not (units or path.endswith(".h") or self._kbuild.builds(path)):
                lines -= set(lines if linked.made_from(path) else ())
        for unit in units[:_USERS_PREPROCESSED]:
            if lines:
                held = self._coverage.held_by(linked.preprocess(unit))
                lines -= {line for name, line in held if name == path}

    def _could_help(self, options: Mapping[str, str]) -> bool:
        """A further kernel is built only if it grants a wish that no earlier one did."""
        values = {**self._start, **options}
        return any(
            way.value(values) is not False and all(way.value(old) is False for old in self._built)
            for wish in self._wishes
            for way in wish.ways
        )

    def _options_for_pending(self, name: str) -> dict[str, str]:
        verification, settings = self._verification, self._verification.call.settings.guest
        essential = [*machines.ESSENTIAL_OPTIONS, *self._machine.options]
        essential += machines.VIRTME_OPTIONS * (settings.runner == "virtme-ng")
        base = dict.fromkeys([*essential, *machines.USEFUL_OPTIONS], "y") | machines.NUMBERS
        base |= dict.fromkeys(self._debugging, "y")
        recipe = Configuration(name, self._objects.target, "allnoconfig", base)
        kconfig_files = [(p, f.after) for p, f in verification.files.items() if is_kconfig(p)]
        key = ("guest", verification.base, kconfig_files, recipe)
        self._start = verification.remembered(
            dict[str, str], lambda: self._objects.configure(verification.tree, recipe).values, *key
        )
        needed = all_of(equals(name, "y") for name in essential if name in self._start)
        needed &= all_of(equals(name, "y") for name in self._debugging if name in self._start)
        self._wishes = list(self._wishes_for_change())
        wishes = [*self._wishes_of_user(), *self._wishes, *self._wishes_for_tests()]
        solving = partial(self._solve, needed, wishes)
        return base | verification.remembered(dict[str, str], solving, *key, wishes)

    def _solve(self, needed: Condition, wishes: list[Wish]) -> dict[str, str]:
        return grant(self._layout.kconfig(self._machine.srcarch), self._start, needed, wishes)

    @property
    def _debugging(self) -> list[str]:
        settings = self._verification.call.settings.guest
        return [*machines.KASAN_OPTIONS * settings.kasan, *["PROVE_LOCKING"] * settings.lockdep]

    @property
    def _users_options(self) -> dict[str, str]:
        given = self._verification.call.settings.guest.options
        return dict(text.removeprefix("CONFIG_").partition("=")[::2] for text in given)

    @property
    def _asked(self) -> list[str]:
        return [*self._debugging, *self._users_options]

    def _wishes_of_user(self) -> Iterator[Wish]:
        for name, value in self._users_options.items():
            yield Wish((equals(name, value) if value else enabled(name),))

    def _wishes_for_change(self) -> Iterator[Wish]:
        for path, lines in self._coverage.pending.items():
            source = self._coverage.sources[path]
            ways = self._ways_into(path) if lines else []
            for guard in dict.fromkeys(_guard(source, line) for line in sorted(lines)):
                yield Wish(tuple(way & guard for way in ways), as_module=True)
        yield from (Wish((enabled(name),), as_module=True) for name in sorted(self._options))

    def _wishes_for_tests(self) -> Iterator[Wish]:
        for test in self._suites.files:
            guard = self._suite_guard(test)
            yield Wish(tuple(way & guard for way in self._ways_into(test)))
        yield from (Wish((enabled(name),)) for name in self._test_options)

    def _suite_guard(self, test: str) -> Condition:
        source = self._source(test)
        return _guard(source, _first_line(source, suites.REGISTERS_SUITE))

    def _ways_into(self, path: str) -> list[Condition]:
        """Conditions under each of which the file is compiled, by itself or through a user."""
        if built := self._kbuild.builds(path):
            return [each.condition for each in built]
        users = self._users_naming(path) or self._nearest(path, self._includers(path))
        ways = []
        for user in users[:_USERS_WEIGHED]:
            source = self._source(user)
            include = rf"#\s*include.*\b{re.escape(posixpath.basename(path))}"
            guard = _guard(source, _first_line(source, include))
            ways += [each.condition & guard for each in self._kbuild.builds(user)]
        return ways

    def _users_naming(self, path: str) -> list[str]:
        """The source files that name what changed in a header."""
        if path not in self._naming:
            file, found = self._files.get(path), []
            if file and path.endswith(".h"):
                names = touched_symbols(file.old_text.encode(), file.new_text.encode())
                naming = files_naming(self._verification.call, names)
                found = self._nearest(path, {*naming} & {*self._includers(path)})
            self._naming[path] = found
        return self._naming[path]

    def _includers(self, path: str) -> list[str]:
        return files_including(self._verification.call, path)

    def _nearest(self, path: str, users: Iterable[str]) -> list[str]:
        """Core code first, and then by folder: those need the fewest options."""

        def distance(user: str) -> tuple[bool, int, int, str]:
            shared = posixpath.commonpath([path, user]).count("/")
            return not user.startswith(machines.CORE_FOLDERS), -shared, user.count("/"), user

        here = f"arch/{self._machine.srcarch}/"
        sources = (user for user in users if user.endswith(SOURCE_SUFFIXES))
        buildable = (u for u in sources if u.startswith(here) or not u.startswith("arch/"))
        return sorted(filter(_can_be_held, buildable), key=distance)

    def _source(self, path: str) -> CSource:
        return CSource(self._layout.text(path))


def _can_be_held(path: str) -> bool:
    """False for host tools, prose, and such files as MAINTAINERS and .mailmap."""
    name = posixpath.basename(path)
    is_prose = name.endswith((".rst", ".txt", ".md")) or name.isupper() or name.startswith(".")
    return is_kernel_code(path) and not is_prose


def _guard(source: CSource, line: int) -> Condition:
    return nested_c_conditions(source.branches[line].conditions())


def _first_line(source: CSource, pattern: str) -> int:
    return next((n for n, text in enumerate(source.lines) if re.match(pattern, text)), 0)


def _options_in(file: ChangedFile) -> set[str]:
    """The entries that hold a Kconfig file's changed lines, or those a Makefile's lines name."""
    lines = file.new_text.split("\n")
    if is_makefile(file.path):
        added = "\n".join(lines[number - 1].partition("#")[0] for number in file.added)
        return set(re.findall(r"-\$\(CONFIG_(\w+)\)", added))
    changed = {n for hunk in file.hunks for n in hunk.added or [hunk.added.start - 1]}
    found, entry = set(), ""
    for number, text in enumerate(lines, 1):
        if opening := _KCONFIG_ENTRY.fullmatch(text.rstrip()):
            entry = opening[1]
        elif re.match(r"[a-z]", text):  # a menu, an `if` or a `source`
            entry = ""
        if entry and number in changed and text.strip():
            found.add(entry)
    return found
