"""Commits, compared with what git makes of the same repository."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from khtui.core.call import Caller
from khtui.core.errors import KhtuiError
from khtui.kernel.git import Git
from khtui.kernel.worktree import Worktree
from khtui.ledger.attempts import judge
from khtui.ledger.store import Filter, Ledger
from tests.support.repos import Repo, to_reftable

EDIT = "echo 'int more;' >> a.c"
ALL = "git add -A; git commit -qm m"
SUBMODULE = (
    "git init -q sub; git -C sub commit -q --allow-empty -m 1; git submodule -q add ./sub sub; "
    "git commit -qm sub"
)
BUMP = "git -C sub commit -q --allow-empty -m 2"
TWO_FOLDERS = "mkdir in out; echo 1 | tee in/a.md > out/a.md; git add .; git commit -qm folders"
LINES = "seq 30 > n.md; git add n.md; git commit -qm lines"


class Topic:
    """A checked-out series, and a person who accepts incomplete evidence."""

    def __init__(self, repo, open_workspace):
        self.repo, self.workspace = repo, open_workspace(repo)
        self("series_new", name="topic", switch=True)

    def __call__(self, operation, **arguments):
        return self.workspace.call(operation, arguments, caller=Caller.PERSON)

    def commit(self, message="m", **arguments):
        outcome = self("series_commit", message=message, accept_incomplete="ok", **arguments)
        assert outcome.verdict == "queued", outcome.render()
        return outcome.message

    def kept(self):
        project = self.workspace.project
        rows = project.store.query("SELECT blob FROM replaced_files")
        return [project.part(Git).run("cat-file", "blob", blob).decode() for (blob,) in rows]


@pytest.fixture
def start(small, open_workspace):
    def start_after(history=""):
        small.sh(history)
        return Topic(small, open_workspace)

    return start_after


@pytest.fixture
def attempt(small, call_in):
    """Records a script's change as an attempt."""

    def record(script):
        call = call_in(small)
        base = call.part(Worktree).snapshot()
        small.sh(script)
        return judge(call, base, call.part(Worktree).snapshot(), title="t", task_type=None).id

    return record


def twin(repo, tmp_path):
    return Repo(Path(shutil.copytree(repo.root, tmp_path / "twin", symlinks=True)))


def state(repo):
    return repo.sh("git ls-tree -r HEAD; git ls-files -st; git status -s; git fsck --no-dangling")


def move_main(repo, script):
    repo.sh(f"git switch -q main; {script}; git add -Af; git commit -qm up; git switch -q topic")


