"""Building a tool or a collection of selftests with its own Makefile.

Many build in place, so this is done in a lasting copy of tools/, beside links to the other folders.
"""

import os
import posixpath
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from khtui.core.sandbox import Sandbox, program_environ
from khtui.kernel.arch import Target, host_arch
from khtui.kernel.paths import is_under
from khtui.verify.change.coverage import MARK
from khtui.verify.checkers import noted_compiles
from khtui.verify.findings import reading_of
from khtui.verify.guest.kselftests import FOLDER as SELFTESTS
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import Checkout
from khtui.verify.host.opening import noting_opened
from khtui.verify.host.programs import Trouble, installed, last_words, require_sound
from khtui.verify.steps import Configuration, Made, MakeProject, Reading, Seen

_COMPILERS = ("cc", "gcc", "clang")
_USERS_OF_A_HEADER = 12
_FOR_THE_HOST = ("env", "-u", "ARCH", "-u", "CROSS_COMPILE")


def make_project(bench: Bench, step: MakeProject) -> Made:
    bench.used("cc", "make")
    call, is_a_selftest = bench.call, is_under(step.folder, SELFTESTS)
    arguments, readable = _invocation(bench, step)
    arguments += ["-Otarget", f"-j{call.project.jobs.cpus}", *["-n"] * step.is_dry]
    with (
        bench.checkout.showing(step.tree),
        Checkout(call, "tools").showing(_tools_of(bench, step.tree)) as copy,
        tempfile.TemporaryDirectory(dir=copy.parent) as name,
    ):
        # Few of these rules know of the Makefile, and a selftest's of no header.
        tracked = (".c", ".S") if is_a_selftest else (".c", ".S", ".h")
        if not all(path.endswith(tracked) and (copy / path).exists() for path in step.watched):
            _remove_outputs(bench, step, copy)
        scripts = [Path(name, each) for each in _COMPILERS if installed(call, each)]
        for script in scripts:
            noted_compiles.stand_in(script, installed(call, script.name) or "")
        path = f"PATH={name}:{program_environ(call.environ)['PATH']}"
        call.log(f"$ make -C {step.folder}\n")
        with noting_opened(copy, step.watched) as opened:
            done = call.run(
                [*_FOR_THE_HOST, path, *arguments],
                cwd=copy,
                sandbox=Sandbox(readable, [copy, Path(name)]),
                cpus=call.project.jobs.cpus,
                timeout=call.settings.verify.budget_seconds,
                on_output=lambda text: call.log(text.replace(f"{copy}/", "")),
            )
        require_sound("make", done)
        if step.is_dry:
            return Made(Reading(True, [], Seen({*map(int, MARK.findall(done.output))})), set())
        reading = reading_of(done.status, done.output.replace(f"{copy}/", ""), "make")
        reading.findings = [
            replace(each, path=_from_the_top(copy, step.folder, each.path))
            for each in reading.findings
        ]
        noted = [each for script in scripts for each in noted_compiles.commands_of(script)]
        own = [each for each in noted if each[0].removeprefix(f"{copy}/") in step.watched]
        if any(path.endswith(".h") for path in opened):
            own += _likely_users(copy, noted, opened)
        reading.seen = noted_compiles.seen_by(bench, step.probes, copy, own, readable)
    compiled = {file.removeprefix(f"{copy}/") for file, _ in own}
    # `install` opens sources too.
    return Made(reading, {path for path in opened if not path.endswith(".c") or path in compiled})


def commands_of_project(bench: Bench, step: MakeProject, trees: Sequence[str]) -> Iterator[str]:
    call, (arguments, readable) = bench.call, _invocation(bench, step)
    for tree in trees:
        with (
            bench.checkout.showing(step.tree),
            Checkout(call, "tools").showing(_tools_of(bench, tree)) as copy,
        ):
            _remove_outputs(bench, step, copy)
            done = call.run(
                [*_FOR_THE_HOST, *arguments, "-ni"],
                cwd=copy,
                sandbox=Sandbox(readable, [copy]),
                timeout=call.settings.verify.budget_seconds,
            )
        require_sound("make", done)
        yield done.output


def _invocation(bench: Bench, step: MakeProject) -> tuple[list[str], list[Path]]:
    """Return make's command, and the folders that it reads besides the copy."""
    arguments, readable = ["make", "-k", "-C", step.folder], [bench.checkout.path]
    if is_under(step.folder, SELFTESTS):
        readable.append(headers := _user_headers(bench, step.tree))
        arguments += [f"KHDR_INCLUDES=-isystem {headers}", "INSTALL_PATH=/tmp/installed", "all"]
        arguments += ["install"] * bool(installed(bench.call, "rsync"))
    return arguments, readable


def _remove_outputs(bench: Bench, step: MakeProject, copy: Path) -> None:
    sources = bench.git.blobs_at(step.tree, [step.folder], "-r")
    for folder, _, names in os.walk(copy / step.folder):
        for file in (Path(folder, name) for name in names):
            if str(file.relative_to(copy)) not in sources:
                file.unlink()


def _likely_users(
    copy: Path, noted: list[tuple[str, list[str]]], opened: set[str]
) -> list[tuple[str, list[str]]]:
    names = [posixpath.basename(path).encode() for path in opened if path.endswith(".h")]
    there = [
        each for each in noted if Path(each[0]).is_relative_to(copy) and Path(each[0]).is_file()
    ]
    there.sort(key=lambda each: not any(name in Path(each[0]).read_bytes() for name in names))
    return there[:_USERS_OF_A_HEADER]


def _from_the_top(copy: Path, folder: str, path: str) -> str:
    within = posixpath.normpath(f"{folder}/{path}")
    return within if path and (copy / within).is_file() else path or f"{folder}/Makefile"


def _tools_of(bench: Bench, tree: str) -> str:
    git, source = bench.git, bench.checkout.path
    others = (name for name in git.fields("ls-tree", "-z", "--name-only", tree) if name != "tools")
    return git.edit_tree(tree, {n: git.store(bytes(source / n), "120000") for n in others})


def _user_headers(bench: Bench, tree: str) -> Path:
    with bench.objects(Configuration("headers", Target(host_arch()), "for-tools")) as objects:
        if (done := objects.make(tree, ["headers"], unlogged=["-s"])).status:
            raise Trouble("`make headers` failed: {0}", last_words(done.output))
    return objects.path / "usr/include"
