"""Compiling changed macros that nothing uses yet, such as a register's number, by using them once.

The use is an expression after the end of a file that defines the macro, under that file's flags.
A macro that takes arguments, is not an expression, or draws a warning, stays uncompiled.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from khtui.code.impact import files_including, files_naming
from khtui.verify.builds.builder import Builder
from khtui.verify.builds.compiler import Compiler
from khtui.verify.builds.configurations import object_tree_for
from khtui.verify.change.coverage import is_c_or_assembly
from khtui.verify.change.csource import WORD, CSource
from khtui.verify.change.preprocessed import Preprocessed

_USE = "static __attribute__((__unused__)) void khtui_use_{0}(void) {{ (void)({0}); }}\n"
_BLAMED = re.compile(r"^<stdin>:(\d+):", re.M)


def through(builder: Builder, path: str, user: str) -> None:
    """Try the macros of `path` in each configuration that `user` has been built in."""
    verification = builder.verification
    for configuration in builder.configurations_of.get(user, []):
        if not _candidates(builder, path):
            return
        with verification.objects(object_tree_for(configuration), configuration.target) as objects:
            compiler = Compiler(verification, builder.layout, objects, configuration)
            values = compiler.configure(verification.tree).values
            unit = compiler.compile(verification.tree, [user]).get(user)
            if unit and unit.object:
                command, source = objects.compile_command(unit.object)
                _use(builder, path, [*command, "-include", source], objects.path, values)


def alone(builder: Builder, path: str) -> None:
    """For a header that needs no configuration, as a device tree binding's does not."""
    if _candidates(builder, path):
        source = builder.verification.checkout.path
        command = ["cc", "-nostdinc", f"-I{source}/include", "-include", f"{source}/{path}"]
        _use(builder, path, [*command, "-Werror=implicit-function-declaration"], source, {})


def _candidates(builder: Builder, path: str) -> dict[int, str]:
    """By line. One that some code uses needs that use compiled."""
    if not (source := builder.coverage.sources.get(path)):
        return {}
    macros = {n: source.macros[n] for n in builder.coverage.pending[path] if n in source.macros}
    text = "\n".join(source.lines)
    with_arguments = set(re.findall(r"#\s*define\s+(\w+)\(", text))
    macros = {line: name for line, name in macros.items() if name not in with_arguments}
    used = _used(builder, path, set(macros.values())) if macros else set()
    return {line: name for line, name in macros.items() if name not in used}


def _used(builder: Builder, path: str, names: set[str]) -> set[str]:
    """Those that code in the file or its includers names, even through other macros."""
    call = builder.verification.call
    includers = set() if path.endswith(".c") else set(files_including(call, path))
    unread = set(filter(is_c_or_assembly, includers)) - {path}
    in_code: set[str] = set()
    bodies: dict[str, set[str]] = {}
    leading: set[str] = set()
    fresh, files = names, {path}
    while fresh:
        leading |= fresh
        files |= unread.intersection(files_naming(call, fresh) if unread else ())
        for file in files:
            source = CSource(builder.layout.text(file))
            for number, line in enumerate(source.lines):
                macro = source.macros.get(number)
                (bodies.setdefault(macro, set()) if macro else in_code).update(WORD.findall(line))
        unread, files = unread - files, set()
        fresh = {macro for macro, body in bodies.items() if body & fresh} - leading
    used: set[str] = set()
    fresh = in_code & leading
    while fresh:
        used |= fresh
        fresh = (leading - used) & set().union(*(bodies.get(name, ()) for name in fresh))
    return used & names


def _use(
    builder: Builder, path: str, command: Sequence[str], cwd: Path, values: Mapping[str, str]
) -> None:
    verification, coverage = builder.verification, builder.coverage
    with verification.checkout.showing(verification.tree) as source:

        def run(option: str, text: str) -> tuple[int, str]:
            argv = [*command, *option.split(), "-xc", "-"]
            done = verification.run(argv, cwd, [source], text.encode())
            return done.status, done.output

        unit = Preprocessed(run("-E -dD -w", "")[1], source, values)
        lines = {
            line: name
            for line, name in _candidates(builder, path).items()
            if unit.keeps(path, coverage.sources[path], line)
        }
        names = sorted(set(lines.values()))
        while names:
            status, output = run("-fsyntax-only", "".join(map(_USE.format, names)))
            blamed = set(map(int, _BLAMED.findall(output)))
            if not (status or blamed):
                coverage.strike((path, line) for line, name in lines.items() if name in names)
                verification.note(f"{path}: macros that nothing built uses were compiled alone.")
                return
            rest = [name for number, name in enumerate(names, 1) if number not in blamed]
            names = rest if rest != names else []
