"""Compiling changed device trees (L3), which needs no cross compiler."""

import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from khtui.core.process import Finished
from khtui.kernel.arch import Target, host_arch
from khtui.kernel.paths import is_device_tree
from khtui.verify.change.survey import Survey
from khtui.verify.checkers.checker import Checker, file_by_file
from khtui.verify.findings import is_error, parse_diagnostics
from khtui.verify.host.bench import Bench
from khtui.verify.host.places import verify_dir, written_by_builds
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.marks import marks_seen
from khtui.verify.report import Finding
from khtui.verify.steps import Cell, Configuration, Examine, Reading

BINDINGS = "include/dt-bindings/"
_PREFIXES = "scripts/dtc/include-prefixes"
# As scripts/Makefile.dtbs does it under W=1.
_PREPROCESS = f"cc -E -nostdinc -I {_PREFIXES} -undef -D__DTS__ -x assembler-with-cpp"
_AS_UNDER_W1 = ("-Wno-unique_unit_address", "-Wunique_unit_address_if_enabled")
_COMPILE = (
    'cd "$1" && dtc=$2 source=$3 blob=$4 && shift 4 && '
    f'{_PREPROCESS} -o /tmp/$$.dts "$source" && '
    f'"$dtc" -O dtb -o "$blob" -b 0 -i "$(dirname "$source")" -i {_PREFIXES} "$@" /tmp/$$.dts; '
    "status=$?; rm -f /tmp/$$.dts; exit $status"
)


def boards_with(survey: Survey, path: str) -> list[str]:
    """Return the .dts and .dtso files that are, or include, this file."""
    found, fresh = {path}, {path, survey.old_path(path)}
    while fresh:
        names = "|".join(re.escape(posixpath.basename(each)) for each in fresh)
        options, pattern = ["-l", "-g*.dts", "-g*.dts[io]"], rf'include.*["</]({names})[">]'
        fresh = set(survey.search(options, pattern, ["arch", "drivers"])) - found
        found |= fresh
    return sorted(each for each in found if each.endswith((".dts", ".dtso")) and survey.text(each))


def affected_boards(survey: Survey) -> list[str]:
    changed = (path for path in survey.files if is_device_tree(path) or path.startswith(BINDINGS))
    found = {board for path in changed for board in boards_with(survey, path)}
    return sorted(found.union(_newly_listed(survey)))


def _newly_listed(survey: Survey) -> Iterator[str]:
    for file in (each for each in survey.present("/Makefile") if "/boot/dts/" in each.path):
        old, folder = set(file.old_text.split()), posixpath.dirname(file.path)
        names = (name for name in file.new_text.split() if name not in old)
        for stem, _, ending in (name.rpartition(".") for name in names):
            source = posixpath.normpath(f"{folder}/{stem}.{ending.replace('dtb', 'dts')}")
            if ending in ("dtb", "dtbo") and survey.text(source):
                yield source


def programs(bench: Bench) -> Path:
    """The folder of the base's dtc and fdtoverlay, which are built once for each form of them."""
    source = bench.git.line("rev-parse", f"{bench.base}:scripts/dtc")
    home = written_by_builds(bench.call, verify_dir(bench.call.project))
    folder = home / "dtc" / bench.key(source)[:16]
    if not folder.exists():
        configuration = Configuration("allnoconfig", Target(host_arch()), "dtc", "allnoconfig")
        with bench.objects(configuration) as objects:
            objects.values(bench.base, configuration)
            done = objects.make(bench.base, ["scripts_dtc"], unlogged=["CONFIG_DTC=y"])
            if done.status:
                raise Trouble("dtc could not be built: {0}", last_words(done.output))
            if not folder.exists():
                draft = shutil.copytree(
                    objects.path / "scripts/dtc", folder.with_suffix(".new"), dirs_exist_ok=True
                )
                draft.rename(folder)
    return folder


def compile_blob(
    bench: Bench, source: Path, file: Path, blob: Path | None, flags: Sequence[str]
) -> Finished:
    """Compile a device tree. The caller holds the checkout, and has asked for `programs` before."""
    dtc = programs(bench) / "dtc"
    command = ["sh", "-c", _COMPILE, "sh", source, dtc, file, blob or "/dev/null", *flags]
    return bench.run(command, blob.parent if blob else source, [source, dtc], writes=bool(blob))


def identify_dtc(bench: Bench) -> None:
    bench.used_from_tree("dtc", "scripts/dtc")
    programs(bench)  # now, as building it moves the checkout to the base


def _compile(bench: Bench, step: Examine, path: str) -> Reading:
    with bench.checkout.showing(step.tree) as source:
        done = compile_blob(bench, source, Path(path), None, _AS_UNDER_W1)
        reading = Reading(not done.status)
        for each in parse_diagnostics(done.output, [], "dtc"):
            if each.path:  # the rest only says that it gives up
                file = str((source / each.path).resolve()).removeprefix(f"{source.resolve()}/")
                message = re.sub("^Error", "error", each.message)
                reading.findings.append(replace(each, path=file, message=message))
        # A binding's macro may have device trees as its only users.
        if step.probes and any(each.startswith(BINDINGS) for each in step.probes.paths):
            command = _PREPROCESS.replace("-I", "-I include -I").split()
            reading.seen = marks_seen(bench, step.probes, source, command, path, source)
    bench.call.log(done.output)
    if done.status and not any(map(is_error, reading.findings)):
        reading.findings.append(Finding("L3", "dtc", path, 0, f"error: {last_words(done.output)}"))
    return reading


DTC = Checker(
    Cell("L3", "dtc"),
    affected_boards,
    file_by_file(_compile),
    identify_dtc,
    {"drivers/of/khtui_fault.dts": "/dts-v1/;\n/ {\n\tnode@1 {\n\t};\n};\n"},
    proves_lines=True,
)
