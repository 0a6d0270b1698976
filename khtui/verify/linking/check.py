"""What is new in linking the files that one configuration built."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial

from msgspec.structs import replace

from khtui.kernel.paths import is_kconfig, is_makefile
from khtui.verify.builds.compiler import Compiler, Unit
from khtui.verify.change.csource import WORD, without_comments
from khtui.verify.linking import modpost, tracepoints
from khtui.verify.linking.cycles import cycles
from khtui.verify.linking.directory import SymbolDirectory
from khtui.verify.linking.new_uses import NewUses, words
from khtui.verify.linking.partial import PartialLink
from khtui.verify.linking.risks import NewCall, Risks, is_optional, may_be_modules
from khtui.verify.linking.symbols import DIVISION, Symbols, as_written, never_defined
from khtui.verify.linking.undefined import Undefined
from khtui.verify.report import Finding

_SUBJECT = re.compile(r"(?:-> |uses symbol |')(\w+)|: (\w+): EXPORT|(MODULE_\w+)|struct (\w+)")


class LinkCheck:
    """Make it straight after compiling: building the base overwrites the objects."""

    def __init__(
        self, compiler: Compiler, directory: SymbolDirectory, units: Mapping[str, Unit]
    ) -> None:
        self._compiler = compiler
        self._verification = verification = compiler.verification
        self._layout = compiler.layout
        self._directory = directory
        self._units = {path: unit for path, unit in units.items() if unit.state == "built"}
        self._symbols = self._symbols_in(verification.tree)
        self._doubts = {
            path: {name for name in names if self._can_be_judged(path, name)}
            for path, names in self._symbols.doubts(self._units).items()
        }
        self._link = PartialLink(verification, self._layout, compiler.objects, self._symbols)
        self._linked = {path: unit for path, unit in self._units.items() if unit.object}
        self._partners = self._link.partners(self._linked)
        partners = self._builder(verification.tree)(self._partners)
        for path in (path for path, unit in partners.items() if unit.state == "failed"):
            verification.gap(f"{path} does not compile, so the change was not linked with it.")
        self._complaints, self._finished = self._link.complaints(self._linked, partners)
        changed = self._units.keys() & verification.files.keys()
        self._uses = {path: NewUses(verification.files[path]) for path in changed}

    def wants_base(self, path: str) -> bool:
        """Whether `findings` and `risks` need this file's old object to tell what is new."""
        return path in self._units and bool(self._doubts[path] or self._hidden_calls[path])

    def findings(self, before: Mapping[str, Unit]) -> list[Finding]:
        found = self._new_undefined(before)
        for path, unit in self._linked.items():
            if unit.module and (names := self._new_needs(path, before.get(path))):
                for name, problem in cycles(self._compiler, self._symbols, path, unit, names):
                    found.append(self._finding("link", path, name, problem))
        complaints = self._new_complaints()
        if not (self._finished or any(each.fails for each in complaints)):
            self._verification.gap(
                "modpost stops at an old error, so it did not check the change: "
                f"{self._complaints[-1] if self._complaints else ''}"
            )
        return found + complaints

    def risks(self, path: str, before: Unit | None) -> Risks:
        """What this configuration cannot show."""
        if path not in self._linked or self._verification.listing:
            return Risks()
        risks = Risks(rivals=self._link.rivals(path, self._linked[path]))
        for name in self._new_needs(path, before):
            for when in self._uses[path].made_when(as_written(name)):
                risks.calls.add(NewCall(when, self._symbols.provided_when(name)))
        return risks

    def _new_needs(self, path: str, before: Unit | None) -> set[str]:
        if not (uses := self._uses.get(path)):
            return set()
        named = {name for name in self._units[path].needs if as_written(name) in uses.added}
        return named | self._hidden_calls[path].difference(before.needs if before else ())

    @cached_property
    def _hidden_calls(self) -> dict[str, set[str]]:
        """Calls into optional modules that a new use of a macro or an inline may have brought."""
        return {path: set(self._find_hidden_calls(path)) for path in self._units}

    def _find_hidden_calls(self, path: str) -> Iterator[str]:
        uses = self._uses.get(path)
        if not (uses and uses.first) or self._verification.listing:
            return
        kconfig = self._layout.kconfig(self._symbols.kbuild.srcarch)
        own = [name for built in self._symbols.kbuild.builds(path)[:1] for name in built.options]
        for name in self._units[path].needs:
            if as_written(name) not in uses.present:
                when = self._symbols.provided_when(name)
                modular = any(kconfig.kind(option) == "tristate" for option in when.options())
                if modular and (
                    is_optional(when, own, kconfig) or may_be_modules(when.options(), own, kconfig)
                ):
                    yield name

    def _can_be_judged(self, path: str, name: str) -> bool:
        """Not so for one that a macro both defines and calls, as with _dev_err."""
        if self._symbols.known([name])[name] or name in self._directory.lost:
            return True
        if never_defined(name) or name.startswith(tracepoints.PREFIX):
            return True
        texts = [self._layout.text(path), self._verification.changed_text]
        return any(re.search(rf"\b{name}\b", text) for text in texts)

    def _new_undefined(self, before: Mapping[str, Unit]) -> list[Finding]:
        """A doubt that the base has too is excused if nothing bears on it, or it was as bad."""
        verification = self._verification
        old = {path: self._old_doubts(path, before) for path in self._doubts}
        doubts = [
            (path, name)
            for path, names in self._doubts.items()
            for name in sorted(names)
            if name not in old[path] or self._may_have_changed(path, name)
        ]
        now = Undefined(self._compiler, self._symbols, self._units)
        now.compile({home for _, name in doubts for home in self._symbols.homes(name)})
        problems = [(*doubt, problem) for doubt in doubts if (problem := now.problem(*doubt))]
        if any(name in old[path] for path, name, _ in problems):
            units = {verification.old_path(path): unit for path, unit in before.items()}
            base = Undefined(self._compiler, self._symbols_in(verification.base), units)
            problems = [
                (path, name, problem)
                for path, name, problem in problems
                if not (name in old[path] and base.is_proved(verification.old_path(path), name))
            ]
        return [self._finding("link", *each) for each in problems]

    def _may_have_changed(self, path: str, name: str) -> bool:
        changed = self._verification.changed_paths
        regrouped = any(is_makefile(path) or is_kconfig(path) for path in changed)
        homes = set(self._symbols.homes(name)) - {path}
        return name in self._directory.lost or any(regrouped or home in changed for home in homes)

    def _old_doubts(self, path: str, before: Mapping[str, Unit]) -> set[str]:
        if path not in before or not self._doubts[path]:
            return set()
        old = self._verification.old_path(path)
        return self._symbols_in(self._verification.base).doubts({old: before[path]})[old]

    def _new_complaints(self) -> list[Finding]:
        if self._verification.listing or not self._complaints:
            return list(map(self._placed, self._complaints))
        old, whole = self._old_complaints()
        # With a base that was not checked in full, only the change's own names are its fault.
        changed = words(self._verification.changed_text)
        return [
            replace(self._placed(each), fails=whole or as_written(_subject(each)) in changed)
            for each in self._complaints
            if each not in old
        ]

    def _old_complaints(self) -> tuple[list[str], bool]:
        """With whether all the files compiled, and modpost read them all."""
        verification = self._verification
        symbols, build = self._symbols_in(verification.base), self._builder(verification.base)
        paths = [self._counterpart(path, symbols) for path in self._linked]
        partners = sorted(set(map(verification.old_path, self._partners)) - set(paths))

        def link() -> tuple[list[str], bool]:
            base = PartialLink(verification, self._layout, self._compiler.objects, symbols)
            units = build(paths)
            whole = all(unit.state == "built" for unit in units.values())
            said, finished = base.complaints(units, build(partners))
            return said, whole and finished

        inputs = (verification.base, self._compiler.configuration, paths, partners)
        return verification.remembered(tuple[list[str], bool], link, "old link", *inputs)

    def _counterpart(self, path: str, base: Symbols) -> str:
        """The file in the base; for a new one, another of its module, which shares its faults."""
        members = map(self._verification.old_path, (path, *self._symbols.same_module(path)))
        return next((each for each in members if base.kbuild.builds(each)), path)

    def _placed(self, complaint: str) -> Finding:
        """In the file that it is most likely about."""
        name, named = _subject(complaint), set(WORD.findall(complaint))

        def fit(path: str) -> tuple[bool, bool, bool]:
            mentions = as_written(name) in words(self._layout.text(path))
            module = modpost.module_of(self._linked[path])
            return mentions, module in named, path in self._verification.files

        tool = "link" if complaint.startswith("multiple definition") else "modpost"
        return self._finding(tool, max(self._linked, key=fit), name, complaint)

    def _finding(self, tool: str, path: str, name: str, message: str) -> Finding:
        """At the line most likely to have brought the symbol in."""
        lines = without_comments(self._layout.text(path)).split("\n")
        file = self._verification.files.get(path)
        added = sorted(file.added) if file else []
        if DIVISION.match(name):
            sign, candidates = r"[\w)\]]\s*[/%]=?\s*[\w(]", added
        else:
            sign, candidates = re.escape(as_written(name)), [*added, *range(1, len(lines) + 1)]
        code = (n for n in candidates if "#include" not in lines[n - 1])
        line = next((n for n in code if re.search(sign, lines[n - 1])), added[0] if added else 0)
        return Finding("L3", tool, path, line, message, True, self._compiler.configuration.name)

    def _symbols_in(self, tree: str) -> Symbols:
        kbuild = self._layout.kbuild(self._compiler.configuration.target.srcarch, tree)
        return Symbols(self._directory, kbuild, tree, self._compiler.values(tree))

    def _builder(self, tree: str) -> Callable[[Collection[str]], Mapping[str, Unit]]:
        return partial(self._compiler.compile, tree)


def _subject(complaint: str) -> str:
    """The name that shows best where its cause is."""
    return next((word for found in _SUBJECT.findall(complaint) for word in found if word), "")
