"""Booting the kernel that was built last, with its modules, tests and the person's programs."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from khtui.core.files import write_atomically
from khtui.core.phrases import from_phrased_json, to_phrased_json
from khtui.core.text import decode
from khtui.verify.change.execution import Counts
from khtui.verify.guest import qemu, saved
from khtui.verify.guest.console import Console
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.payload import Payload, init_source
from khtui.verify.guest.problems import problems_in
from khtui.verify.guest.qemu import Boot
from khtui.verify.guest.request import Booted, BootKernel, PrepareGuest, RecallBoot
from khtui.verify.guest.steps import GuestStep
from khtui.verify.host.bench import Bench
from khtui.verify.host.environment import fingerprint
from khtui.verify.host.object_tree import ObjectTree
from khtui.verify.host.places import verify_dir
from khtui.verify.run import gcov
from khtui.verify.run.kernel import module_files


class _KeptBoot(msgspec.Struct):
    console: str
    steps: list[GuestStep]
    accelerator: str
    stopped: str


def prepare_guest(bench: Bench, step: PrepareGuest) -> Payload:
    qemu.require_runner(bench.call, step.settings, step.machine)
    bench.used(step.machine.qemu)
    root = verify_dir(bench.call.project) / "guest" / "root"
    return Payload(bench.call, step.settings, step.machine, step.target, root)


def boot_kernel(bench: Bench, step: BootKernel) -> Booted:
    call, configuration, agenda = bench.call, step.configuration, step.agenda
    payload = prepare_guest(bench, PrepareGuest(step.settings, step.machine, configuration.target))
    with bench.objects(configuration) as objects:
        payload.add_modules(objects.path, module_files(objects))
        if step.selftests and agenda.usual:
            seconds, names = step.settings.timeout_seconds, list(step.selftests)
            tests = Selftests(bench.git, step.tree)
            payload.add_tests(tests.install(objects, step.machine, payload, names, seconds))
        steps = payload.finish(agenda, _modules_holding(objects, agenda.subjects))
        image = objects.path / step.machine.image
        guest = qemu.Guest(step.settings, step.machine, image, payload.root)
        boot = (saved.boot if agenda.in_lab else qemu.boot)(call, guest, steps, _log(bench, step))
        dumps = (boot.console.counters.get(number, {}) for number in boot.numbers_of("cover"))
        counts = bench.each(
            lambda dump: gcov.counts_in(bench, objects, step.tree, dump, step.counted), dumps
        )
    if file := _kept_file(bench, step):
        kept = _KeptBoot(boot.log.read_text(), steps, boot.accelerator, boot.stopped)
        write_atomically(file, to_phrased_json(kept))
    return _judged(bench, step, boot, counts)


def recall_boot(bench: Bench, step: RecallBoot) -> Booted | None:
    if not ((file := _kept_file(bench, step.boot)) and file.is_file()):
        return None
    kept = from_phrased_json(file.read_text(), _KeptBoot)
    boot = Boot(Console(), kept.steps, _log(bench, step.boot), kept.accelerator, kept.stopped)
    boot.log.write_text(boot.console.feed(kept.console))
    return _judged(bench, step.boot, boot, [])


def _kept_file(bench: Bench, step: BootKernel) -> Path | None:
    """Return where a boot of the base is kept, unless it reads files that may have changed."""
    settings = step.settings
    if step.side != "base" or not step.agenda.in_lab or settings.reproducer or settings.command:
        return None
    key = bench.key("boot", fingerprint(bench.call, guest=True), step.tree, step.configuration)
    key = bench.key(key, settings, step.selftests, step.agenda, step.label)
    key = bench.key(key, init_source(), saved.MACHINE, bench.call.quarantine)
    return verify_dir(bench.call.project) / "units" / key[:24]


def _log(bench: Bench, step: BootKernel) -> Path:
    assert bench.call.job
    log = bench.call.project.jobs.log_path(bench.call.job.state.id)
    words = ".".join(filter(None, [step.configuration.name, step.side, step.label]))
    return log.with_suffix(f".{re.sub(r'[^A-Za-z0-9.]+', '-', words)}.console")


def _judged(bench: Bench, step: BootKernel, boot: Boot, counts: Sequence[Counts]) -> Booted:
    def read_line(path: str, line: int) -> str:
        tree = bench.base if step.side == "base" else bench.tree  # as written, without wrappers
        text = decode(bench.git.read_at(tree, path) or b"")
        return "".join(text.split("\n")[line - 1 : line])

    return Booted(boot, problems_in(boot, read_line), counts)


def _modules_holding(objects: ObjectTree, wanted: Sequence[str]) -> Iterator[str]:
    for module in map(Path, module_files(objects) if wanted else ()):
        parts = (objects.path / module).with_suffix(".mod").read_text(errors="replace").split()
        if not set(parts).isdisjoint(wanted):
            yield module.stem
