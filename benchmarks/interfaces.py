"""Each feature through each interface, beside its peer: `python -m benchmarks.interfaces TREE`.

Times are in milliseconds, at the usual size and at ten times it, with the service running and the
index made. Each is the median of --runs, or of fewer if they are slow. The IDE's is one run, from
the last key to the result on screen, and a model's is a whole turn. All happens in a clone of TREE,
or in a toy project.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import interfaces_inputs as inputs
from benchmarks.agent import sample_sources
from benchmarks.interfaces_desk import HEADING, Bench, Desk, Timer, require, stopwatch
from benchmarks.terminal import KHTUI
from khtui import api
from khtui.demo.server import ScriptedServer, Step, calling, in_order
from khtui.demo.story import create_project
from khtui.kernel.git import Git
from khtui.ledger.bisecting.results import Tried
from khtui.ledger.bisecting.search import Search
from khtui.ledger.store import Ledger

_ENTER, _F5, _CONFIRM = "\r", "\x1b[15~", "\x13"
_EMPTY_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("empty")
server.add_tool(lambda: "", name="nothing")
server.run()
"""


def edit(bench: Bench, scale: int) -> None:
    desk, lines = bench.kernel, 1000 * scale
    file = desk.root / "lib/timed.c"
    text = "".join(f"int value_{n} = {n};\n" for n in range(lines))
    step = calling("edit_file", path="lib/timed.c", old="value_77 =", new="edited =")

    def edited(_: str) -> bool:
        return file.read_text() == text.replace("value_77 =", "edited =")

    bench.row(
        *("edit", f"{lines:,} lines"),
        ("sed", desk.program(["sed", "-i", "s/value_77 =/edited =/", file], edited)),
        before=lambda: file.write_text(text),
        after=file.unlink,
        model=desk.model(step, edited, undo=False),
    )


def replacing(bench: Bench, scale: int) -> None:
    desk, size = bench.kernel, f"{20 * scale} files"
    paths = sample_sources(desk.root)[: 20 * scale]
    command = f"sed -i '1i // timed' {' '.join(paths)}"
    originals = [(desk.root / path).read_bytes() for path in paths]

    def hold(start: bytes) -> Callable[[str], bool]:
        wanted = [start + each for each in originals]
        return lambda _: [(desk.root / path).read_bytes() for path in paths] == wanted

    replaced, restored = hold(b"// timed\n"), hold(b"")
    by_model = desk.model(calling("shell", command=command), replaced, undo=False)
    by_hand = desk.program(["sh", "-c", command], replaced)
    checkout = desk.program(["git", "checkout", "--", *paths], restored)
    bench.row("shell replaces files", size, ("sh", by_hand), after=checkout, model=by_model)

    def session() -> str:
        return desk.client.invoke(api.session_list)[0].id

    def undo() -> float:
        return desk.cli(["call", "session_undo", json.dumps({"session": session()})], "undone")()

    def restore() -> float:
        step = desk.client.invoke(api.recover_list)[0].id
        return desk.cli(["recover", "restore", step], "Brought back")()

    def taking_back(feature: str, cli: Timer, ide: Timer) -> None:
        bench.row(
            *(feature, size, ("git checkout", _after(by_hand, checkout))),
            after=lambda: require(restored, "", feature),
            cli=_after(by_model, cli),
            ide=_after(by_model, ide),
        )

    taking_back("undo", undo, desk.ide(["/undo", _ENTER], ["was undone"], session))
    bench.row(
        *("recover: list", size),
        cli=desk.cli(["recover"], "sed -i"),
        ide=desk.ide(["/recover", _ENTER], ["Enter brings them back"]),
    )
    keys = ["/recover", _ENTER, _ENTER, "y"]
    taking_back("recover: restore", restore, desk.ide(keys, ["Brought back"]))


def _after(first: Timer, timed: Timer) -> Timer:
    def timer() -> float:
        first()
        return timed()

    return timer


