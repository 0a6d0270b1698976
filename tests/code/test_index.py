import ctypes
import errno
import os
import shutil
import threading
import time
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from khtui.code import operations
from khtui.code.index import worker
from khtui.code.index.builder import Indexer
from khtui.code.index.helper_process import HelperProcess, ProcessLost
from khtui.code.index.segments import Rank, Segment, content_key, word_hash
from khtui.code.index.words import WordIndex
from khtui.context.compiler.compile import compile_context
from khtui.context.manifest import Selection
from khtui.core.call import Caller
from khtui.core.cancel import Cancel
from khtui.core.errors import KhtuiError
from khtui.core.files import locked
from khtui.kernel.git import Git
from khtui.kernel.watching import TreeWatch
from tests.support.repos import Repo

MANY = {f"d{n % 7}/f{n}.c": f"int f{n}(void)\n{{\n\tshared();\n}}\n" for n in range(300)}


def places(ask, name):
    return [(hit.path, hit.line) for hit in ask("code_definition", name=name).results]


def segments(ask):
    return sorted(ask.project.part(WordIndex).folder.glob("*.words"))


def until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def many(make_repo, monkeypatch):
    monkeypatch.setattr("khtui.code.index.builder.BATCH_FILES", 100)
    return make_repo(MANY)


@pytest.mark.parametrize("route", ["watcher", "git", "watcher lost"])
def test_every_answer_reflects_the_tree_as_it_is_now(many, asker, monkeypatch, tmp_path, route):
    if route != "git":
        monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", 0)
    (many.root / "alias").symlink_to("d1")
    ask = asker(many)
    assert places(ask, "f1") == [("d1/f1.c", 1)]
    watch = ask.project.part(TreeWatch)
    if route == "watcher lost":
        watch.close()

    for number in range(10):  # the same size, and within one tick of the clock
        many.write("d1/f1.c", f"int v{number};\n")
        assert places(ask, f"v{number}") == [("d1/f1.c", 1)]
    assert places(ask, "f1") == []
    many.write("new/deep/n.c", "int untracked;\n")
    assert places(ask, "untracked") == [("new/deep/n.c", 1)]
    many.write("new/deep/n.c", "\nint untracked;\n")
    assert places(ask, "untracked") == [("new/deep/n.c", 2)]
    (many.root / "d2").rename(many.root / "moved")
    assert places(ask, "f2") == [("moved/f2.c", 1)]
    many.write("moved/f2.c", "int after_the_move;\n")
    assert places(ask, "after_the_move") == [("moved/f2.c", 1)]
    shutil.rmtree(many.root / "d3")
    assert places(ask, "f3") == []
    many.write("tests.d/t.c", "int dotted;\n")
    assert places(ask, "dotted") == [("tests.d/t.c", 1)]
    (many.root / "tests.d").rename(tmp_path / "moved out")
    assert "tests.d/t.c" not in ask("dependency_discover_modules", limit=999).render()
    many.commit("changes")
    many.git("checkout", "-q", "HEAD~")
    assert places(ask, "f1") == [("d1/f1.c", 1)]
    assert places(ask, "f3") == [("d3/f3.c", 1)]
    assert places(ask, "untracked") == []
    assert watch.watching == (route == "watcher")


@pytest.mark.parametrize("call", ["inotify_init1", "inotify_add_watch"])
def test_when_watches_run_out_git_answers(many, asker, monkeypatch, call):
    def none_left(*_):
        ctypes.set_errno(errno.ENOSPC)
        return -1

    monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", 0)
    monkeypatch.setattr(f"khtui.kernel.watching._LIBC.{call}", none_left)
    ask = asker(many)
    assert places(ask, "f1") == [("d1/f1.c", 1)]
    many.write("d1/f1.c", "\nint f1;\n")
    assert places(ask, "f1") == [("d1/f1.c", 2)]
    assert not ask("context_graph_scan").watching


def test_a_turn_neither_lists_nor_indexes_the_tree_again(many, call_in, monkeypatch):
    def turn(name):
        return compile_context(call, f"fix {name}()", Selection()).text

    monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", 0)
    monkeypatch.setattr("khtui.kernel.git_state._SETTLED_NANOSECONDS", 0)
    operations.context_graph_scan(call_in(many))
    call = replace(call_in(many), caller=Caller.MODEL)  # as after a restart
    assert "int f1(void)" in turn("f1")
    assert "int f2(void)" in turn("f2")
    asked, attempt = [], Git.attempt

    def recorded(git, *arguments, **options):
        asked.append(arguments[0])
        return attempt(git, *arguments, **options)

    monkeypatch.setattr(Git, "attempt", recorded)
    many.write("d1/f1.c", "int just_written(void)\n{\n}\n")
    assert "int just_written(void)" in turn("just_written")
    assert not {"status", "ls-files", "ls-tree"} & set(asked)
    assert not call.project.jobs.states()


