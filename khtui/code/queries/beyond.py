"""Questions from a module's own repository that only its kernel can answer."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Concatenate, ParamSpec

from msgspec.structs import replace

from khtui.code.results import Hit, Page, Place
from khtui.core.call import Call
from khtui.kernel.git import Git
from khtui.kernel.outside import KernelProjects, kernel_folders, module_folder, source_of

Asked = ParamSpec("Asked")


def kernel_source(call: Call) -> Path | None:
    """The first kernel's source, if this is a module's repository and there is one."""
    git = call.part(Git)
    if not git.answer("rev-parse", "-q", "--verify", "HEAD") or module_folder(git, "HEAD") is None:
        return None
    source = source_of(kernel_folders(call)[0])
    return source if (source / "include/linux").is_dir() else None


def where_it_is(call: Call, path: str) -> tuple[Call, str, Path | None]:
    """The call and the path for a file; with the kernel's source, if it lies there."""
    if (
        path.startswith("/")
        and (source := kernel_source(call))
        and Path(path).is_relative_to(source)
    ):
        return call.part(KernelProjects).entered(call, source), path[len(f"{source}/") :], source
    return call, path, None


def reaching_the_kernel(
    ask: Callable[Concatenate[Call, Asked], Page],
) -> Callable[Concatenate[Call, Asked], Page]:
    """Ask the kernel about a `path` that lies in it, and when the module has no answer."""

    @wraps(ask)
    def reaching(call: Call, /, *given: Asked.args, **named: Asked.kwargs) -> Page:
        bound = signature(ask).bind(call, *given, **named)
        there, path, source = where_it_is(call, bound.arguments.get("path", ""))
        if not source:
            own = ask(call, *given, **named)
            if own.total or own.partial or path or not (source := kernel_source(call)):
                return own
            there = call.part(KernelProjects).entered(call, source)
        bound.arguments.update(call=there, **{"path": path} if "path" in bound.arguments else {})
        found = ask(*bound.args, **bound.kwargs)
        return replace(found, results=[_in_full(source, hit) for hit in found.results])

    return reaching


def _in_full(source: Path, hit: Hit) -> Hit:
    def moved(places: list[Place]) -> list[Place]:
        return [replace(each, path=f"{source}/{each.path}") for each in places]

    if found := hit.interface:
        found = replace(found, types=moved(found.types), declarations=moved(found.declarations))
    return replace(hit, path=f"{source}/{hit.path}", targets=moved(hit.targets), interface=found)
