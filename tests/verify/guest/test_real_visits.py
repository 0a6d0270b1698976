"""`khtui guest` and `khtui bisect` on the real tree. Only a module changes, so nothing relinks."""

import pytest

pytestmark = pytest.mark.kernel

DRIVER = "drivers/misc/dummy-irq.c"
POKE = "echo 1 > /sys/module/dummy_irq/parameters/poke"
SOURCE = """#include <linux/module.h>
static int poke(const char *text, const struct kernel_param *kp)
{
	return 0;
}
module_param_call(poke, poke, NULL, NULL, 0200);
MODULE_DESCRIPTION("A test");
MODULE_LICENSE("GPL");
"""
BUG = ("\treturn 0;", "\tWARN_ON(text[0] == '1');\n\treturn 0;")


def test_a_command_runs_in_the_changed_kernel_and_a_splat_fails_it(kernel):
    kernel.write(DRIVER, SOURCE.replace(*BUG))
    listed = "grep -c dummy /proc/modules"
    script = f"modprobe -r dummy-irq; {listed}; echo; modprobe dummy-irq && {listed}"
    done = kernel.khtui("guest", "--", f"{script} && modprobe kunit")
    assert (done.returncode, done.stdout) == (0, "0\n\n1\n"), done.stderr
    done = kernel.khtui("guest", "--", f"{POKE}; echo after")
    assert (done.returncode, done.stdout, "Call Trace" in done.stderr) == (1, "after\n", True)
    assert "fail" not in kernel.khtui("ledger").stdout


def test_bisect_passes_a_broken_commit_and_leaves_the_tree_alone(kernel, tmp_path):
    sources = [SOURCE, SOURCE, SOURCE + "broken\n", SOURCE + "\n", SOURCE.replace(*BUG)]
    for number, source in enumerate(sources):
        kernel.write(DRIVER, source)
        kernel.commit(f"Step {number}")
    kernel.append(DRIVER, "unsaved work\n")
    (tmp_path / "r.sh").write_text(POKE)
    test = ("--reproducer", str(tmp_path / "r.sh"), "--repeats", "1")
    before = kernel.git("for-each-ref"), kernel.git("diff", "HEAD", "--", DRIVER)
    status, found = kernel.khtui_json("bisect", "HEAD~4", "HEAD", *test)
    assert (status, found["first_bad"]) == (0, kernel.git("rev-parse", "HEAD").strip()), found
    assert "skip" in [each["state"] for each in found["tried"]]
    assert (kernel.git("for-each-ref"), kernel.git("diff", "HEAD", "--", DRIVER)) == before
    again = kernel.khtui("bisect", "HEAD~4", "HEAD", *test)
    assert (again.stdout.endswith('("Step 4")\n'), "L4 boot" in again.stderr) == (True, False)
