"""Booting the kernel that was built last, with its modules, tests and the person's programs."""

from khtui.core.text import decode
from khtui.verify.guest import qemu
from khtui.verify.guest.kselftests import Selftests
from khtui.verify.guest.payload import Payload
from khtui.verify.guest.problems import problems_in
from khtui.verify.guest.request import Booted, BootKernel, PrepareGuest
from khtui.verify.host.bench import Bench
from khtui.verify.host.checkout import verify_dir
from khtui.verify.run.kernel import module_files


def prepare_guest(bench: Bench, step: PrepareGuest) -> Payload:
    qemu.require_runner(bench.call, step.settings, step.machine)
    bench.used(step.machine.qemu)
    root = verify_dir(bench.call.project) / "guest" / "root"
    return Payload(bench.call, step.settings, step.machine, step.target, root)


def boot_kernel(bench: Bench, step: BootKernel) -> Booted:
    call, configuration = bench.call, step.configuration
    payload = prepare_guest(bench, PrepareGuest(step.settings, step.machine, configuration.target))
    side = "change" if step.tree == bench.tree else "base"
    assert call.job
    log = call.project.jobs.log_path(call.job.state.id)
    log = log.with_suffix(f".{configuration.name.replace(' ', '-')}.{side}.console")
    with bench.objects(configuration) as objects:
        payload.add_modules(objects.path, module_files(objects))
        if step.selftests:
            seconds, names = step.settings.timeout_seconds, list(step.selftests)
            tests = Selftests(bench.git, step.tree)
            payload.add_tests(tests.install(objects, step.machine, payload, names, seconds))
        image = objects.path / step.machine.image
        boot = qemu.boot(
            call, step.settings, step.machine, image, payload.root, payload.finish(), log
        )

    def read_line(path: str, line: int) -> str:
        text = decode(bench.git.read_at(step.tree, path) or b"")
        return "".join(text.split("\n")[line - 1 : line])

    return Booted(boot, problems_in(boot, read_line))
