"""Having Kbuild make any goal, and seeing which changed files it opened on the way."""

import re
import shutil
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from khtui.core.process import Finished
from khtui.verify.change.coverage import MARK
from khtui.verify.findings import is_error, parse_diagnostics, reading_of
from khtui.verify.host.bench import Bench
from khtui.verify.host.object_tree import without_werror
from khtui.verify.host.opening import noting_opened
from khtui.verify.host.programs import Missing, Trouble, last_words
from khtui.verify.report import Finding
from khtui.verify.steps import Made, MakeGoals, Reading, Seen

_SMATCH = re.compile(r"^(\S+):(\d+) (\w+\(\) (error|warn): .*)", re.M)


def make_goals(bench: Bench, step: MakeGoals) -> Made:
    has_rust = step.configuration.has_rust
    bench.used(step.configuration.target.compiler, "make")
    with bench.objects(step.configuration) as objects, bench.checkout.showing(step.tree) as source:
        if step.afresh is not None:
            shutil.rmtree(objects.path / step.afresh, ignore_errors=True)
            objects.path.mkdir(exist_ok=True)
        values = objects.values(step.tree, step.configuration)
        if has_rust and "RUST" not in values:
            _require_rust(objects.make(step.tree, ["rustavailable"], 1))
            raise Missing("{0} does not allow CONFIG_RUST.", step.configuration.name)
        lenient = without_werror(values)
        with noting_opened(source, step.watched) as opened:
            done = objects.make(step.tree, step.goals, unlogged=lenient)
        output = done.output.replace(f"{source}/", "").replace(f"{objects.path}/", "")
    if step.cell.tool == "smatch":
        bench.used("smatch")
        return Made(_of_smatch(done.status, output), opened)
    bench.with_rust().used(*["rustc", "clippy-driver", "bindgen"] * has_rust)
    if done.status and "apt-get" in (cause := last_words(output)):
        raise Trouble(cause)
    reading = reading_of(done.status, output, step.cell.tool)
    reading.seen = Seen(set(map(int, MARK.findall(output))))
    return Made(reading, opened)


def commands_of_goals(bench: Bench, step: MakeGoals, trees: Sequence[str]) -> Iterator[str]:
    with bench.objects(step.configuration) as objects:
        lenient = without_werror(objects.values(step.tree, step.configuration))
        # The least of goals that brings auto.conf up to date, which a dry run cannot.
        objects.make(step.tree, ["scripts_basic"], 1, ["-s"])
        for tree in trees:
            yield objects.commands(tree, [*lenient, *step.goals])


def _of_smatch(status: int, output: str) -> Reading:
    found = [
        Finding("L2", "smatch", path, int(line), message, kind == "error")
        for path, line, message, kind in _SMATCH.findall(output)
    ]
    # What its parser cannot read, it does not analyse.
    unread = [each for each in parse_diagnostics(output, [], "smatch") if is_error(each)]
    unread = [replace(each, level="L2", fails=False) for each in unread if each.path]
    return Reading(not (status or unread) and "  CHECK " in output, [*found, *unread[:1]])


def _require_rust(asked: Finished) -> None:
    if asked.status:
        said = " ".join(re.findall(r"(?m)^\*\*\* +(\S.*)", asked.output)).partition(" Please see")[
            0
        ]
        raise Missing("`make rustavailable` says: {0}", said[:300] or last_words(asked.output))
