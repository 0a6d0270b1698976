"""Backports between real git branches, by commit and by mail."""

import random
import textwrap
from pathlib import Path

import pytest

from khtui.backport.fitting import edits_of, fit
from khtui.demo.server import Step, calling, in_order
from khtui.kernel.diffs import split_diff
from khtui.kernel.history import origins_named
from tests.support.mail import parsed

MAKEFILE = "all: $(patsubst %.c,%.o,$(wildcard *.c))\n\nstyle:\n\t@true\n"
OLD, NEW = "\tif (n > 8)\n", "\tif (n >= 8)\n"


def function(name, check=OLD, store="\ttable[n] = 1;\n"):
    opening = "\tint a = 0;\n\tint b = 0;\n\tint c = 0;\n\n"
    closing = "\ta += n;\n\tb += n;\n\tc += n;\n\treturn a + b + c;\n"
    return f"\nint {name}(int n)\n{{\n{opening}{check}\t\treturn -1;\n{store}{closing}}}\n"


def source(*functions):
    return "static int table[8];\n" + "".join(functions)


@pytest.fixture
def repo(make_repo, monkeypatch):
    monkeypatch.setenv("KH_SANDBOX", "false")
    made = make_repo({"Makefile": MAKEFILE, "fan.c": source(function("get"), function("set"))})
    made.git("branch", "stable")
    return made


def fixed(repo, way, path="fan.c", trailers=""):
    """Fix `set` on main, go to stable, and return what to give `khtui backport`."""
    before, found, after = repo.read(path).rpartition(OLD)
    assert found
    repo.write(path, before + NEW + after)
    message = f"fan: stop at 8\n\nIt overflows.\n\n{trailers}Signed-off-by: Kim <kim@example.org>"
    repo.git(
        "commit",
        "-qam",
        message,
        "--author",
        "Kim <kim@example.org>",
        "--date=2020-02-02T02:02:02Z",
    )
    repo.fix = repo.git("rev-parse", "HEAD").strip()
    mail = repo.git("format-patch", "-1", "--stdout")
    repo.git("switch", "-q", "stable")
    if way == "commit":
        return repo.fix
    if way == "mail alone":  # as in a clone that has no mainline
        repo.git("branch", "-qD", "main")
        mail = mail.replace("\nindex ", "\nindex 0123")
    (file := repo.root.parent / "fix.mbox").write_text(mail)
    return str(file)


def on_stable(repo, text, path="fan.c"):
    repo.git("switch", "-q", "stable")
    repo.write(path, text)
    repo.commit("stable: differ")
    repo.git("switch", "-q", "main")


WAYS = pytest.mark.parametrize("way", ["commit", "mail", "mail alone"])


@WAYS
def test_a_fix_lands_once_with_its_author_and_upstream_line(repo, way):
    what = fixed(repo, way)
    status, result = repo.khtui_json("backport", what)
    assert (status, result["state"], result["patches"][0]["evidence"]) == (0, "applied", "built")
    assert repo.read("fan.c") == source(function("get"), function("set", NEW))
    assert repo.git("log", "-1", "--format=%an %at%n%B").strip() == (
        f"Kim 1580608922\nfan: stop at 8\n\ncommit {repo.fix} upstream.\n\nIt overflows.\n\n"
        "Signed-off-by: Kim <kim@example.org>"
    )
    tip = repo.git("rev-parse", "HEAD")
    assert repo.khtui_json("backport", what)[1]["state"] == "present"
    assert (repo.git("rev-parse", "HEAD"), repo.git("status", "-s")) == (tip, "")
    repo.sh("sed -i 's/n >= 8/n > 7/' fan.c; git commit -qam reworked")
    assert repo.khtui_json("backport", what)[1]["state"] == "present"
    repo.sh("git reset -q --hard HEAD~; git revert --no-edit HEAD")
    assert repo.khtui_json("backport", what)[1]["state"] == "applied"


@WAYS
@pytest.mark.parametrize("stable", [["get"], ["get", "set"]], ids=["absent", "changed"])
def test_it_never_lands_in_a_function_that_looks_alike(repo, way, stable):
    text = source(*(function(n, OLD if n == "get" else "\tif (n & ~15)\n") for n in stable))
    on_stable(repo, text)
    status, result = repo.khtui_json("backport", fixed(repo, way))
    assert (status, result["state"], repo.read("fan.c")) == (1, "conflict", text)
    assert result["patches"][0]["misfits"][0]["function"] == "set"


