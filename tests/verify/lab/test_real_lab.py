"""Trials and sweeps on the real tree, with a driver of our own."""

import random

import pytest

from khtui.code.parsing.c_statements import statements
from tests.support import heron
from tests.support.heron import BOUNDS, CLOCK, CLOCK_LABEL, GAIN_TRIAL, PATH, SHIFT

pytestmark = pytest.mark.kernel


@pytest.fixture
def verify(kernel, tmp_path):
    def run(*flags, trial="", levels="L4"):
        if trial:
            (tmp_path / "trial.c").write_text(trial)
            flags = (*flags, "--trial", str(tmp_path / "trial.c"))
        status, report = kernel.khtui_json("verify", "--levels", levels, "--repeats", "1", *flags)
        assert status == {"pass": 0, "fail": 1, "incomplete": 2}[report["verdict"]]
        return report

    return run


def states(report):
    return report["reproduction"]["before"]["state"], report["reproduction"]["after"]["state"]


def line_of(kernel, text):
    return (kernel.root / PATH).read_text().partition(text)[0].count("\n") + 1


def test_a_trial_proves_the_fix_and_fails_a_wrong_one_that_builds(kernel, verify):
    heron.commit(kernel, SHIFT)
    kernel.replace(PATH, "\theron->irq = ret;", "\theron->irq = ret ?: -1;")
    kernel.replace(PATH, "disable:\n", 'disable:\n\tdev_err(&pdev->dev, "no interrupt\\n");\n')
    report = verify("--require", "proved", trial=GAIN_TRIAL, levels="L1,L2,L3")
    assert report["evidence"] == "proved", report
    assert report["not_executed"] == [{"path": PATH, "line": line_of(kernel, "no interrupt")}]
    [unneeded] = report["reproduction"]["unneeded"]
    assert unneeded.startswith(f"{PATH}:{line_of(kernel, 'ret ?: -1')}")
    said = {each["side"]: "\n".join(each["lines"]) for each in report["outputs"]}
    assert ("0x51" in said["base"], "not ok" in said["change"]) == (True, False)
    assert verify("--require", "ran", trial=GAIN_TRIAL)["verdict"] == "incomplete"

    kernel.replace(PATH, SHIFT[0], "(u32)gain << (2 * channel)")
    [finding] = verify(trial=GAIN_TRIAL)["findings"]
    assert (finding["tool"], finding["path"]) == ("trial", "trial.c")


def test_a_trial_cannot_cheat(kernel, verify):
    heron.commit(kernel, CLOCK, CLOCK_LABEL)
    kernel.replace(PATH, "\tint irq;", "\tint irq;\n\tlong spare;")
    only_here = verify(trial=heron.trial("\theron->spare = 1;"))
    assert (only_here["verdict"], states(only_here)) == ("pass", ("not_run", "pass"))
    measures = "\tKUNIT_EXPECT_GT(test, sizeof(*heron), 24);"
    elsewhere = verify(trial=heron.trial(measures))["reproduction"]
    assert elsewhere["doubt"] == "it executes none of the changed lines"
    broken = verify(trial=heron.trial("\tno_such_thing = 1;"))
    assert "The trial does not compile: trial.c:11" in broken["gaps"][0]


def test_a_check_that_only_avoids_the_crash_needs_a_look_until_good_input_runs(kernel, verify):
    heron.commit(kernel, BOUNDS)
    bad = "\tKUNIT_EXPECT_EQ(test, heron_set_gain(heron, 9, 1), -EINVAL);"
    tried = verify(trial=heron.trial(bad))["reproduction"]
    assert "UBSAN" in tried["before"]["symptom"]
    assert (tried["after"]["state"], tried["look"]) == ("pass", "")  # probe sets channel 0
    kernel.replace(PATH, "channel >= HERON_CHANNELS", "channel || gain")
    kernel.replace(PATH, "return heron_set_gain(heron, 0, 1);", "return 0;")
    assert "from ever running" in verify(trial=heron.trial(bad))["reproduction"]["look"]


HELPED = """// in: drivers/hwmon/lm75.c
#include <khtui/trial.h>
#include <linux/spi/spi.h>

static int lookups;

TRIAL_REPLACE(bool, i2c_check_functionality, struct i2c_adapter *adapter, u32 wanted)
{
	lookups++;
	return i2c_check_functionality(adapter, wanted);
}

static void on_i2c(struct kunit *test)
{
	struct trial_device *chip = trial_i2c(test, "national,lm75");

	trial_fail(devm_kzalloc, 1, NULL);
	KUNIT_EXPECT_EQ(test, trial_probe(chip), -ENOMEM);
	KUNIT_EXPECT_EQ(test, trial_probe(chip), 0);
	KUNIT_EXPECT_EQ(test, trial_calls(devm_kzalloc), 2);
	KUNIT_EXPECT_GT(test, lookups, 0);
	chip->value_bytes = 2;
	trial_set(chip, 3, 0x1234);
	KUNIT_EXPECT_EQ(test, i2c_smbus_read_word_swapped(chip->client, 3), 0x1234);
}

static void on_spi(struct kunit *test)
{
	struct trial_device *chip = trial_spi(test, "anything");

	KUNIT_EXPECT_EQ(test, trial_calls(devm_kzalloc), 0);
	spi_write(chip->spi, (u8[]){ 5, 0x77 }, 2);
	KUNIT_EXPECT_EQ(test, trial_get(chip, 5), 0x77);
	KUNIT_EXPECT_EQ(test, (int)spi_w8r8(chip->spi, 0x85), 0x77);
}

static struct kunit_case cases[] = { KUNIT_CASE(on_i2c), KUNIT_CASE(on_spi), {} };
static struct kunit_suite suite = { .name = "helpers", .test_cases = cases };
kunit_test_suite(suite);
"""


