"""Choosing lines, splitting, squashing and dropping."""

import random

import pytest

from khtui.core.errors import KhtuiError, Refused
from khtui.kernel.git import Git
from khtui.kernel.parts import Span, choosable_diff, part_of
from khtui.series.messages import assisted_by, usual_prefix
from tests.support.mail import as_person

TWO_EDITS = "printf 'int top = 1;\\n' | cat - c.c >t; echo 'int end = 2;' >>t; mv t c.c"


def subjects(repo):
    return repo.git("log", "--reverse", "--format=%s", "main..topic").splitlines()


def changed(repo, commit):
    lines = repo.git("show", "--format=", "-U0", commit).splitlines()
    return [line for line in lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


@pytest.mark.parametrize("seed", range(12))
def test_any_choice_of_lines_is_exactly_those_lines(make_repo, call_in, seed):
    dice = random.Random(seed)
    old = [f"old {n}\r\n" if n % 5 == 0 else f"old {n}\n" for n in range(dice.randrange(25))]
    new = [f"new {n}\n" for n in range(dice.randrange(2))]
    for n, line in enumerate(old):
        new += [line] * (dice.random() < 0.7) + [f"new {n}.{k}\n" for k in range(dice.randrange(2))]
    repo = make_repo({"f": "".join(old)})
    repo.write("f", "".join([*new, "last"]))
    repo.commit("edit")
    new.append("last")
    git = call_in(repo).part(Git)
    gone = [n for n, line in enumerate(old, 1) if line not in new and dice.random() < 0.5]
    come = [n for n, line in enumerate(new, 1) if line not in old and dice.random() < 0.5]
    spans = [Span("-", n, n) for n in gone] + [Span("+", n, n) for n in come]
    tree = part_of(git, git.resolve("HEAD^"), git.resolve("HEAD"), {"f": spans})
    got = git.read_at(tree, "f").decode().splitlines()
    kept = [line.strip() for n, line in enumerate(old, 1) if n not in gone]
    assert [line for line in got if line.startswith("old")] == kept
    assert [line for line in got if not line.startswith("old")] == [
        new[n - 1].strip() for n in come
    ]
    whole = part_of(git, git.resolve("HEAD^"), git.resolve("HEAD"), {"f": [Span("", 0, 99)]})
    assert not choosable_diff(git, whole, git.resolve("HEAD"))


@pytest.mark.parametrize("checked_out", [True, False])
def test_chosen_lines_are_queued_and_the_rest_stays(small, do, checked_out):
    if not checked_out:
        small.git("switch", "-q", "main")
    small.sh(TWO_EDITS)
    wanted, last = small.read("c.c"), small.read("c.c").count("\n")
    for spec, message in ((f"c.c:{last}", "c: end"), ("c.c:+1", "c: top")):
        done = small.khtui("series", "commit", "--lines", spec, "-m", message)
        assert done.returncode == 0, done
        assert small.read("c.c") == wanted
    assert [changed(small, c) for c in ("topic~", "topic")] == [
        ["+int end = 2;"],
        ["+int top = 1;"],
    ]


def test_lines_that_are_not_there_or_have_moved_are_refused(small, do):
    small.sh(TWO_EDITS)
    seen = do("series_choosable").tree
    for spec, why in (("c.c:3", "no changed line at 3"), ("c.c:x", "names no lines")):
        with pytest.raises(KhtuiError, match=why):
            do("series_commit", message="c: x", lines=[spec])
    small.write("c.c", "int other = 1;\n" + small.read("c.c"))
    with pytest.raises(KhtuiError, match="changed after you chose"):
        do("series_commit", message="c: x", lines=["c.c:+1"], seen=seen)


def test_a_split_gives_two_checked_patches_and_the_same_end(small, do):
    small.sh(TWO_EDITS + "; git commit -qam 'c: both' --author 'Kim <kim@example.org>'")
    end = small.git("rev-parse", "HEAD^{tree}")
    status, series = small.khtui_json("series", "split", "3", "--lines", "c.c:1", "-m", "c: top")
    assert (status, subjects(small)[2:]) == (0, ["c: top", "c: both"])
    assert {(p["evidence"], p["verdict"]) for p in series["patches"]} == {("fresh", "pass")}
    assert changed(small, "HEAD~") == ["+int top = 1;"]
    assert small.git("log", "-2", "--format=%an") == "Kim\nKim\n"
    assert (small.git("rev-parse", "HEAD^{tree}"), small.git("status", "-s")) == (end, "")


def test_no_split_or_drop_leaves_a_patch_that_does_not_build(small, do):
    small.write("c.c", "int top = 1;\n" + small.read("c.c") + "int *end = &top;\n")
    small.commit("c: both")
    with pytest.raises(KhtuiError, match="`c: end` would not pass"):
        do("series_split", message="c: end", lines=["c.c:2-99"])
    with pytest.raises(KhtuiError, match="all of patch 3"):
        do("series_split", message="c: all", paths=["c.c"])
    do("series_split", message="c: top", lines=["c.c:1"])
    tip = small.git("rev-parse", "HEAD")
    assert "would not pass" in small.khtui("series", "drop", "3").stderr
    assert small.git("rev-parse", "HEAD") == tip


def test_a_squash_keeps_sign_offs_and_only_reviews_of_the_whole(small, do):
    both, one = "Acked-by: A <a@example.org>", "Reviewed-by: R <r@example.org>"
    for patch, tags in ((1, f"{both}\n{one}"), (2, f"{both}\nSigned-off-by: S <s@example.org>")):
        do("series_reword", "person", patch=patch, message=f"x: {patch}\n\nWhy {patch}.\n\n{tags}")
    with pytest.raises(Refused):
        do("series_squash", patches=[2], message="x: y\n\nTested-by: T <t@example.org>")
    done = small.khtui("series", "squash", "2")
    assert (done.returncode, one in done.stdout) == (0, True)
    assert small.git("log", "--format=%B", "main..").strip() == (
        f"x: 1\n\nWhy 1.\n\nx: 2\n\nWhy 2.\n\n{both}\nSigned-off-by: S <s@example.org>"
    )
    assert len(changed(small, "HEAD")) == 2


def test_a_drop_updates_the_files_but_never_over_work(small, do):
    old = small.git("rev-parse", "HEAD~")[:12]
    small.append("a.c", "/* mine */\n")
    assert small.khtui("series", "drop", "1").returncode == 2
    assert (len(subjects(small)), "mine" in small.read("a.c")) == (2, True)
    small.sh("git checkout -q a.c; echo '/* mine */' >>c.c")
    assert f"git cherry-pick {old}" in small.khtui("series", "drop", "1").stdout
    assert (subjects(small), small.git("status", "-s")) == (["b: add a limit"], " M c.c\n")
    assert do("series_drop", patches=[1]).patches == []


def test_one_step_reorders_squashes_and_drops(small, do):
    small.sh(TWO_EDITS + "; git commit -qam 'c: both'")
    tip = small.git("rev-parse", "HEAD").strip()
    with pytest.raises(KhtuiError, match="at most once"):
        do("series_arrange", groups=[[1], [1]], tip=tip)
    do("series_arrange", groups=[[3, 1]], tip=tip)
    assert small.git("diff", "--name-only", "main").split() == ["a.c", "c.c"]
    with pytest.raises(KhtuiError, match="moved meanwhile"):
        do("series_arrange", groups=[], tip=tip)


def test_a_message_is_written_in_the_editor_and_outlasts_a_refusal(small, do, monkeypatch):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("GIT_EDITOR", raising=False)
    small.append("a.c", "broken\n")
    assert "no summary" in small.khtui("series", "commit", EDITOR="true").stderr
    refused = small.khtui("series", "commit", EDITOR="sed -i '1s/$/add more/'")
    kept = refused.stderr.rpartition("-F ")[2].strip()
    small.replace("a.c", "broken", "int more;")
    assert small.khtui("series", "commit", "-F", kept).returncode == 0
    assert small.khtui("series", "reword", EDITOR="sed -i s/more/less/").returncode == 0
    assert subjects(small)[-1] == "a: add less"


def test_a_hold_is_between_series_on_one_base_and_a_person_can_lift_it(small, do):
    small.sh("git switch -qc old main; echo '/* old */' >>c.c; git commit -qam old")
    for name, base, verdict in (("stable-fix", "old", "queued"), ("rival", "main", "held")):
        small.git("switch", "-q", base)
        do("series_new", name=name, switch=True)
        small.write("a.c", "int first;\n" + small.read("a.c"))
        assert do("series_commit", message="a: first").verdict == verdict
    for caller in ("program", "outside agent"):
        with pytest.raises(Refused):
            do("series_commit", caller, message="a: first", override_hold=True)
    assert as_person(small, "series", "commit", "-m", "a: first", "--override-hold").returncode == 0
    small.git("switch", "-q", "topic")
    small.append("a.c", "int again;\n")
    assert do("series_commit", message="a: again").verdict == "queued"
    small.sh("git switch -q rival; echo 'int held;' >>b.c")
    assert do("series_commit", message="b: held").verdict == "held"


def test_a_prefix_is_the_files_own_or_like_its_neighbours(make_repo, call_in):
    repo = make_repo({"drivers/hwmon/lm75.c": "", "Documentation/lm75.rst": ""})
    for subject in ("hwmon: (lm75) Add a chip", "hwmon: Sweep", "hwmon: Sweep again"):
        repo.append("drivers/hwmon/lm75.c", "\n")
        repo.commit(subject)
    call, both = call_in(repo), ["Documentation/lm75.rst", "drivers/hwmon/lm75.c"]
    assert usual_prefix(call, "HEAD", both) == "hwmon: (lm75) "
    assert usual_prefix(call, "HEAD", ["drivers/hwmon/heron.c"]) == "hwmon: (heron) "


@pytest.mark.parametrize(
    ("form", "trailers"),
    [
        ("LLM [TOOL1] [TOOL2]", ["Assisted-by: LLM"]),
        ("AGENT_NAME:MODEL_VERSION [TOOL1]", ["Assisted-by: khtui:m1"]),
        ("Other:model-3 sparse", ["Assisted-by: khtui:m1"]),
        ("", []),
    ],
)
def test_assisted_by_is_as_the_tree_asks(make_repo, call_in, form, trailers):
    text = f"Write::\n\n  Assisted-by: {form}\n" if form else "Nothing on it.\n"
    call = call_in(make_repo({"Documentation/process/tools.rst": text}))
    assert assisted_by(call, "HEAD", ["m1", "m1"]) == trailers
    assert assisted_by(call, "HEAD", []) == []
