"""Compiling changed macros that nothing uses yet, such as a register's number, by using them once.

The use is an expression after the end of a file that defines the macro, under that file's flags.
A macro that takes arguments, or is not an expression, stays uncompiled.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from khtui.verify.builds.builder import Builder
from khtui.verify.builds.compiler import Compiler
from khtui.verify.builds.configurations import object_tree_for
from khtui.verify.change.preprocessed import Preprocessed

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
    """By line. One that its own file uses needs that use compiled."""
    if not (source := builder.coverage.sources.get(path)):
        return {}
    macros = {n: source.macros[n] for n in builder.coverage.pending[path] if n in source.macros}
    text = "\n".join(source.lines)
    with_arguments = set(re.findall(r"#\s*define\s+(\w+)\(", text))
    used = {
        word
        for number, line in enumerate(source.lines if macros else ())
        if number not in source.macros
        for word in re.findall(r"\w+", line)
    }
    return {line: name for line, name in macros.items() if name not in with_arguments | used}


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
            uses = (f"static inline void khtui_use_{n}(void) {{ (void)({n}); }}\n" for n in names)
            status, output = run("-fsyntax-only", "".join(uses))
            if not status:
                coverage.strike((path, line) for line, name in lines.items() if name in names)
                verification.note(f"{path}: macros that nothing built uses were compiled alone.")
                return
            blamed = set(map(int, _BLAMED.findall(output)))
            rest = [name for number, name in enumerate(names, 1) if number not in blamed]
            names = rest if rest != names else []
