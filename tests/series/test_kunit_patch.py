"""A trial, exported as a patch for the kernel."""

import pytest

from khtui.ledger.store import Ledger
from khtui.settings.guest import GuestSettings
from tests.support import heron

PLAIN = f"\ufeff// in: {heron.PATH}\r\n#include <kunit/test.h>\r\n\r\nstatic int trial_set;\r\n"
KCONFIG = 'menu "Misc"\n\nconfig HERON\n\t{} "Heron"\n\thelp\n\t  A bird.\n\n# Others\nendmenu\n'


@pytest.fixture
def export(make_repo, call_in):
    def exported(trial, kind="tristate", built="$(CONFIG_HERON)", **more):
        repo = make_repo(
            {
                "Kbuild": "obj-y += drivers/\n",
                "drivers/Makefile": "obj-$(CONFIG_A) += misc/\nobj-$(CONFIG_B) += misc/\n",
                "drivers/misc/Makefile": f"obj-{built} += heron.o\n",
                "drivers/misc/Kconfig": KCONFIG.format(kind),
                "drivers/Kconfig": "config A\n\ttristate\nconfig B\n\ttristate\n",
                heron.PATH: heron.DRIVER,
                **more,
            }
        )
        tree, guest = repo.git("rev-parse", "HEAD^{tree}").strip(), GuestSettings(trial=trial)
        call_in(repo).part(Ledger).append("attempt", "t", base=tree, tree=tree, guest=guest)
        done = repo.khtui("ledger", "trial", "1", "--kunit")
        assert done.stdout, done.stderr
        (mail := repo.root / ".git/test.patch").write_text(done.stdout)
        repo.git("am", str(mail))
        return repo, done

    return exported


def test_a_plain_trial_becomes_a_patch_that_git_applies(export):
    repo, done = export(PLAIN)
    assert (done.returncode, done.stderr) == (0, "")
    test = (repo.root / "drivers/misc/heron_kunit.c").read_bytes()
    assert test.startswith(b"// SPDX-License-Identifier: GPL-2.0\n")
    assert test.endswith(b"*/\n\n#include <kunit/test.h>\n\nstatic int trial_set;\n")
    included = '\n#ifdef CONFIG_HERON_KUNIT_TEST\n#include "heron_kunit.c"\n#endif\n'
    assert (repo.root / heron.PATH).read_text() == heron.DRIVER + included
    kconfig = (repo.root / "drivers/misc/Kconfig").read_text()
    assert "A bird.\n\nconfig HERON_KUNIT_TEST\n\tbool " in kconfig
    assert "HERON && KUNIT\n\tdepends on KUNIT=y || HERON=m\n\tdefault KUNIT_ALL_TESTS" in kconfig
    assert kconfig.endswith("say N.\n\n# Others\nendmenu\n")


@pytest.mark.parametrize(
    ("built", "needs"), [("$(CONFIG_HERON)", "HERON && KUNIT=y"), ("y", "KUNIT=y")]
)
def test_built_in_code_needs_kunit_built_in_and_names_are_not_reused(export, built, needs):
    taken = {"drivers/misc/heron_kunit.c": "int a;\n", "lib/Kconfig": "config HERON_KUNIT_TEST\n"}
    repo, _ = export(PLAIN, "bool", built, **taken)
    added = repo.git("show")
    assert f"+\tdepends on {needs}\n+\tdefault" in added
    assert '+#ifdef CONFIG_HERON_2_KUNIT_TEST\n+#include "heron_2_kunit.c"' in added


def test_each_helper_that_the_kernel_lacks_is_named_with_its_lines(export):
    repo, done = export(heron.GAIN_TRIAL)
    assert done.returncode == 2
    lines = (repo.root / "drivers/misc/heron_kunit.c").read_text().split("\n")
    at = next(n for n, line in enumerate(lines, 1) if "trial_platform(" in line)
    for text in (done.stderr, done.stdout):
        assert f"heron_kunit.c:{at}: replace trial_platform with kunit_platform_device_a" in text
        assert "heron_kunit.c:4: replace <khtui/trial.h>" in text
        assert "trial_suite with" not in text