def test_an_edited_include_or_makefile_redirects_a_call(repo, asker):
    def target():
        found = ask("dependency_find_callees", name="helper", path="drivers/widget/widget.c")
        return found.results[0].targets[0].path

    ask = asker(repo)
    assert "private" in target()
    repo.replace("drivers/widget/Makefile", "private", "unused")
    assert "unused" in target()
    repo.replace("drivers/widget/widget.c", "<regs.h>", '"private/regs.h"')
    assert "private" in target()


def test_a_worktree_shares_the_index(many, asker, tmp_path):
    first = asker(many)
    first("context_graph_scan")
    many.git("worktree", "add", "-q", str(tmp_path / "other"))
    second = asker(Repo(tmp_path / "other"))
    assert places(second, "f9") == [("d2/f9.c", 1)]
    assert [job.kind for job in first.project.jobs.states()] == ["index"]
    assert not second.project.jobs.states()


def test_a_killed_worker_is_reported_and_its_finished_batches_are_kept(many, asker, monkeypatch):
    ask, answer, batches = asker(many), HelperProcess.ask, []
    ask.project.jobs.cpus = 1

    def killed_at_the_second_batch(helper, batch):
        batches.append(batch)
        if len(batches) == 2:
            helper.kill()
        return answer(helper, batch)

    monkeypatch.setattr(HelperProcess, "ask", killed_at_the_second_batch)
    monkeypatch.setattr("khtui.code.index.words.LOOSE_FILES", 0)
    with pytest.raises(KhtuiError, match="resume"):
        ask("context_graph_scan")
    assert ask("context_graph_scan").complete
    assert batches[2:] == [batches[1], batches[3]]
    assert ask("dependency_find_callers", name="shared", limit=999).total == 300


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("damage", ["emptied", "a flipped bit", "noise", "deleted"])
def test_a_damaged_index_is_rebuilt(many, asker, damage, restart):
    ask = asker(many)
    ask("context_graph_scan")
    for path in segments(ask):
        data = path.read_bytes()
        flipped = data[:9] + bytes([data[9] ^ 1]) + data[10:]
        path.write_bytes({"a flipped bit": flipped, "noise": data[::-1]}.get(damage, b""))
        if damage == "deleted":
            path.unlink()
    page = (asker(many) if restart else ask)("dependency_find_callers", name="shared", limit=999)
    assert (page.total, page.partial) == (300, False)


def test_a_model_gets_a_flagged_answer_rather_than_a_wait(many, call_in):
    call = call_in(many)
    model = replace(call, caller=Caller.MODEL)
    with locked(call.part(WordIndex).folder / "lock", Cancel()):
        operations.code_index_start(call)
        page = operations.code_definition(model, "f1")
    assert (page.partial, page.total_is_lower_bound) == (True, True)
    assert "still being indexed" in page.render()
    call.part(Indexer).wait(call)
    page = operations.code_definition(model, "f1")
    assert (page.partial, page.total) == (False, 1)