def series_commit(bench: Bench, scale: int) -> None:
    """The first, untimed commit verifies the change, so that the others remember its verdict."""
    desk, name, hunks = bench.kernel, f"timed{scale}", 5 * scale
    file, start = (
        desk.root / "Documentation/timed.txt",
        desk.git("branch", "--show-current").strip(),
    )
    rows = [f"Line {n}.\n" for n in range(20 * hunks)]
    file.write_text("".join(rows))
    desk.git("add", "-f", str(file))
    desk.git("commit", "-qm", "docs: add lines")
    base = desk.git("rev-parse", "HEAD").strip()
    desk.client.invoke(api.series_new, name, switch=True)
    rows[::20] = ["Staged.\n"] * hunks
    staged, message = "".join(rows), "docs: say more\n\nIt was too short."

    def stage() -> None:
        desk.git("reset", "-q", "--soft", base)
        file.write_text(staged)
        desk.git("add", "-f", str(file))
        file.write_text(f"{staged}Not staged.\n")

    def took_the_staged() -> None:
        require(staged.__eq__, desk.git("show", "HEAD:Documentation/timed.txt"), "The commit")

    commit = desk.cli(["series", "commit", "-m", message], "Queued as patch 1")
    stage()
    commit()
    bench.row(
        *("series commit", f"{hunks} staged hunks"),
        ("git commit", desk.program(["git", "commit", "-m", message], "1 file changed")),
        *(stage, took_the_staged),
        cli=commit,
        ide=desk.ide(["/commit docs: say more", *[_ENTER] * 2, "Why.\r", _CONFIRM], ["Queued as"]),
        mcp=desk.mcp("series_commit", "Queued as patch 1", message=message),
    )
    desk.client.invoke(api.series_abandon, name)
    desk.git("checkout", "-qf", start)


def cache(bench: Bench, scale: int) -> None:
    desk, bulk = bench.toy, bench.toy.project.cache_dir / "bulk"
    for number in range(100 * scale):
        (folder := bulk / str(number)).mkdir(parents=True)
        for name in range(100):
            (folder / f"{name}.o").touch()
    bench.row(
        *("cache", f"{10_000 * scale:,} files"),
        ("du", desk.program(["du", "-s", bulk], "bulk")),
        cli=desk.cli(["cache"], "bulk"),
        mcp=desk.mcp("more", "bulk", operation="cache_usage"),
    )
    shutil.rmtree(bulk)


def excluding(bench: Bench, scale: int) -> None:
    desk, word, folder = bench.kernel, "mutex_lock_killable", f"notes{scale}"
    branch, head = (desk.git("rev-parse", *how, "HEAD").strip() for how in (["--abbrev-ref"], []))
    paths = [f"{folder}/open.txt", f"{folder}/shut.txt"]
    desk.git("fast-import", "--quiet", stdin=inputs.commits(branch, head, paths, 200 * scale))
    desk.git("checkout", "HEAD", "--", folder)
    others = sorted(f"drivers/{each.name}" for each in (desk.root / "drivers").glob("*/"))
    patterns = [paths[1], "block", *others[: 10 * scale - 2]]
    for each in patterns:
        desk.client.invoke(api.exclusion_add, each)

    def found(answer: str) -> bool:
        return word in answer and not any(row.startswith("block/") for row in answer.split("\n"))

    def told(answer: str) -> bool:
        return "open.txt" in answer and "shut.txt" not in answer

    globs = [f"--glob=!/{each}" for each in patterns]
    bench.row(
        *("search", f"{len(patterns)} exclusions"),
        (
            "rg",
            desk.program(["rg", "-n", "--no-config", "--no-ignore-vcs", *globs, word, "."], word),
        ),
        cli=desk.cli(["code", "search", word], word),
        model=desk.model(calling("search", pattern=word), found),
        mcp=desk.mcp("search", found, pattern=word),
    )
    asked = {"kind": "search", "path": folder, "text": inputs.NEEDLE}
    pickaxe = ["git", "log", "--name-only", f"-S{inputs.NEEDLE}", "--", folder, f":!{paths[1]}"]
    bench.row(
        *("history", f"those, {200 * scale:,} commits"),
        ("git log -S", desk.program(pickaxe, told)),
        cli=desk.cli(["history", "search", inputs.NEEDLE, folder], "open.txt"),
        ide=desk.ide([f"/history search {folder} {inputs.NEEDLE}", _ENTER], ["open.txt"]),
        model=desk.model(calling("history", **asked), told),
        mcp=desk.mcp("history", told, **asked),
    )
    for each in patterns:
        desk.client.invoke(api.exclusion_lift, each)


