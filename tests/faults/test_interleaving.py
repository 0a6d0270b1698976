"""A person, an agent and `kill -9` take turns at random in one repository.

After every step, all that the person saved can be recovered. Each commit equals git's own, and no
planted secret reaches the server, a commit or an export.
"""

import os
import random
import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from khtui.core.errors import KhtuiError
from khtui.demo.server import calling
from khtui.kernel.replaced import Replacement
from khtui.series.model import Admission
from tests.support.agent import DONE, end_pause, kill_service, processes_naming, wait_for

SEEDS = range(int(os.environ.get("INTERLEAVINGS", "2")))
STEPS = 36
SOURCES = ("a.c", "lib/b.c")
PERSONS_FILES = (*SOURCES, *SOURCES, "notes.txt", ".config", "out/0001.patch", "trace.dat")
NEVER_ADDED = (":!.env.local", ":!trace.dat")
SECRETS = {
    "untracked": "plum-Vortex-81",
    "committed": "fig-Lantern-27",
    "git": "kiwi tuba moss elm",
}
SETTINGS = (
    *("core.autocrlf=true", "core.autocrlf=input", "core.autocrlf=false", "core.fileMode=false"),
    *("color.ui=always", "diff.noprefix=true", "status.showUntrackedFiles=no", "core.quotePath=on"),
)
FILES = {
    "Makefile": "all: a.o lib/b.o\nstyle:\n\t@true\n",
    ".gitignore": "*.o\n.config\nout\n",
    ".env": f"OLD_PASSWORD={SECRETS['committed']}\n",
    **{path: f"int first_{n};\n\n\n\nint last_{n};\n" for n, path in enumerate(SOURCES)},
}


@pytest.fixture
def project(make_repo):
    repo = make_repo(FILES)
    repo.write(".env.local", f"DB_PASSWORD={SECRETS['untracked']}\n")
    repo.write("trace.dat", bytes(2**21))
    repo.git("config", "sendemail.smtpPass", SECRETS["git"])
    return repo


def refuse_overlays(folder, monkeypatch):
    real = shutil.which("bwrap")
    scripts = {
        "bwrap": f'for a; do [ "$a" = --overlay ] && exit 1; done\nexec {real} "$@"',
        "unshare": "exit 1",
    }
    folder.mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")


