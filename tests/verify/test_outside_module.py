"""A module in a repository of its own, against the real tree."""

import subprocess

import pytest

from tests.support.driver import failures

pytestmark = [pytest.mark.kernel, pytest.mark.whole_patch]

MAKEFILE = "obj-m := heron.o\n\nall:\n\t$(MAKE) -C $(KDIR) M=$(CURDIR) modules\n"
SOURCE = """\
// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <linux/slab.h>

static int heron_gain(int channel)
{
	static const int gains[] = { 1, 2 };

	return channel > 2 ? -EINVAL : gains[channel];
}

static int channel;
module_param(channel, int, 0444);

static int __init heron_init(void)
{
	kfree(NULL);
	return heron_gain(channel) < 0 ? -EINVAL : 0;
}
module_init(heron_init);

MODULE_DESCRIPTION("Heron");
MODULE_LICENSE("GPL");
"""
TRIAL = """// in: src/heron.c
#include <khtui/trial.h>

static void bounds(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, heron_gain(1), 2);
	KUNIT_EXPECT_EQ(test, heron_gain(2), -EINVAL);
}

static struct kunit_case cases[] = { KUNIT_CASE(bounds), {} };
static struct kunit_suite suite = { .name = "heron", .test_cases = cases };
kunit_test_suite(suite);
"""


def built(kernel_root, name, *options):
    """A small kernel with modules, in an `O=` folder that lasts from test to test."""
    folder = kernel_root.parent / "cache" / f"{kernel_root.name}-{name}"
    if not (folder / "Module.symvers").exists():
        folder.mkdir(parents=True, exist_ok=True)
        wishes = ("64BIT", "EXPERT", "MODULES", *options)
        (folder / "wishes").write_text("".join(f"CONFIG_{each}=y\n" for each in wishes))
        make = ["make", "-sj2", f"O={folder}", f"LOCALVERSION=-{name}"]
        for goals in (
            [f"KCONFIG_ALLCONFIG={folder}/wishes", "allnoconfig"],
            ["vmlinux", "modules"],
        ):
            subprocess.run([*make, *goals], cwd=kernel_root, check=True)
    return str(folder)


@pytest.fixture
def module(kernel, make_repo, monkeypatch):
    monkeypatch.setenv("KDIR", built(kernel.root, "small"))
    return make_repo({"src/Makefile": MAKEFILE, "src/heron.c": SOURCE})


def test_each_check_runs_with_m(module):
    module.replace("src/heron.c", "> 2", ">= 2")
    status, report = module.khtui_json("verify")
    tools = {check["tool"] for check in report["checks"]}
    assert (status, report["changed_lines"], tools) == (0, 1, {"checkpatch", "sparse", "kbuild"})
    module.replace("src/heron.c", "\tkfree(NULL);", "\tint idle;\n\tif(channel) kfree(0);")
    _, report = module.khtui_json("verify")
    assert "src/heron.c:17: warning: unused" in failures(report, "kbuild")
    assert "src/heron.c:18: warning: Using plain integer" in failures(report, "sparse")
    assert "src/heron.c:18: ERROR" in failures(report, "checkpatch")
    module.git("checkout", ".")
    module.replace("src/heron.c", "\tkfree(NULL);", "#ifdef CONFIG_NET\n\tnonsense();\n#endif")
    assert module.khtui_json("verify")[1]["verdict"] == "incomplete"
    assert module.git("status", "-s", "--ignored") == " M src/heron.c\n"
    module.sh("git checkout .; cp src/Makefile src/Kbuild; git add .; git commit -qm Kbuild")
    module.append("src/Makefile", "nonsense\n")
    assert "reads src/Makefile" in module.khtui_json("verify")[1]["gaps"][0]


def test_it_says_on_which_kernels_it_builds(module, kernel, tmp_path):
    kernels = [built(kernel.root, "small"), built(kernel.root, "talking", "PRINTK")]
    module.replace("src/heron.c", "\tkfree(NULL);", "\tchannel += __printk_ratelimit(__func__);")
    _, report = module.khtui_json("verify", KDIR=str(tmp_path))
    assert (report["verdict"], "is no built kernel" in report["gaps"][0]) == ("incomplete", True)
    _, report = module.khtui_json("verify", "--levels=L3", *(f"--kdir={k}" for k in kernels))
    builds, fails = (each for each in report["notes"] if " on: " in each)
    assert (report["verdict"], builds[-8:], fails[-6:]) == ("fail", "-talking", "-small"), report


def test_a_trial_proves_its_fix(module, tmp_path):
    module.replace("src/heron.c", "> 2", ">= 2")
    (tmp_path / "t.c").write_text(TRIAL)
    _, report = module.khtui_json("verify", f"--trial={tmp_path}/t.c")
    assert report["evidence"] == "proved", report
    assert report["executed"] == [{"path": "src/heron.c", "line": 9}]


def test_code_queries_reach_into_the_kernel(module, kernel):
    assert "src/heron.c:5" in module.khtui("code", "def", "heron_gain").stdout
    assert f"{kernel.root}/mm/slub.c:" in module.khtui("code", "def", "kfree").stdout
    assert module.khtui("code", "callers", "kfree").stdout.count("\n") == 2