def splat(bench: Bench, scale: int) -> None:
    """The kernel's script needs a vmlinux, and gets a tiny one that has the same functions."""
    desk, place = bench.kernel, "net/ipv4/tcp.c:"
    log, source, vmlinux = (bench.scratch / name for name in ("log.txt", "tiny.c", "vmlinux"))
    log.write_text(inputs.log(200_000 * scale))
    source.write_text(
        "".join(f"int {name}(int a) {{ return a; }}\n" for name in ("main", *inputs.FRAMES))
    )
    subprocess.run(["cc", "-g", "-o", vmlinux, source], check=True)
    decode = ["sh", "-c", 'scripts/decode_stacktrace.sh "$0" <"$1"', vmlinux, log]
    bench.row(
        *("read a splat", f"{200 * scale:,} KB log"),
        ("decode_stacktrace.sh", desk.program(decode, "tiny.c:")),
        cli=desk.cli(["report", log], place),
        ide=desk.ide([f"/report {log}", _ENTER], ["Start the agent on it", place]),
        mcp=desk.mcp("report_import", place, file=str(log)),
    )


def replies(bench: Bench, scale: int) -> None:
    desk, count, mbox = bench.toy, 30 * scale, bench.scratch / "thread.mbox"
    desk.git("checkout", "-qb", name := f"posted{scale}", "main")
    with (desk.root / "ring.c").open("a") as source:
        source.writelines(f"/* Remark {n}. */\n" for n in range(40))
    desk.git("commit", "-qam", "ring: say more\n\nIt was too short.")
    desk.client.invoke(api.series_adopt, base="main", verify=False)
    [patch] = desk.client.invoke(api.series_export, cover=False).files
    mbox.write_text(inputs.thread(Path(patch).read_text(), count))
    b4 = [Path(sys.executable).with_name("b4"), "--offline-mode", "--no-stdin"]
    b4 += ["-c", "b4.attestation-policy=off", "am", "--no-cache", "-m", mbox, "-o", "-"]
    last = f"Is case {count - 1} covered?"
    bench.row(
        *("import replies", f"{count} mails"),
        ("b4 am", desk.program(b4, f"Reviewed-by: Reader {count - 1} "))
        if b4[0].exists()
        else None,
        before=lambda: desk.project.store.execute("DELETE FROM replies"),
        cli=desk.cli(["series", "import", mbox], last),
        ide=desk.ide([f"/replies {mbox}", _ENTER], ["Is case 0 covered?"]),
        mcp=desk.mcp(
            "more", last, operation="series_import", arguments=json.dumps({"file": str(mbox)})
        ),
    )
    desk.client.invoke(api.series_abandon, name)


def guard(bench: Bench, scale: int) -> None:
    desk, file = bench.kernel, bench.scratch / "change.diff"
    file.write_text(diff := inputs.renaming(desk.root, sample_sources(desk.root), 300 * scale))
    bench.row(
        *("guard --diff", f"{300 * scale:,} lines"),
        ("checkpatch.pl", desk.program(["scripts/checkpatch.pl", file], "#if 0", 1)),
        cli=desk.cli(["guard", "--diff", file], "lib/hidden.c", 1),
        mcp=desk.mcp("graph_guard", "lib/hidden.c", diff=diff),
    )


def serving(bench: Bench, scale: int) -> None:
    desk, lines = bench.kernel, 10 * scale
    size, flags = ("the usual tools", []) if scale == 1 else ("--all-tools", ["--all-tools"])
    bench.row(
        *("MCP start and tool list", size),
        ("the SDK's, with one tool", desk.mcp_start(["-c", _EMPTY_SERVER], "nothing")),
        mcp=desk.mcp_start([*KHTUI[1:], "mcp", *flags], "verify_change"),
    )
    asked = {"path": "Makefile", "end_line": lines}
    bench.row(
        *("a trivial call", f"read {lines} lines"),
        ("head", desk.program(["head", f"-{lines}", "Makefile"], "PATCHLEVEL")),
        model=desk.model(calling("read_file", **asked), "PATCHLEVEL"),
        mcp=desk.mcp("read_file", "PATCHLEVEL", **asked),
    )