CASES = {
    "autocrlf": (
        "git config core.autocrlf true; rm a.c; git checkout -q a.c",
        r"printf 'int more;\r\n' >> a.c; printf 'x\r\n' > new.md",
    ),
    "eol": (
        "echo '*.c eol=crlf' > .gitattributes; git add .; git commit -qm eol",
        r"sed -i 's/$/\r/' a.c; printf 'int more;\r\n' >> a.c",
    ),
    "filter": (
        "git config filter.up.clean 'tr a-z A-Z'; echo '*.md filter=up' > .git/info/attributes",
        "echo quiet > new.md",
    ),
    "no file modes": ("git config core.fileMode false", f"chmod +x *.c; {EDIT}"),
    "file modes": ("", "chmod +x a.c"),
    "hidden edits": (
        "git update-index --skip-worktree b.c; git update-index --assume-unchanged c.c",
        f"echo 'int local;' | tee -a b.c >> c.c; {EDIT}",
    ),
    "personal ignore rule": ("echo mine.c > .git/info/exclude", f"echo 'int x;' > mine.c; {EDIT}"),
    "Debian's ignore rule": (
        r"printf '*.o\n/*\n' > .gitignore; git add -f .gitignore; git commit -qm ignore",
        "mkdir doc; echo 1 | tee doc/new.md > doc/new.o",
        "git add -f doc/new.md; git commit -qm m",
    ),
    "sparse": (
        f"{TWO_FOLDERS}; git sparse-checkout set --sparse-index in",
        "echo 2 >> in/a.md; echo 1 > in/new.md; mkdir far; echo 1 > far/new.md",
        "git add -A || true; git commit -qm m",
    ),
    "split index": ("git update-index --split-index", EDIT),
    "submodule": (SUBMODULE, f"{BUMP}; {EDIT}"),
    "submodule alone": (SUBMODULE, f"{BUMP}; git add sub", "git commit -qm m"),
    "ignored submodule": (
        f"{SUBMODULE}; git config -f .gitmodules submodule.sub.ignore all; git commit -qam all",
        f"{BUMP}; git update-index sub",
        "git commit -qm m",
    ),
    "linked .git": ('mv .git "$HOME/store"; ln -s "$HOME/store" .git', EDIT),
    "a file becomes a folder": (LINES, "rm n.md; mkdir n.md; echo 1 > n.md/a.md"),
    "one hunk staged": (
        LINES,
        "sed -i 1s/1/x/ n.md; git add n.md; echo 31 >> n.md; echo 1 > new.md",
        "git commit -qm m",
    ),
    "staged, and gone from the file": (
        "",
        f"{EDIT}; git add a.c; git show HEAD:a.c > a.c",
        "git commit -qm m",
    ),
    "staged large file": ("", "yes | head -c 9M > big.txt; git add big.txt", "git commit -qm m"),
    "intent to add": ("", f"echo 1 > new.md; git add -N new.md; {EDIT}"),
    "named, beside staged": (
        "",
        f"echo 'int b_;' >> b.c; git add b.c; {EDIT}",
        "git commit -qm m a.c",
        ["a.c"],
    ),
    "named, and hidden": (
        "git update-index --skip-worktree b.c; git update-index --assume-unchanged a.c",
        f"echo 'int local;' >> b.c; {EDIT}",
        "git commit -qm m a.c b.c",
        ["a.c", "b.c"],
    ),
    "named link, removal and large file": (
        LINES,
        f"ln -s a.c link.md; rm n.md; head -c 2M /dev/zero > fw.bin; {EDIT}",
        "git add link.md fw.bin; git commit -qm m link.md n.md fw.bin",
        ["link.md", "n.md", "fw.bin"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_commit_is_what_git_would_commit(start, small, tmp_path, name):
    def compare(history, edits, by_git=ALL, paths=()):
        topic = start(history)
        small.sh(edits)
        other = twin(small, tmp_path)
        if (other.root / ".git").is_symlink():
            other.sh('rm .git; cp -a "$HOME/store" .git')
        other.sh(by_git)
        topic.commit(paths=paths)
        assert state(small) == state(other)

    compare(*CASES[name])


def test_reftable(start, small):
    to_reftable(small)
    topic = start(
        "git switch -qc side; echo 1 > n.md; git add .; git commit -qm 1; git switch -q -"
    )
    small.sh(EDIT)
    topic.commit()
    small.sh("git revert -n HEAD")
    with pytest.raises(KhtuiError, match="git revert"):
        topic.commit()


def test_verify_and_the_guards_take_a_submodule_bump(start, small):
    start(SUBMODULE)
    small.sh(f"{BUMP}; git add sub")
    assert small.khtui("guard").returncode == small.khtui("guard", "--staged").returncode == 0
    assert "sub" in small.khtui("verify").stdout


def test_what_is_left_out_is_named_and_a_key_is_never_taken(start, small):
    topic = start("echo '*.log' > .git/info/exclude")
    small.sh(f"{EDIT}; echo hunter2 > .env; head -c 2M /dev/zero > fw.bin; touch x.log")
    for path, cause in ((".env", "may hold a key"), ("x.log", "add -f"), ("typo.c", "no file")):
        with pytest.raises(KhtuiError, match=cause):
            topic.commit(paths=[path])
    said = topic.commit()
    assert ("key: .env" in said, "MiB: fw.bin" in said) == (True, True)
    topic.commit("n", paths=["."])
    assert small.git("status", "-s") == "?? .env\n"
    entries = list(topic.workspace.project.part(Ledger).entries(Filter()))
    assert "hunter2" not in str(entries)


def test_staged_work_outlasts_an_entry_and_a_named_file(start, small, attempt):
    topic = start(LINES)
    small.sh("sed -i 1s/1/staged/ n.md; git add n.md; git show HEAD:n.md > n.md")
    topic.commit(entry=attempt("echo 31 >> n.md"))
    assert small.git("diff", "--cached", "-U0").endswith("-1\n+staged\n")
    with pytest.raises(KhtuiError, match=r"collides with what is staged in n\.md"):
        topic.commit("n", entry=attempt("sed -i 1s/1/other/ n.md"))
    assert "khtui recover" in topic.commit("n", paths=["n.md"])
    assert topic.kept()[0].startswith("staged\n")
    assert small.git("status", "-s") + small.git("fsck", "--no-dangling") == ""


def test_an_entry_leaves_out_an_edit_that_git_is_told_to_overlook(start, small, attempt):
    topic = start("git update-index --skip-worktree b.c")
    assert "assume-unchanged: b.c" in topic.commit(entry=attempt(f"{EDIT}; echo >> b.c"))
    assert small.git("diff", "--name-only", "main", "topic") == "a.c\n"


def test_a_fixup_takes_the_index(start, small, tmp_path):
    topic = start(LINES)
    small.sh(EDIT)
    topic.commit()
    small.sh("sed -i 1s/1/x/ n.md; git add n.md; echo 31 >> n.md")
    (other := twin(small, tmp_path)).git("commit", "-q", "--amend", "--no-edit")
    topic("series_fixup")
    assert state(small) == state(other)


STOP_AT_FIRST = "GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi main"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (STOP_AT_FIRST, "rebas"),
        ("git merge side || git add n.md", "git merge"),
        ("git cherry-pick side || git add n.md", "git cherry-pick"),
        ("git cherry-pick side side~ || git commit -qam x", "git cherry-pick"),
        ("git revert -n HEAD", "git revert"),
        ("git format-patch -1 --stdout side | git am || true", "git am"),
        (f'git switch -q main; git worktree add "$HOME/w" topic; cd ~/w; {STOP_AT_FIRST}', "rebas"),
    ],
)
def test_no_branch_moves_under_git(start, small, script, cause):
    side = "git switch -qc side; echo side >> n.md; git commit -qam side; git switch -q main"
    topic = start(f"{LINES}; {side}")
    small.sh(f"echo topic >> n.md; git commit -qam topic; {script}")
    small.sh(EDIT)
    before = small.git("rev-parse", "topic")
    steps = {"commit": {"message": "m"}, "fixup": {}, "reword": {"message": "m"}, "rebase": {}}
    for step, arguments in steps.items():
        with pytest.raises(KhtuiError, match=cause):
            topic(f"series_{step}", series="topic", **arguments)
    assert small.git("rev-parse", "topic") == before


def test_conflicts_are_never_taken(start, small):
    topic = start(LINES)
    small.sh("echo a >> n.md; git stash -q; echo b >> n.md; git commit -qam b; ! git stash pop")
    with pytest.raises(KhtuiError, match=r"conflict in n\.md"):
        topic.commit()
    small.git("add", "n.md")
    small.write(".git/info/attributes", "*.md -diff\n")
    for step in (topic.commit, lambda: topic("series_fixup")):
        with pytest.raises(KhtuiError, match=r"n\.md:31 is a conflict marker"):
            step()
    small.sh(r"printf 'Heading\n=======\n' > n.md; git add n.md")
    topic.commit()


def test_rewriting_keeps_notes_and_empty_commits(start, small, tmp_path):
    topic = start()
    small.sh(
        f"{EDIT}; git commit -qam a; git notes add -m note; git notes --ref ci add -m green; "
        "git commit -q --allow-empty -m cover"
    )
    move_main(small, "echo 1 > up.md")
    assert small.khtui("series", "rebase").returncode == 0
    small.sh("echo 'int most;' >> a.c")
    topic("series_fixup", patch=1)
    topic("series_reorder", order=[2, 1])
    topic("series_reword", message="b")
    topic("series_signoff")
    log = small.git("log", "--notes=*", "--format=%s %N", "main..")
    assert log.split() == ["b", "green", "note", "cover"]
    exported = topic("series_export")
    assert (exported.verdict, "Patch 1 is empty" in exported.render()) == ("pass", True)
    assert all(Path(file).read_text() for file in exported.files)


def test_a_rebase_keeps_the_ignored_files_that_it_writes_over(start, small):
    topic = start("printf 'local*\\n' > .git/info/exclude")
    small.sh(f"{EDIT}; git commit -qam a")
    move_main(small, "mkdir local2; echo up | tee local1 local2/a > local3")
    small.sh("echo one > local1; echo two > local2; mkdir local3; echo three > local3/a")
    assert "khtui recover" in topic("series_rebase", verify=False).render()
    assert sorted(topic.kept()) == ["one\n", "three\n", "two\n"]


def test_encoding_clean_up_and_time_zone_are_gits(start, small, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "XXX-5:45")
    topic = start("git config i18n.commitEncoding ISO-8859-1; git config commit.cleanup strip")
    small.sh(EDIT)
    other = twin(small, tmp_path)
    other.git("commit", "-qam", os.fsdecode("café\n\n# aside\nWhy.".encode("latin-1")))
    topic.commit("café\n\n# aside\nWhy.")
    assert topic("series_list")[0].patches[0].subject == "café"
    shown = ("log", "-1", "--encoding=UTF-8", "--date=format:%z", "--format=%e %ad %B")
    assert small.git(*shown) == other.git(*shown)
    move_main(small, "echo 1 > up.md")
    topic("series_rebase", verify=False)
    assert small.git(*shown) == other.git(*shown)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="it signs with ssh-keygen")