def test_the_helpers_work_on_a_driver_of_the_tree(verify):
    report = verify(trial=HELPED)
    assert report["verdict"] == "pass", report
    assert [c["detail"] for c in report["checks"] if c["tool"] == "trial"] == ["2 passed"]


def test_kmemleak_shows_a_leak_and_its_cure(kernel, verify):
    heron.commit(kernel)
    copy = "\tpdev->dev.platform_data = kmemdup(heron, 8, GFP_KERNEL);\n"
    forget = "\tpdev->dev.platform_data = NULL;\n"
    kernel.replace(PATH, "\theron->irq = ret;\n", f"\theron->irq = ret;\n{copy}{forget}")
    kernel.commit("A leak")
    kernel.replace(PATH, forget, f"\tkfree(pdev->dev.platform_data);\n{forget}")
    report = verify(trial=heron.trial(""))
    assert states(report) == ("fail", "pass"), report
    assert "unreferenced object" in report["reproduction"]["before"]["symptom"]


def test_the_sweep_fails_a_probe_that_leaves_its_clock_on_and_proves_the_fix(kernel, verify):
    heron.commit(kernel, CLOCK, CLOCK_LABEL)
    assert verify("--sweep", levels="L1,L2,L3")["evidence"] == "proved"
    kernel.commit("The fix")
    (kernel.root / PATH).write_text(heron.with_faults(CLOCK, CLOCK_LABEL))
    [finding] = verify("--sweep")["findings"]
    assert finding["line"] == line_of(kernel, "platform_get_irq")
    assert "a clock is left prepared" in finding["message"]


def test_a_sweep_that_reaches_none_of_the_change_is_no_pass(kernel, verify):
    heron.commit(kernel)
    kernel.replace(PATH, "\t\treturn -EINVAL;", "\t\treturn -ERANGE;")
    assert "It reached none of the changed lines" in verify("--sweep")["gaps"][0]


IRQ = "\theron->irq = ret;\n"


def test_a_leak_on_the_base_does_not_hide_another_of_its_size(kernel, verify):
    heron.commit(kernel)
    leak = "\tmemzero_explicit(kmalloc(48, GFP_KERNEL | __GFP_NOFAIL), 48);\n"
    kernel.replace(PATH, IRQ, IRQ + leak)
    kernel.replace(PATH, "static int heron_set_gain", "static noinline int heron_set_gain")
    kernel.commit("A leak")
    kernel.replace(PATH, leak, "")
    kernel.replace(PATH, "\theron->gains[channel] = gain;\n", leak)
    messages = [each["message"] for each in verify(trial=heron.trial(""))["findings"]]
    assert any("in heron_set_gain" in each and "on the base" not in each for each in messages)


def test_a_leak_of_per_cpu_memory_fails(kernel, verify):
    heron.commit(kernel)
    kernel.replace(PATH, IRQ, f"{IRQ}\tif (!alloc_percpu(long))\n\t\tgoto disable;\n")
    assert "unreferenced object" in verify(trial=heron.trial(""))["findings"][0]["message"]


def test_the_sweep_forces_a_check_and_finds_a_dma_channel_that_is_left(kernel, verify):
    heron.commit(kernel)
    kernel.replace(
        PATH, "#include <linux/io.h>", "#include <linux/dmaengine.h>\n#include <linux/io.h>"
    )
    kernel.replace(PATH, "\tint ret;\n", "\tstruct dma_chan *chan;\n\tint ret;\n")
    taking = (
        '\tchan = dma_request_chan(&pdev->dev, "rx");\n'
        "\tif (readl(heron->base + HERON_ID) == 0x77) {\n"
        "\t\tret = -ENODEV;\n\t\tgoto disable;\n\t}\n"
        "\tdma_release_channel(chan);\n"
    )
    kernel.replace(PATH, IRQ, IRQ + taking)
    messages = [each["message"] for each in verify("--sweep")["findings"]]
    assert any("the check on line" in m and "a DMA channel is not released" in m for m in messages)


ON_PCI = """
static int toy_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	return pci_upstream_bridge(pci) ? pcim_enable_device(pci) : -ENXIO;
}

static const struct pci_device_id toy_ids[] = { { PCI_DEVICE(0x1b36, 0x7777) }, {} };
static struct pci_driver toy = { .name = "toy", .id_table = toy_ids, .probe = toy_probe };

static void it_binds(struct kunit *test)
{
	KUNIT_ASSERT_EQ(test, pci_register_driver(&toy), 0);
	KUNIT_EXPECT_EQ(test, trial_probe(trial_pci(test, 0x1b36, 0x7777)), 0);
	pci_unregister_driver(&toy);
}

TRIAL_CASES(KUNIT_CASE(it_binds));
"""


def test_a_fake_pci_device_binds_behind_a_bridge(kernel, verify):
    heron.commit(kernel)
    report = verify(
        trial=f"// in: {PATH}\n#include <khtui/trial.h>\n#include <linux/pci.h>\n{ON_PCI}"
    )
    assert [c["detail"] for c in report["checks"] if c["tool"] == "trial"] == ["1 passed"], report


def test_each_statement_of_real_files_starts_on_the_line_that_it_gives(kernel):
    paths = random.Random(1).sample(kernel.git("ls-files", "*.c").split(), 150)
    found = [
        (data, each)
        for p in paths
        for data in [(kernel.root / p).read_bytes()]
        for each in statements(data)
    ]
    assert len(found) > 10_000
    assert all(each.lines.start == data.count(b"\n", 0, each.start) + 1 for data, each in found)
