"""Two modules that need each other, which depmod refuses and the kernel cannot load."""

from collections.abc import Iterator

from khtui.verify.builds.compiler import Compiler, Unit
from khtui.verify.change.csource import WORD
from khtui.verify.linking.definitions import definitions_in
from khtui.verify.linking.symbols import Symbols


def cycles(
    compiler: Compiler, symbols: Symbols, path: str, unit: Unit, new_needs: set[str]
) -> Iterator[tuple[str, str]]:
    """Each newly needed name whose module needs this file's in turn, with a message."""
    own, layout = symbols.same_module(path), compiler.layout
    homes = {
        export.path: name
        for name, export in sorted(symbols.exports(new_needs).items())
        if export.path not in own and symbols.is_modular(export.path)
    }
    if not homes:
        return
    exported = {
        name
        for member in own
        if "EXPORT_" in (text := layout.text(member))
        for name, definition in definitions_in(member, text)
        if definition.exported
    }
    for home, name in homes.items() if exported else ():
        members = symbols.same_module(home)
        suspects = [each for each in members if exported & set(WORD.findall(layout.text(each)))]
        for other in compiler.compile(symbols.tree, suspects).values():
            if other.module and (needed := exported.intersection(other.needs)):
                message = (
                    f"dependency cycle: {unit.module} needs {name} from {other.module}, "
                    f"which needs {min(needed)} from {unit.module}"
                )
                yield name, message
                break