def test_commits_are_signed_and_hooks_are_said_not_to_run(start, small):
    topic = start(
        "ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; "
        "git config user.signingKey ~/key; git config commit.gpgSign true; "
        "install -D /bin/false .git/hooks/commit-msg"
    )
    small.sh(EDIT)
    assert "not run: commit-msg" in topic.commit()
    topic("series_reword", message="n")
    assert "SSH SIGNATURE" in small.git("cat-file", "commit", "HEAD")


def test_an_entry_outlives_an_amend_and_holds_no_large_file(start, small, attempt, tmp_path):
    topic = start(LINES)
    small.sh("echo 1 > x.md; git add x.md; git commit -qm x")
    for name in ("one.txt", "two.txt"):
        small.write(name, b"\0" + os.urandom(900_000))
    number = attempt("mv one.txt three.txt; echo > two.txt; echo 31 >> n.md; git add n.md")
    small.sh(
        "git reset -q --hard; rm *.txt; echo 2 > x.md; git commit -qa --amend -m x; "
        "git reflog expire --expire=now --all; git gc -q --prune=now"
    )
    diff = topic("ledger_entry", id=number).diff
    assert (len(diff) < 2000, "+31" in diff) == (True, True)
    exported = Path(topic("ledger_export")[0]).read_text().splitlines()[-1]
    assert "GIT binary patch" in json.loads(exported)["diff"]
    assert "`git restore` n.md" in topic.commit(entry=number, paths=["n.md"])
    assert subprocess.run(["git", "fsck"], cwd=small.root, check=False).returncode == 0