def ledger(bench: Bench, scale: int) -> None:
    desk, count = bench.kernel, 1000 * scale
    tree = desk.git("rev-parse", "HEAD^{tree}").strip()
    last = inputs.fill_ledger(desk.project.part(Ledger), count, tree)
    size, title, asked = f"{count:,} entries", f"fix_{count}_1", json.dumps({"id": last})
    bench.row(
        *("ledger: list", size),
        cli=desk.cli(["ledger"], title),
        ide=desk.ide([_F5], [title]),
        mcp=desk.mcp("ledger_list", title),
    )
    bench.row(
        *("ledger: one entry", size),
        cli=desk.cli(["ledger", "show", last], "adds_up"),
        ide=desk.ide([_F5, _ENTER], ["adds_up"]),
        mcp=desk.mcp("ledger_entry", "L3 two: pass", id=last),
    )
    bench.row(
        *("ledger: a kept trial", size),
        cli=desk.cli(["ledger", "trial", last], inputs.TRIAL),
        mcp=desk.mcp("more", "adds_up", operation="ledger_trial", arguments=asked),
    )
    option = "+config SENSORS_LM75_KUNIT_TEST"
    bench.row(
        *("ledger: KUnit export", size),
        cli=desk.cli(["ledger", "trial", last, "--kunit"], option),
        mcp=desk.mcp("more", option, operation="ledger_kunit", arguments=asked),
    )


def bisect(bench: Bench, scale: int) -> None:
    """`khtui bisect` boots kernels, so its search runs in this process, with a free test."""
    desk, count, branch = bench.toy, 1000 * scale, f"long{scale}"
    desk.git("fast-import", "--quiet", stdin=inputs.commits(branch, "main^0", ["count"], count))
    history = desk.git("rev-list", "--reverse", f"main..{branch}").split()
    good, bad, first_bad = history[0], history[-1], history[count // 3]
    broken = set(history[count // 3 :])

    def test(commit: str, runs: int) -> Tried:
        return Tried(commit, "bad", 1, 1) if commit in broken else Tried(commit, "good", runs)

    def search() -> float:
        with stopwatch() as taken:
            found = Search(desk.project.part(Git), test, 1).run(good, bad)
        require(first_bad.__eq__, " ".join(found), "The bisection")
        return taken[0]

    run = f"git bisect run sh -c 'read n <count; test $n -lt {count // 3}'"
    script = f"git bisect start {bad} {good} && {run} && git bisect reset"
    peer = "git bisect run", desk.program(["sh", "-c", script], f"{first_bad} is the first")
    bench.row("bisect's search", f"{count:,} commits", peer, cli=search)


_FEATURES = (
    edit,
    replacing,
    series_commit,
    cache,
    excluding,
    splat,
    replies,
    guard,
    serving,
    ledger,
    bisect,
)


def measure(tree: Path, folder: Path, only: list[str], runs: int) -> None:
    (settings := folder / "config/khtui/settings.toml").parent.mkdir(parents=True, exist_ok=True)
    settings.write_text("[verify]\nahead = false\n")
    os.environ.update(XDG_CONFIG_HOME=f"{folder}/config", XDG_CACHE_HOME=f"{folder}/cache")
    for name in ("VISUAL", "EDITOR", "GIT_EDITOR"):
        os.environ.pop(name, None)
    subprocess.run(["git", "clone", "-qs", tree, folder / "linux"], check=True)
    with Desk(folder / "linux") as kernel, Desk(create_project(folder / "toy").root) as toy:
        kernel.git("checkout", "-qb", "timed")
        kernel.git("config", "user.name", "Benchmark")
        kernel.git("config", "user.email", "benchmark@example.org")
        kernel.client.invoke(api.context_graph_scan, text=True)
        print(HEADING)
        for feature in (each for each in _FEATURES if each.__name__ in only):
            for scale in (1, 10):
                feature(Bench(kernel, toy, folder, runs), scale)


def main() -> None:
    names = [each.__name__ for each in _FEATURES]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--runs", type=int, default=3)
    options, started = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(in_order(Step())) as server:
        os.environ.update(server.environ)
        measure(options.tree, Path(folder), options.only, options.runs)
    print(f"took {time.monotonic() - started:.0f} s, at a load of {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
