"""L4 on the real tree: one small kernel is built, and each test changes a little of it."""

from pathlib import Path

import pytest

from khtui.demo.server import calling, in_order
from tests.support.agent import DONE

pytestmark = pytest.mark.kernel

POWER = "lib/math/int_pow.c"
DRIVER = "drivers/misc/dummy-irq.c"
IN_INIT = "\tsystem_state = SYSTEM_FREEING_INITMEM;\n"


def verify(kernel, *flags):
    status, report = kernel.khtui_json("verify", "--levels", "L4", *flags)
    assert status == {"pass": 0, "fail": 1, "incomplete": 2}[report["verdict"]]
    return report


def only_finding(report):
    assert len(report["findings"]) == 1, report
    return report["findings"][0]


def checks(report):
    return {check["tool"]: check for check in report["checks"]}


def test_a_clean_change_passes_with_every_kind_of_step(kernel, tmp_path):
    kernel.replace(POWER, "exp >>= 1;", "exp /= 2;")
    (tmp_path / "r.c").write_text('#include <stdio.h>\nint main(void) { puts("BUG: not one"); }')
    steps = ("--command", "uname -s", "--reproducer", str(tmp_path / "r.c"))
    report = verify(kernel, *steps, "--kselftests", "size")
    assert report["verdict"] == "pass", report
    assert "math-int_pow" in checks(report)["kunit"]["detail"]
    assert checks(report)["kselftest"]["detail"] == "1 passed"
    [log] = [note.rpartition(" ")[2] for note in report["notes"] if "console log (" in note]
    assert "khtui| Linux" in Path(log).read_text()
    assert "khtui| BUG: not one" in Path(log).read_text()


SUITE = """
#include <kunit/test.h>
static void cubes(struct kunit *test) { KUNIT_EXPECT_EQ(test, int_pow(2, 3), (u64)8); }
static struct kunit_case cases[] = { KUNIT_CASE(cubes), {} };
static struct kunit_suite suite = { .name = "cubing", .test_cases = cases };
kunit_test_suite(suite);
"""


@pytest.mark.every_kernel
def test_a_suite_fails_a_wrong_change_and_proves_its_fix(kernel):
    kernel.append(POWER, SUITE)
    kernel.commit("A suite")
    kernel.replace(POWER, "base *= base;", "base -= base;")
    assert "cubing.cubes failed" in str(verify(kernel)["findings"])
    kernel.commit("A bug")
    kernel.replace(POWER, "base -= base;", "base *= base;")
    tried = verify(kernel, "--kunit", "cubing.cubes")["reproduction"]
    assert (tried["before"]["state"], tried["after"]["state"]) == ("fail", "pass")


def test_a_suite_whose_set_up_fails_is_a_failure(kernel):
    refuse = (
        "static int refuse(struct kunit_suite *suite) { return -ENODEV; }\nstatic struct kunit_c"
    )
    suite = SUITE.replace("static struct kunit_c", refuse)
    kernel.append(POWER, suite.replace(".name", ".suite_init = refuse, .name"))
    assert "cubing failed" in only_finding(verify(kernel))["message"]


def test_with_nothing_changed_a_reproducer_still_runs(kernel, tmp_path):
    (tmp_path / "r.sh").write_text("exit 3\n")
    assert (
        "status 3"
        in only_finding(verify(kernel, "--reproducer", str(tmp_path / "r.sh")))["message"]
    )
    assert verify(kernel)["verdict"] == "incomplete"


@pytest.mark.parametrize(
    ("command", "status", "closing"), [("false", 1, "stands until"), ("true", 0, "No test shows")]
)
def test_what_the_model_saw_in_the_guest_decides_its_run(kernel, server, command, status, closing):
    edit = calling("edit_file", path=POWER, old="exp >>= 1;", new="exp /= 2;")
    server.script = in_order(edit, calling("verify", command=command), DONE)
    done = kernel.khtui("--task", "Divide instead", **server.environ)
    last = done.stdout.partition("\nevidence: ")[0].splitlines()[-1]
    assert (done.returncode, closing in last) == (status, True), done.stdout


def test_a_wrong_result_fails_its_kunit_suite(kernel):
    kernel.replace(POWER, "base *= base;", "base += base;")
    report = verify(kernel)
    assert report["verdict"] == "fail"
    assert {finding["tool"] for finding in report["findings"]} == {"kunit"}
    assert "math-int_pow.int_pow_test" in report["findings"][0]["message"]


def test_an_old_warning_does_not_fail_but_a_new_one_and_a_failed_command_do(kernel):
    kernel.replace("init/main.c", IN_INIT, '\tWARN(1, "first\\n");\n' + IN_INIT)
    kernel.commit("An old warning")
    kernel.replace(
        "init/main.c", '\tWARN(1, "first', '\tWARN_ON(!oops_in_progress);\n\tWARN(1, "first'
    )
    findings = verify(kernel, "--command", "echo no luck; exit 3")["findings"]
    finding, command = sorted(findings, key=lambda each: each["tool"])
    assert "failed with status 3: no luck (as on the base)" in command["message"]
    assert "WARN_ON(!oops_in_progress)" in finding["message"]
    assert "oops_in_progress" in kernel.read(finding["path"]).split("\n")[finding["line"] - 1]


def test_a_hang_fails_and_names_the_function(kernel):
    kernel.append(
        POWER,
        "#include <linux/delay.h>\n#include <linux/init.h>\n"
        "static int __init never_returns(void)\n{\n\twhile (int_pow(1, 1))\n\t\tmsleep(9);\n"
        "\treturn 0;\n}\nlate_initcall(never_returns);\n",
    )
    finding = only_finding(verify(kernel, "--guest-timeout", "8"))
    assert "hung while booting, in never_returns" in finding["message"]


def test_a_changed_driver_is_built_as_a_module_and_its_crash_is_found(kernel):
    kernel.replace(
        DRIVER, "\tif (irq < 0) {", "\tif (irq < 0)\n\t\t*(int *)(long)-irq = 1;\n\tif (irq < 0) {"
    )
    findings = verify(kernel)["findings"]
    assert any("NULL pointer dereference" in each["message"] for each in findings), findings
    assert {(each["tool"], each["path"]) for each in findings} == {("module", DRIVER)}


def test_a_change_that_no_guest_kernel_holds_is_not_a_pass(kernel):
    kernel.append(POWER, "#ifdef CONFIG_S390\nint only_elsewhere;\n#endif\n")
    report = verify(kernel)
    assert report["verdict"] == "incomplete"
    assert POWER in "".join(report["gaps"])
    assert checks(report)["boot"]["state"] == "pass"