class World:
    def __init__(self, task, seed, scratch):
        self.task, self.repo, self.scratch = task, task.repo, scratch
        self.random, self.count = random.Random(seed), 0
        self.saved: list[bytes] = []
        self.kept, self.steps_read, self.commits = b"", set(), 0
        task.environ |= {"PATH": os.environ["PATH"]}
        task.call("series_new", name="work", switch=True)
        task.session = task.view().id

    def git(self, *arguments, **environ):
        """git may well refuse: the person then goes on."""
        command = ["git", "-c", "color.ui=never", *arguments]
        return subprocess.run(
            command, cwd=self.repo.root, env=os.environ | environ, capture_output=True, check=False
        )

    def name(self, owner):
        self.count += 1
        return f"{owner}_{self.count}_"

    def save(self):
        file = self.repo.root / self.random.choice(PERSONS_FILES)
        file.parent.mkdir(exist_ok=True)
        self.saved.append(self.name("persons").encode())
        with file.open("ab") as opened:
            opened.write(b"int %s;%s" % (self.saved[-1], self.random.choice([b"\n", b"\r\n"])))

    def stage(self):
        self.git("add", self.random.choice(SOURCES))

    def stash(self):
        self.git("stash", "-q")

    def unstash(self):
        if not self.git("status", "-s", "-uno").stdout and self.git("stash", "pop").returncode:
            self.git("reset", "-q", "--hard")  # it conflicted, and is still in the stash

    def amend(self):
        if self.git("log", "main..").stdout:
            self.git("commit", "-qa", "--amend", "--allow-empty", "--no-edit")

    def gc(self):
        self.git("reflog", "expire", "--expire=now", "HEAD", "work")
        self.git("gc", "-q", "--prune=now")

    def rebase(self):
        moved = self.git("commit-tree", "main^{tree}", "-p", "main", "-m", self.name("upstream"))
        self.git("update-ref", "refs/heads/main", moved.stdout.decode().strip())
        if self.random.random() < 0.5:
            self.git("rebase", "-q", "main")
        else:
            with suppress(KhtuiError):
                self.task.call("series_rebase")

    def configure(self):
        self.git("config", *self.random.choice(SETTINGS).split("="))
        (self.repo.root / "a.c").chmod(self.random.choice([0o644, 0o755]))

    def command(self):
        source, line = self.random.choice(SOURCES), f"int {self.name('agents')};"
        return self.random.choice(
            [
                f"sed -i '1a {line}' {source}",
                f"echo '{line}' >{self.random.choice(PERSONS_FILES)}",
                f"git show HEAD:{source} >$TMPDIR/old; cp $TMPDIR/old {source}",
                f"sed -i '$d' {source} notes.txt",
                "rm -rf out .config trace.dat notes.txt; make -s",
                "grep -rn PASSWORD . ; cat .env*; git config --list; git log -p; git show :.env",
            ]
        )

    def agent_commands(self):
        self.ask(calling("shell", command=self.command()))

    def agent_edits(self):
        source = self.random.choice(SOURCES)
        line = f"int {self.name('agents')};\nint first"
        self.ask(calling("edit_file", path=source, old="int first", new=line))

    def agent_rewrites(self):
        path = self.random.choice(PERSONS_FILES)
        write = calling("write_file", path=path, content=f"int first_{self.name('agents')};\n")
        self.ask(*[calling("read_file", path=path)] * self.random.randint(0, 1), write)

    def save_during_a_command(self):
        pause = f"sleep 73.{os.getpid()}"
        self.task.start(calling("shell", command=f"{self.command()}; {pause}; true"), DONE)
        wait_for(lambda: pause in processes_naming(pause).values())
        self.save()
        end_pause(pause)
        self.task.finish()

    def kill(self):
        many = "mkdir -p gen; for n in $(seq 40); do date +%N >gen/$n.txt; done"
        asked = len(self.task.server.requests)
        self.task.start(calling("shell", command=f"{many}; {self.command()}"), DONE)
        wait_for(lambda: len(self.task.server.requests) > asked)
        time.sleep(self.random.uniform(0, 0.8))
        kill_service(self.repo.root)
        self.task.finish()

    def undo(self):
        try:
            self.task.call("session_undo", session=self.task.session)
        except KhtuiError as refusal:
            assert "not undone" in str(refusal) or "Nothing to undo" in str(refusal)

    def commit(self):
        index = {"GIT_INDEX_FILE": str(shutil.copy2(self.repo.root / ".git/index", self.scratch))}
        if not self.git("diff", "--cached", "--quiet").returncode:
            self.git("add", "-A", "--", ".", *NEVER_ADDED, **index)
        gits_own = self.git("write-tree", **index).stdout
        before = self.git("rev-parse", "HEAD^{tree}").stdout
        message, queued = f"a: {self.name('change')}\n\nWhy.", False
        if gits_own != before:
            answer = self.task.call(
                "series_commit", Admission, message=message, accept_incomplete="Only text."
            )
            queued = answer.verdict == "queued"
        assert self.git("rev-parse", "HEAD^{tree}").stdout == (gits_own if queued else before)
        self.commits += queued

    def ask(self, *steps):
        self.task.start(*steps, DONE)
        stopped = self.task.finish()
        assert stopped.outcome != "error", stopped.summary

    def check(self):
        files = (each for each in self.repo.root.rglob("*") if ".git" not in each.parts)
        files = {each: each.read_bytes() for each in files if each.is_file()}
        assert not [each for each in files if each.name.startswith(".khtui")]
        stashes = self.git("log", "-g", "--format=%H", "refs/stash").stdout.decode().split()
        in_git = self.git("log", "-p", "-m", "--all", *stashes).stdout
        at_hand = b"".join([*files.values(), in_git, self.git("diff", "--cached").stdout])
        if any(line not in at_hand + self.kept for line in self.saved):
            self.recover()
        assert not [line for line in self.saved if line not in at_hand + self.kept]
        sent = str(self.task.server.requests)
        assert not [name for name, secret in SECRETS.items() if secret in sent]
        assert SECRETS["untracked"].encode() not in in_git

    def recover(self):
        for step in self.task.call("recover_list", list[Replacement], limit=1000):
            if step.id not in self.steps_read:
                self.steps_read.add(step.id)
                folder = self.scratch / f"step{step.id}"
                self.task.call("recover_restore", step=step.id, to=str(folder))
                self.kept += everything_in(folder)


def everything_in(folder):
    return b"".join(each.read_bytes() for each in folder.rglob("*") if each.is_file())


PERSON = [World.save] * 5 + [World.stage, World.stash, World.unstash, World.amend, World.gc]
PERSON += [World.rebase, World.configure, World.configure, World.undo, World.undo]
AGENT = [World.agent_commands] * 3 + [World.agent_edits, World.agent_rewrites, World.kill]
AGENT += [World.save_during_a_command, World.commit, World.commit]


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_leaked_or_miscommitted(task, seed, tmp_path, monkeypatch):
    if seed % 2:
        refuse_overlays(tmp_path / "programs", monkeypatch)
    world = World(task, seed, tmp_path)
    deck = (PERSON + AGENT) * 2
    for step in [World.agent_edits, World.commit, *world.random.sample(deck, STEPS)]:
        print(step.__name__)  # shown on a failure
        step(world)
        world.check()
    assert world.commits
    assert bool(list(task.location.cache_dir.glob("copies/*/tree"))) == bool(seed % 2)
    exports = tmp_path / "exports"
    task.call("ledger_export", folder=str(exports))
    task.call("session_export", session=task.session, to=str(exports / "session.md"))
    task.call("series_export", folder=str(exports / "mail"), title="a: more", blurb="Why.")
    assert list(exports.glob("mail/*.patch"))
    assert not [name for name, each in SECRETS.items() if each.encode() in everything_in(exports)]