@WAYS
def test_it_finds_its_function_where_git_am_takes_the_nearer_one(repo, way):
    on_stable(repo, source(function("set"), function("get")))
    assert repo.khtui("backport", fixed(repo, way), "--no-verify").returncode == 0
    assert repo.read("fan.c") == source(function("set", NEW), function("get"))


@WAYS
@pytest.mark.parametrize("move", ["git mv fan.c cooling.c", "split"])
def test_it_follows_code_that_moved(repo, way, move):
    if move == "split":
        repo.write("cooling.c", source(function("set")))
        repo.write("fan.c", source(function("get")))
    else:
        repo.sh(move)
    repo.commit("move")
    done = repo.khtui("backport", fixed(repo, way, "cooling.c"))
    assert (done.returncode, repo.read("fan.c")) == (
        0,
        source(function("get"), function("set", NEW)),
    )
    assert "=== cooling.c | === fan.c" in " ".join(done.stdout.split())
    assert "[ Backport: the code of cooling.c is in fan.c here. ]" in repo.git("log", "-1")


@pytest.mark.parametrize("way", ["commit", "mail"])
def test_a_new_drivers_fix_does_not_go_to_the_driver_it_was_copied_from(repo, way):
    repo.write("copy.c", repo.read("fan.c"))
    repo.commit("copy: add")
    assert repo.khtui_json("backport", fixed(repo, way, "copy.c"))[1]["state"] == "conflict"


def arm(label, check=OLD, last="\tc += n;\n"):
    body = (
        f"\ta = 1;\n\tb = 2;\n\tc = 3;\n\ta++;\n{check}\t\treturn -1;\n\tb += n;\n{last}\tbreak;\n"
    )
    return f"\tcase {label}:\n" + textwrap.indent(body, "\t")


def switching(*arms):
    opening = "int set(int n)\n{\n\tint a, b, c;\n\n\tswitch (n) {\n"
    return opening + "".join(arms) + "\t}\n\treturn 0;\n}\n"


@WAYS
@pytest.mark.parametrize("second", [arm(2, last="\tc -= n;\n"), arm(2, "\tif (n & 8)\n"), ""])
def test_it_never_lands_silently_in_another_case(repo, way, second):
    repo.write("fan.c", switching(arm(1), arm(2)))
    repo.commit("switch")
    on_stable(repo, switching(arm(1), second))
    said = repo.khtui("backport", fixed(repo, way), "--no-verify").stdout
    if way == "mail alone" and "n > 8" not in second:  # nothing tells it from a fix of case 1
        assert "It went into `case 1`" in said
        return
    assert arm(1) in repo.read("fan.c")
    assert (NEW in repo.read("fan.c")) == ("n > 8" in second and way != "mail alone")


@pytest.mark.parametrize("way", ["commit", "mail"])
def test_a_function_under_another_name_is_never_taken_silently(repo, way):
    on_stable(repo, source(function("get"), function("store")))
    assert repo.khtui_json("backport", fixed(repo, way))[1]["state"] == "adapted"
    assert "set is taken to be store here" in repo.git("log", "-1")


@WAYS
def test_the_same_line_in_another_function_is_not_the_fix(repo, way):
    on_stable(repo, source(function("get", NEW)))
    assert repo.khtui_json("backport", fixed(repo, way))[1]["state"] == "conflict"


def test_a_conditional_elsewhere_is_not_the_one_that_the_fix_adds(repo):
    on_stable(repo, "#ifdef FAN\nint other;\n#endif\n" + source(function("put", "\tif (!n)\n")))
    repo.write("fan.c", source(function("get"), "#ifdef FAN\n", function("set"), "#endif\n"))
    repo.commit("fan: only with FAN")
    repo.git("switch", "-q", "stable")
    assert repo.khtui_json("backport", "main")[1]["state"] == "conflict"


@pytest.mark.parametrize("move", ["git mv fan.c fans.c", "chmod +x fan.c"])
def test_a_patch_that_also_moves_its_file_is_held_to_its_function(repo, move):
    on_stable(repo, source(function("set"), function("get")))
    repo.sh(move)
    path = "fans.c" if "mv" in move else "fan.c"
    assert repo.khtui("backport", fixed(repo, "commit", path), "--no-verify").returncode == 0
    assert repo.read(path) == source(function("set", NEW), function("get"))
    assert repo.git("show", "--summary", "--format=").split()[0] in ("rename", "mode")


