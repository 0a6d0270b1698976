"""`khtui doctor`"""

import argparse
import os
from collections.abc import Iterator
from contextlib import suppress

from khtui import api
from khtui.agent.changes.layer import overlay_mounter
from khtui.cli.common import COULD_NOT_RUN, PASSED, connect, respond
from khtui.cli.requirements import for_booting, for_building
from khtui.core.errors import KhtuiError
from khtui.core.load_settings import load_settings, settings_files
from khtui.core.location import Location, locate
from khtui.core.sandbox import program_environ, sandbox_problem
from khtui.engines.endpoint import resolve_endpoint
from khtui.kernel.outside import KERNEL_SIGN
from khtui.settings.schema import Settings
from khtui.verify.requirements import Requirement


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits 2 when something needed is missing or broken. No model is called."


def run(options: argparse.Namespace) -> int:
    found = list(_requirements())
    ready = all(each.ok or each.optional for each in found)
    groups = dict.fromkeys(each.group for each in found)
    lines = [row for g in groups for row in (g, *(_line(e) for e in found if e.group == g))]
    status = PASSED if ready else COULD_NOT_RUN
    return respond(options, {"ready": ready, "checks": found}, "\n".join(lines), status)


def _line(each: Requirement) -> str:
    state = "ok" if each.ok else "optional" if each.optional else "MISSING"
    state = "BROKEN" if each.group == "checkers" and not each.ok else state
    fix = f"\n{'':11}→ {each.fix}" if each.fix and not each.ok else ""
    return f"  {state:9}{each.name}: {each.detail}{fix}"


def _requirements() -> Iterator[Requirement]:
    location, settings = None, Settings()
    try:
        location = locate()
        yield _tree(location)
    except KhtuiError as error:
        yield Requirement("tree", "git checkout", False, str(error))
    try:
        settings = load_settings(location, os.environ)
        files = ", ".join(map(str, settings_files(location, os.environ)))
        yield Requirement("tree", "settings", True, files)
    except KhtuiError as error:
        yield Requirement("tree", "settings", False, str(error))
    toolchain = for_building(os.environ)
    yield from toolchain
    if location and _is_kernel(location) and toolchain[0].ok:
        yield from _checkers()
    yield from for_booting(os.environ)
    yield (sandbox := _sandbox(settings))
    if location:
        yield _overlay(location, sandbox.ok)
    try:
        endpoint = resolve_endpoint(settings.model, os.environ)
        yield Requirement("engine", endpoint.model, True, endpoint.host)
    except KhtuiError as error:
        yield Requirement("engine", "model", False, str(error), "export DEEPSEEK_API_KEY=...")


def _checkers() -> list[Requirement]:
    try:
        return connect().invoke(api.verify_checkers)
    except KhtuiError as error:
        return [Requirement("checkers", "known faults", False, f"not tried: {error}")]


def _is_kernel(location: Location) -> bool:
    return (location.root / KERNEL_SIGN).exists()


def _tree(location: Location) -> Requirement:
    kind = (
        "Linux"
        if _is_kernel(location)
        else "not a kernel tree, so it is verified as an outside module or a plain make project"
    )
    return Requirement("tree", "git checkout", True, f"{location.root} ({kind})")


def _sandbox(settings: Settings) -> Requirement:
    if not settings.sandbox:
        detail = "off by setting: commands and builds run unconfined"
        return Requirement("sandbox", "bubblewrap", False, detail, optional=True)
    problem = sandbox_problem(program_environ(os.environ)["PATH"])
    fix = (
        "sudo apt-get install bubblewrap; where user namespaces are restricted (Ubuntu 24.04, "
        "containers) allow them for bwrap, or set `sandbox = false`"
    )
    return Requirement("sandbox", "bubblewrap", not problem, problem or "starts", fix)


def _overlay(location: Location, has_sandbox: bool) -> Requirement:
    mounter: str | None = None
    with suppress(OSError):  # the cache cannot be written, which the checkers report
        mounter = overlay_mounter(location.cache_dir, os.environ) if has_sandbox else None
    detail = f"mounted by {mounter}" if mounter else "commands work in a copy of the tree instead"
    fix = "for quicker commands, use bubblewrap 0.11 and a cache folder on a local disk"
    return Requirement("sandbox", "overlay", bool(mounter), detail, fix, optional=True)
