"""The ledger pane, driven by keys against a real workspace."""

import os
from contextlib import asynccontextmanager

import pytest

from khtui.demo.server import ScriptedServer, Step, calling, in_order
from khtui.demo.story import create_project
from khtui.ledger.store import Ledger
from khtui.service.local import LocalClient
from khtui.tui.app import KhtuiApp
from khtui.tui.panes.ledger.rows import OF_A_SERIES, TO_START, filed_under_patches
from khtui.tui.panes.ledger.steps import STEPS
from khtui.tui.selfcheck import screen_text, until
from tests.support.ide import keys, started
from tests.support.repos import Repo

FIX = calling("edit_file", path="ring.c", old="count > RING", new="count == RING")


@pytest.fixture
def ring(tmp_path, monkeypatch):
    monkeypatch.setenv("KH_SANDBOX", "false")
    create_project(tmp_path / "ring")
    return Repo(tmp_path / "ring")


@asynccontextmanager
async def ide(workspace, *steps):
    with ScriptedServer(in_order(*steps)) as server:
        app = KhtuiApp(LocalClient(workspace, {**os.environ, **server.environ}))
        async with app.run_test(size=(80, 24)) as pilot:
            await started(pilot)
            yield pilot


async def test_an_attempt_is_opened_queued_rebased_and_finished(ring, open_workspace):
    workspace = open_workspace(ring)
    async with ide(workspace, FIX, Step("Mended.")) as pilot:
        await keys(pilot, *"fix", "enter", shows="Mended.")
        await keys(pilot, "f5", shows="✓     -     ✓")
        await keys(pilot, "enter", shows="The guards found nothing")
        await keys(pilot, "q", "d", shows="ring->count == RING_SIZE")
        await keys(pilot, "q", "o", shows="$ make")
        await keys(pilot, "q", "Q", shows="A name for the new series")
        await keys(pilot, "s", "enter", shows="The summary")
        await keys(pilot, *"fix", "enter", shows="Why is it needed")
        await keys(pilot, *"Why", "enter", shows="The commit message")
        await keys(pilot, "ctrl+s", shows="1/1 pass")
        assert ring.git("log", "-1", "--format=%B", "s") == "ring: fix\n\nWhy\n\n"
        assert ring.git("branch", "--show-current") == "s\n"
        assert "queued: " not in screen_text(pilot.app)
        await keys(pilot, "g", "j", "j", "w", shows="└ queued: ")
        ring.sh("git switch -q main; echo moved >NEWS; git add NEWS; git commit -qm moves")
        await keys(pilot, shows="1/1 stale")
        await keys(pilot, "g", "r", shows="Rebase s onto")
        await keys(pilot, "y", shows="1/1 pass")
        assert ring.git("rev-parse", "s~") == ring.git("rev-parse", "HEAD")
        await keys(pilot, "g", "Z", shows="Finish s?")
        await keys(pilot, "y", shows="finished")
        await until(pilot, lambda: not workspace.call("series_list"), "its end")


async def test_a_person_waives_a_finding_and_approves_a_rule(ring, open_workspace):
    workspace = open_workspace(ring)
    ring.append("ring.c", "#if 0\nint old;\n#endif\n")
    workspace.call("verify_and_record")
    workspace.call("rule_propose", {"forbids": "adding", "code": "a[i]", "reason": "[b]no[/b]"})
    async with ide(workspace) as pilot:
        await keys(pilot, "f5", shows="`a[i]` in the tree: [b]no[/b]")
        await keys(pilot, "a", shows="Run this rule")
        await keys(pilot, "y", shows="approved")
        await keys(pilot, "G", "W", shows="G3 reject ring.c")
        await keys(pilot, "enter", shows="Why?")
        await keys(pilot, *"ok", "enter", shows="G3 in ring.c: ok")
    assert workspace.call("graph_guard").verdict == "pass"
    assert workspace.call("rule_list")[0].state == "approved"


async def test_a_long_ledger_is_paged_and_filtered(ring, open_workspace):
    workspace = open_workspace(ring)
    with workspace.project.part(Ledger).step() as (_, append):
        for number in range(300):
            append("attempt", f"try {number}.", "fail")
    async with ide(workspace) as pilot:
        await keys(pilot, "f5", shows="try 299.")
        await keys(pilot, "G", shows="older entries")
        await keys(pilot, "enter", shows="try 99.")
        await keys(pilot, "slash", shows="Show entries whose")
        await keys(pilot, *"y 7.", "enter", shows="try 7.")
        assert "try 8." not in screen_text(pilot)


async def test_an_entry_opens_its_conversation_at_its_verdict(ring, open_workspace):
    chatter = Step("\n\n".join(f"Aside {n}." for n in range(100)))
    async with ide(open_workspace(ring), FIX, Step("Mended."), chatter) as pilot:
        await keys(pilot, *"fix", "enter", shows="It builds")
        await keys(pilot, *"more", "enter", shows="Aside 99.")
        await keys(pilot, "f5", shows="✓     -     ✓")
        await keys(pilot, "G", "s", shows="(ledger entry 1)")
        assert "Aside 99." not in screen_text(pilot)


async def test_a_tidying_is_queued_as_a_cleanup_after_a_bad_name(ring, open_workspace):
    ring.append("ring.c", "/*spaced*/\n")
    ring.commit("a comment")
    ring.replace("ring.c", "/*spaced*/", "/* spaced */")
    async with ide(open_workspace(ring)) as pilot:
        await keys(pilot, "f5", shows="S C queue")
        await keys(pilot, "S", "C", shows="A name for the new series")
        await keys(pilot, "s", "space", "x", "enter", shows="cannot name a git branch")
        await keys(pilot, "end", "backspace", "backspace", "enter", shows="The summary")
        await keys(pilot, *"tidy", "enter", "enter", shows="The commit message")
        await keys(pilot, "ctrl+s", shows="Is it meant as a cleanup?")
        await keys(pilot, "y", shows="1/1 pass")


def test_attempts_stay_with_their_patch_through_a_reorder(ring, open_workspace):
    workspace = open_workspace(ring)
    workspace.call("series_new", {"name": "s", "switch": True})
    for path in ("ring.c", "ring.h"):
        ring.append(path, f"extern int in_{path[-1]};\n")
        assert workspace.call("series_commit", {"message": f"{path}: add"}).verdict == "queued"
    series = workspace.call("series_reorder", {"order": [2, 1]})
    filed = filed_under_patches([series], workspace.call("ledger_list"))
    for patch in series.patches:
        assert {row.title for row in filed[patch.commit] if row.tree} == {patch.subject}


def test_each_key_that_is_shown_takes_its_step():
    names = {f"S {step.key}": step.name for step in STEPS}
    assert [names[key] for key, _label in (*OF_A_SERIES, *TO_START)] == [
        *("commit", "fixup", "signoff", "replies"),
        *("commit", "report", "review", "backport"),
    ]


async def test_a_reload_leaves_the_cursor_on_a_heading(ring, open_workspace):
    workspace = open_workspace(ring)
    workspace.call("series_new", {"name": "s", "switch": True})
    ring.append("ring.h", "extern int more;\n")
    workspace.call("series_commit", {"message": "ring: add"})
    async with ide(workspace) as pilot:
        await keys(pilot, "f5", shows="1/1")
        await pilot.press("g", "j")
        with workspace.project.part(Ledger).step() as (_, append):
            append("attempt", "News", "fail")
        await pilot.app.side.reload()
        await keys(pilot, "j", "w", shows="└ queued: ")