@pytest.mark.parametrize(
    ("body", "is_named"),
    [
        ("commit {} upstream.", True),
        ("[ Upstream commit {} ]", True),
        ("Text.\n\nAcked-by: A <a@example.org>\n(cherry picked from commit {})", True),
        ('Upstream commit {} ("fan: add") allowed it.', False),
        ("This reverts commit 1234567 which is\ncommit {} upstream.", False),
    ],
)
def test_only_a_backports_own_line_names_its_original(body, is_named):
    assert origins_named("fan: fix\n\n" + body.format("a" * 40)) == ["a" * 40] * is_named


def test_what_cannot_be_done_as_asked_is_refused_before_any_change(repo, tmp_path):
    mail = Path(fixed(repo, "mail"))
    (latin := tmp_path / "l.mbox").write_bytes(
        mail.read_bytes().replace(b">= 8)", b">= 8) // \xe9")
    )
    assert "not UTF-8" in repo.khtui("backport", str(latin)).stderr
    assert "mailed patch" in repo.khtui("backport", "main", "--upstream", "a" * 12).stderr
    repo.append("fan.c", "int mine;\n")
    assert "uncommitted work in fan.c" in repo.khtui("backport", "main").stderr
    assert (repo.git("status", "-s"), repo.git("log", "main..")) == (" M fan.c\n", "")


def test_a_fix_whose_bug_is_not_there_waits_and_a_backported_bug_counts(repo):
    repo.append("fan.c", "int bug;\n")
    repo.commit("fan: add a bug")
    bug = repo.git("rev-parse", "HEAD").strip()
    what = fixed(repo, "commit", trailers=f'Fixes: {bug[:12]} ("fan: add a bug")\n')
    done = repo.khtui("backport", what)
    assert (done.returncode, f"commit {bug[:12]} is not in this branch" in done.stdout) == (1, True)
    assert repo.khtui("backport", what, "--anyway").returncode == 0
    repo.git("reset", "-q", "--hard", "HEAD~")
    assert repo.khtui("backport", bug).returncode == 0
    repo.khtui("series", "new", "for-stable")
    assert repo.khtui("backport", what).returncode == 0
    status, export = repo.khtui_json("series", "export", "--no-cover")
    assert (status, export["to"]) == (0, ["stable@vger.kernel.org"])
    assert f"commit {what} upstream." in parsed(export["files"][0]).get_content()


def needing_a_helper(repo):
    repo.write(
        "fan.c",
        source(
            "\nstatic int limit(void)\n{\n\treturn 8;\n}\n",
            function("get"),
            function("set", "\tif (n > limit())\n"),
        ),
    )
    repo.commit("fan: add limit()")
    repo.replace("fan.c", "n > limit()", "n >= limit()")
    repo.commit("fan: stop at the limit")
    repo.git("switch", "-q", "stable")


def test_a_person_resolves_a_conflict_and_other_work_stays_out(repo):
    needing_a_helper(repo)
    repo.append("Makefile", "# mine\n")
    status, result = repo.khtui_json("backport", "main")
    assert (status, repo.git("status", "-s")) == (1, " M Makefile\n")
    assert "fan: add limit()" in result["patches"][0]["prerequisites"][0]
    repo.khtui("backport", "--edit")
    assert "conflict marker" in repo.khtui("backport", "--continue").stderr
    repo.khtui("backport", "--abort")
    assert repo.git("status", "-s") == " M Makefile\n"
    repo.khtui("backport", "--edit")
    repo.write("fan.c", source(function("get"), function("set", "\tif (n >= missing)\n")))
    assert repo.khtui_json("backport", "--continue")[1]["state"] == "conflict"
    repo.replace("fan.c", "missing", "8")
    repo.append("Makefile", "# mine too\n")
    repo.write("notes.txt", "It is 8.\n")
    repo.git("add", "notes.txt")
    status, result = repo.khtui_json("backport", "--continue", "--note", "there is no limit()")
    assert (status, result["state"], repo.git("status", "-s")) == (0, "adapted", " M Makefile\n")
    assert repo.git("show", "--name-only", "--format=").split() == ["fan.c", "notes.txt"]
    assert "your edits to Makefile" in result["patches"][0]["notes"][0]
    assert "[ Backport: there is no limit(). ]" in repo.git("log", "-1")
    assert "limit()) | +" in " ".join(repo.khtui("backport", "--show").stdout.split())


