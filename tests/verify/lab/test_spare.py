"""The lab's spare object tree, on folders that hold only Kbuild's records."""

import shutil

import pytest

from khtui.kernel.kconfig import config_text
from khtui.verify.host.spare import make_way_for

USUAL = {"SMP": "y", "LOCALVERSION": '""'}
MCE, CMA = {**USUAL, "X86_MCE": "y"}, {**USUAL, "CMA": "y"}


@pytest.fixture(params=["{}", "{}.h"], ids=["7.3", "5.10"])
def build(request, tmp_path):
    """Stands for a make. Returns the options of the build that it went on from."""
    folder = tmp_path / "lab"

    def record(*names):
        spelt = (n if request.param == "{}" else n.lower().replace("_", "/") for n in names)
        return " ".join(f"$(wildcard include/config/{request.param.format(n)})" for n in spelt)

    def make(values):
        for name in ("kernel", "include/config"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        make_way_for(folder, values)
        before = (folder / "vmlinux").read_text() if (folder / "vmlinux").exists() else None
        (folder / "vmlinux").write_text(str(values))
        (folder / "include/config/auto.conf").write_text(config_text(values).replace('""', ""))
        for name, rare in (("fork", ["KEXEC"]), ("exit", []), ("sys", [])):
            text = record("SMP", "LOCALVERSION", "X86_MCE", "CMA", *rare)
            (folder / f"kernel/.{name}.o.cmd").write_text(text)
        return before

    return make


def test_options_that_the_core_hardly_reads_cost_no_copy(build, tmp_path):
    for more in ({}, {"SENSORS_LM75": "m"}, {"KEXEC": "y"}):
        build(USUAL | more)
    assert [each.name for each in tmp_path.iterdir()] == ["lab"]


def test_the_usual_build_outlasts_drivers_that_need_more_of_the_core(build, tmp_path):
    turns = [USUAL, MCE, USUAL, MCE, CMA, USUAL]
    assert [*map(build, turns)] == [None, *map(str, [USUAL, USUAL, MCE, USUAL, USUAL])]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["lab", "lab-spare"]


def test_a_rebuild_that_was_cancelled_loses_nothing(build, tmp_path):
    build(USUAL)
    build(MCE)
    shutil.rmtree(tmp_path / "lab/include/config")
    assert build(USUAL) == str(USUAL)