def test_a_scripts_sign_off_stays_flagged_under_another_name(start, small):
    topic = start()
    small.sh(EDIT)
    message = {"message": "a: x\n\nSigned-off-by: khtui tests <tests@example.org>"}
    topic.workspace.call("series_commit", message, caller=Caller.PROGRAM)
    topic("series_finish")
    small.git("branch", "-m", "other")
    topic("series_adopt", verify=False)
    assert "No person has confirmed" in topic("series_export").render()
    topic("series_signoff")
    assert "No person has confirmed" not in topic("series_export").render()


def test_an_export_replaces_only_an_unedited_export(start, tmp_path):
    topic = start()
    for _ in range(2):
        data, page = map(Path, topic("ledger_export", folder=str(tmp_path)))
    for file, text in ((page, page.read_text() + "Mine.\n"), (page, "Mine.\n"), (data, "{}\n")):
        file.write_text(text)
        with pytest.raises(KhtuiError, match="is not khtui's"):
            topic("ledger_export", folder=str(tmp_path))
        assert file.read_text() == text
        file.unlink()


def test_an_edited_hook_is_kept(start, small):
    topic = start()
    for action in ("install", "install", "remove"):
        assert small.khtui("hook", action).returncode == 0
        small.sh("echo '# mine' >> .git/hooks/pre-commit")
    assert [text.endswith("# mine\n") for text in topic.kept()] == [True, True]