def test_the_agent_gets_both_versions_and_the_prerequisite(repo, server):
    needing_a_helper(repo)
    resolved = source(function("get"), function("set", NEW))
    writes = (
        calling("read_file", path="fan.c"),
        calling("write_file", path="fan.c", content=resolved),
    )
    server.script = in_order(*writes, Step("Done.\n\nUsed 8 for limit().\nAcked-by: M <m@x.org>"))
    status, result = repo.khtui_json("backport", "main", **server.environ)
    assert (status, result["state"], repo.git("status", "-s")) == (0, "adapted", "")
    told = str(server.requests[0]["messages"])
    assert all(each in told for each in ("set upstream before", "set on this branch", "return 8;"))
    message = repo.git("log", "-1", "--format=%B")
    assert "Used 8 for limit()" in message and "Acked-by:" not in message


def test_lines_that_fit_but_do_not_build_are_a_conflict(repo):
    repo.write("fan.c", "static int most = 8;\n" + repo.read("fan.c"))
    repo.commit("fan: name the size")
    repo.sh("sed -i '$i (void)most;' fan.c; git commit -qam 'fan: use it'; git switch -q stable")
    status, result = repo.khtui_json("backport", "main")
    assert (status, result["state"], repo.git("status", "-s")) == (1, "conflict", "")
    assert "fan: name the size" in result["patches"][0]["prerequisites"][0]


TRIAL = """// in: cooling.c
#include <kunit/test.h>
static void bounds(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, set(7), 21);
	KUNIT_EXPECT_EQ(test, set(8), -1);
}
static struct kunit_case cases[] = { KUNIT_CASE(bounds), {} };
static struct kunit_suite suite = { .name = "trial", .test_cases = cases };
kunit_test_suite(suite);
"""


def test_its_trial_follows_it_and_runs_on_the_old_branch(repo, tmp_path):
    repo.write("Makefile", "fan: $(wildcard *.c)\n\t$(CC) $(CFLAGS) -o $@ $^\n\nstyle:\n\t@true\n")
    repo.write("main.c", "int main(void)\n{\n\treturn 0;\n}\n")
    repo.commit("link")
    repo.sh("git branch -f stable; git mv fan.c cooling.c; git commit -qm move")
    what = fixed(repo, "commit", "cooling.c")
    (tmp_path / "t.c").write_text(TRIAL)
    repo.git("switch", "-q", "main")
    assert repo.khtui("verify", "--base=HEAD~", f"--trial={tmp_path}/t.c").returncode == 0
    repo.git("switch", "-q", "stable")
    [patch] = repo.khtui_json("backport", what)[1]["patches"]
    assert (patch["evidence"], "was affected" in patch["notes"][0]) == ("proved", True)


@pytest.mark.parametrize("seed", range(30))
def test_an_edit_lands_where_it_was_made_or_not_at_all(make_repo, seed):
    """Functions of few and alike lines. Each line's origin is known, so the right place is too."""
    dice = random.Random(seed)
    words = [
        "\tlock();\n",
        "\tunlock();\n",
        "\tif (err)\n",
        "\t\treturn err;\n",
        "\twork();\n",
        "\n",
    ]
    bodies = {name: dice.choices(words, k=12) for name in "abcd"}

    def file(bodies):
        return [
            line
            for n, body in bodies.items()
            for line in (f"int {n}(void)\n", "{\n", *body, "}\n", "\n")
        ]

    at, cut = dice.randrange(12), dice.randrange(2)
    mended = bodies | {"c": [*bodies["c"][:at], "\tmend();\n", *bodies["c"][at + cut :]]}
    repo = make_repo({"f.c": "".join(file(bodies))})
    repo.write("f.c", "".join(file(mended)))
    edits = list(edits_of("f.c", split_diff(repo.git("diff"))[0].hunks))
    order = dice.sample("abcd", dice.randrange(2, 5))
    result = fit("f.c", edits, file({name: bodies[name] for name in order}), None)
    assert not result.present
    assert result.lines == file(
        {name: (bodies if result.misfits else mended)[name] for name in order}
    )
    assert "c" in order or result.misfits
    assert not fit("f.c", edits, file(mended), None).placed