def test_a_huge_dense_file_is_indexed_whole_in_bounded_memory(tmp_path):
    table = b"int table[] = {\n" + b"\tA, B, C, D,\n" * 1_800_000 + b"};\n"
    across = b" " * (-len(table) % worker._SLICE_BYTES - 8) + b"\nint straddling(void);\n"
    files = {"a.c": b"int before;", "huge.h": table + across, "z.c": b"int after;"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    keys = {name: content_key(data, 40) for name, data in files.items()}
    tracemalloc.start()
    try:
        worker.index_batch(str(tmp_path), tmp_path, keys)
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()
    with closing(Segment(next(tmp_path.glob("*.words")))) as segment:
        for word, name, rank in (
            (b"before", "a.c", Rank.DECLARES),
            (b"straddling", "huge.h", Rank.DEFINES),
            (b"after", "z.c", Rank.DECLARES),
        ):
            assert list(segment.holding(word_hash(word), Rank.MENTIONS)) == [(keys[name], rank)]


def test_indexing_has_low_priority_until_someone_waits(many, call_in, monkeypatch):
    call, answer, seen = call_in(many), HelperProcess.ask, []
    indexer, usual = call.part(Indexer), os.getpriority(os.PRIO_PROCESS, 0)
    call.project.jobs.cpus = 1

    def observed(helper, batch):
        group = Path(f"/proc/{helper._process.pid}/autogroup")
        of_session = int(group.read_text().split()[-1]) if group.exists() else None
        seen.append((os.getpriority(os.PRIO_PROCESS, helper._process.pid), of_session))
        indexer._awaited.wait(60)
        return answer(helper, batch)

    monkeypatch.setattr(HelperProcess, "ask", observed)
    monkeypatch.setattr("khtui.code.index.words.LOOSE_FILES", 0)
    indexer.start(call)
    until(lambda: seen)
    indexer.wait(call)
    assert [nice for nice, _ in seen] == [max(10, usual), usual, usual]
    assert [of_session for _, of_session in seen] in ([10, 0, 0], [None] * 3)


@pytest.mark.parametrize("cause", ["cancelled", "No space left on device"])
def test_indexing_that_stopped_says_why_and_stays_stopped(many, call_in, monkeypatch, cause):
    call = call_in(many)

    def stopped(helper, batch):
        if cause == "cancelled":
            call.project.jobs.cancel(call.project.jobs.states()[0].id)
            raise ProcessLost
        return cause

    with monkeypatch.context() as patch:
        patch.setattr(HelperProcess, "ask", stopped)
        with pytest.raises(KhtuiError, match=cause):
            operations.context_graph_scan(call)
    page = operations.code_definition(replace(call, caller=Caller.MODEL), "f1")
    assert (page.partial, cause in page.note) == (True, True)
    assert len(call.project.jobs.states()) == 1
    assert operations.code_definition(call, "f1").total == 1


def test_indexing_ends_while_a_build_holds_every_cpu(many, asker):
    ask = asker(many)
    with ask.project.jobs.holding_cpus(ask.project.jobs.cpus, Cancel()):
        asking = threading.Thread(target=ask, args=["context_graph_scan"])
        asking.start()
        asking.join(60)
        assert not asking.is_alive()


def test_old_contents_are_pruned(many, asker, monkeypatch):
    monkeypatch.setattr("khtui.code.index.words._MOST_BYTES", 0)
    ask = asker(many)
    (ask.project.cache_dir / "index1").mkdir()
    ask("context_graph_scan")
    assert not (ask.project.cache_dir / "index1").exists()
    old = segments(ask)
    for path in MANY:
        many.append(path, "int more;\n")
    assert ask("code_references", name="more", limit=999).total == 300
    assert not set(old) & set(segments(ask))


def test_awkward_files_leave_the_rest_working(many, asker, monkeypatch):
    monkeypatch.setattr("khtui.kernel.watching.WATCH_FROM_FILES", 0)
    many.write("regs.h", "".join(f"#define REGISTER_{n:<60}0x1\n" for n in range(300_000)))
    many.write("latin.c", b"/* caf\xe9 */\nint latin(void) { f1(); }\n\xff\x00")
    many.write("half.c", "int before(void)\n{\n}\nint half(void)\n{\n\tif (a /* ")
    many.write("deep.c", "int deep = " + "(" * 20_000)
    many.write(os.fsdecode(b"caf\xe9 [x].c"), "int odd_name;\n")
    (many.root / "loop").symlink_to(".")
    (many.root / "self.c").symlink_to("self.c")
    many.commit("awkward")
    (many.root / "d4/f4.c").unlink()
    os.mkfifo(many.root / "d4/f4.c")
    ask = asker(many)
    assert places(ask, "REGISTER_299999") == [("regs.h", 300_000)]
    assert [hit.name for hit in ask("dependency_find_callers", name="f1").results] == ["latin"]
    assert places(ask, "before") + places(ask, "half") == [("half.c", 1), ("half.c", 4)]
    assert len(places(ask, "odd_name")) == 1
    assert many.khtui_json("code", "def", "odd_name")[1]["total"] == 1
    assert places(ask, "f4") == []
    assert ask("code_references", name="deep").total == 1
    excerpt = ask("code_read", path="regs.h", line=300_000)
    assert (excerpt.first_line, excerpt.total_lines) == (280_001, 300_000)


def test_a_repository_without_commits_or_with_crlf_checkouts(tmp_path, many, asker):
    empty = Repo(tmp_path)
    empty.git("init", "-q")
    empty.write("a.c", "int a;\n")
    assert places(asker(empty), "a") == [("a.c", 1)]
    many.git("config", "core.autocrlf", "true")
    for path in MANY:
        (many.root / path).unlink()
    many.git("checkout", ".")
    assert places(asker(many), "f5") == [("d5/f5.c", 1)]
