"""Random patterns on a tree that keeps changing: search prints what ripgrep prints."""

import os
import random
import shutil
import subprocess

import pytest

from khtui.code.index.literals import AnyOf, needs_of
from khtui.code.index.text import TextIndex
from khtui.kernel.watching import TreeWatch

WORDS = [
    "fan_input",
    "FAN_DIV",
    "temp1",
    "probe",
    "read_reg",
    "->lock",
    "a.b[2]",
    "x{3}",
    "(void)",
    "café",
    "i2c",
    "aaaa",
    "]end",
]
ODD = r"""\w+ \d \s* .* . \b ^ $ [a-z_]+ [^]a] []x] [[:alpha:]] [[:digit:]_]? [\]a] \h \t (?i)
\x61 \Qa.b\E { } ] x{,2} (?#note) (?<!fan_) \141""".split()  # noqa: SIM905
TIMES = ["?", "*", "+", "{0}", "{0,2}", "{2}", "{1,}", "??", "*+"]


def text(chance):
    lines = (
        "".join(chance.choice(WORDS) + chance.choice(["", " ", "\t", "_"]) for _ in range(3))
        for _ in range(chance.randint(1, 3))
    )
    return chance.choice(["\n", "\n", "\r\n"]).join(lines) + chance.choice(["\n", ""])


def pattern(chance, depth=0):
    parts = []
    for _ in range(chance.choice([1, 1, 2, 2, 3])):
        roll = chance.random()
        if roll < 0.6 or depth > 1:
            word = chance.choice(WORDS)[chance.choice([0, 0, 1]) :]
            letters = [f"\\{each}" if each in ".[](){}" else each for each in word]
            if chance.random() < 0.4:
                at = chance.randrange(len(letters))
                letters[at] = chance.choice([letters[at], "Z", f"{letters[at]}Z"])
                letters[at] += chance.choice(TIMES)
            parts.append("".join(letters))
        elif roll < 0.8:
            parts.append(chance.choice(ODD))
        else:
            opening = chance.choice(["(", "(", "(?:", "(?i:", "(?>", "(?=", "(?!"])
            times = chance.choice(["", "", *TIMES]) * (opening[-1] not in "=!")
            parts.append(f"{opening}{pattern(chance, depth + 1)}){times}")
    return "".join(parts) + (f"|{pattern(chance, depth + 1)}" if chance.random() < 0.2 else "")


def change(chance, repo, outside):
    files = sorted(repo.sh("find . -name .git -prune -o -type f -name 'f*' -print").split())
    file = repo.root / chance.choice(files)
    new = f"d{chance.randrange(6)}/e{chance.randrange(3)}/f{chance.randrange(999)}"
    match chance.randrange(11):
        case 0:  # the same size and time, so that only the watch or the ctime can tell
            was = file.stat()
            file.write_bytes(text(chance).encode().ljust(was.st_size)[: was.st_size])
            os.utime(file, ns=(was.st_atime_ns, was.st_mtime_ns))
        case 1:
            repo.write(new + chance.choice([".c", ".txt", ".o"]), text(chance))
        case 2:
            file.unlink()
        case 3:
            file.rename(file.with_name(f"f{chance.randrange(999)}.h"))
        case 4 if not (repo.root / new).exists() and file.parent.parent != repo.root:
            file.parent.rename(repo.root / f"d0/moved{chance.randrange(10**6)}")
        case 5:
            repo.git("add", "-A")
            repo.git("commit", "-qm", "more", "--allow-empty")
        case 6:
            repo.git("stash", "-qu")
        case 7:
            (outside / "new").mkdir()
            (outside / "new/f.c").write_text(text(chance))
            shutil.move(outside / "new", repo.root / f"in{chance.randrange(10**6)}")
        case _:
            file.write_text(text(chance))


def by_ripgrep(repo, wanted, ignore_case, context):
    options = ["-nP", "--no-config", "--no-unicode", "--hidden", "-g!.git", "--sort=path"]
    options += ["--no-heading", f"-C{context}", *["-i"] * ignore_case, "-e", wanted, "."]
    done = subprocess.run(["rg", *options], cwd=repo.root, capture_output=True)
    rows = done.stdout.decode(errors="replace").split("\n")[:-1]
    return None if done.returncode > 1 else sorted(row.removeprefix("./") for row in rows)


@pytest.mark.parametrize(("seed", "watched"), [(1, True), (2, True), (3, False)])
def test_search_agrees_with_ripgrep(
    make_repo, open_workspace, monkeypatch, tmp_path, seed, watched
):
    monkeypatch.setattr("khtui.code.index.text.LOOSE_FILES", 0)
    monkeypatch.setattr("khtui.agent.tools.search._FIRST_BATCH", 20)
    monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", 0 if watched else 10**6)
    chance = random.Random(seed)
    files = {f"d{n % 4}/e{n % 3}/f{n}.{'ch'[n % 2]}": text(chance) for n in range(60)}
    repo = make_repo(files | {".gitignore": "*.o\n", "d0/keep": "probe\n"})
    workspace = open_workspace(repo)
    workspace.call("context_graph_scan", {"text": True})
    index, narrowed = workspace.project.part(TextIndex), 0
    for _ in range(120 if watched else 40):
        if chance.random() < 0.4:
            change(chance, repo, tmp_path)
        wanted, case, context = pattern(chance), chance.random() < 0.2, chance.choice([0, 0, 1])
        if (expected := by_ripgrep(repo, wanted, case, context)) is None:
            continue
        asked = {"pattern": wanted, "ignore_case": case, "context": context, "limit": 1000}
        found = workspace.call("search", asked)
        assert sorted(found.split("\n")) == (expected or ["No line matches."]), asked
        narrowed += bool(expected) and len(index.files_that_may_hold(needs_of(wanted))) < 45
    assert narrowed > 3
    assert workspace.project.part(TreeWatch).watching == watched


def holds(line, needs):
    return all(
        any(holds(line, way) for way in need.ways)
        if isinstance(need, AnyOf)
        else need.lower() in line.lower()
        for need in needs
    )


def test_every_matching_line_holds_what_its_pattern_needs(tmp_path):
    chance, matched = random.Random(4), 0
    (tmp_path / "text").write_text("\n".join(text(chance) for _ in range(300)))
    for _ in range(600):
        if needs := needs_of(wanted := pattern(chance)):
            command = ["rg", "--no-config", "--no-unicode", "-P", "-e", wanted, tmp_path / "text"]
            lines = subprocess.run(command, capture_output=True).stdout.split(b"\n")[:-1]
            assert all(holds(line, needs) for line in lines), wanted
            matched += bool(lines)
    assert matched > 100
