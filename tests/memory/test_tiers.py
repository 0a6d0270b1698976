"""The folder, hand-edited files, limits, and what reaches a model."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from khtui.agent.records import Preview
from khtui.context.manifest import Snapshot
from khtui.core.errors import KhtuiError
from khtui.memory.documents import compose, parse
from khtui.memory.symptoms import digest, symptom
from khtui.privacy import marks
from tests.support.agent import DONE

ENTRY = "---\ntitle: 环形缓冲区\nsymptoms:\n  - 缓冲区溢出\nfiles: [ring.h]\n---\n\n先检查计数。\n"
SAVED = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "both, after blank lines": lambda text: f"\n\n{text}".replace("\n", "\r\n").encode("utf-8-sig"),
}


def check(agent):
    return agent.client.call("memory_check", list[str])


def recalled(agent, text, **more):
    snapshot = agent.client.call("context_compile", Snapshot, text=text, **more)
    return [each.source for each in snapshot.included if each.source.startswith("memory:")]


def test_init_makes_the_skeleton_outside_the_tree_and_never_overwrites(agent, folder):
    templates = {each.stem for each in (folder / ".agents/templates").iterdir()}
    assert templates == {"spec", "plan", "knowledge", "pitfall", "runbook"}
    assert not agent.repo.git("status", "--porcelain", "--ignored") and not check(agent)
    (folder / "CLAUDE.md").write_text("mine")
    (folder / ".agents/INDEX.md").unlink()
    assert agent.client.call("memory_init", list[str]) == [".agents/INDEX.md"]
    assert (folder / "CLAUDE.md").read_text() == "mine"


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_read_the_same_however_they_were_saved(agent, folder, save):
    (folder / "CLAUDE.md").write_bytes(save("# 原则\n安全第一。\n"))
    (folder / ".agents/INDEX.md").write_bytes(save("- 溢出 → 先检查 → pitfalls/环.md\n"))
    (folder / ".agents/pitfalls/环.md").write_bytes(save(ENTRY))
    agent.repo.write("CLAUDE.md", "The tree's own.\n")
    agent.run(DONE, text="为什么会发生缓冲区溢出呢")
    system, snapshot = (each["content"] for each in agent.server.requests[0]["messages"])
    assert "The tree's own." in system and "principles\n\n# 原则\n安全第一。\n" in system
    assert "pointer\n\n- 溢出 → 先检查 → pitfalls/环.md\n" in system
    assert "(memory:.agents/pitfalls/环.md) <==\n先检查计数。\n\n" in snapshot
    assert not check(agent)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (b"---\ntitle: a\nfiles: [a, b\n---\n", 3),
        (b"---\ntitle: a\n\nsymptoms: error: b\n---\n", 4),
        (b"\n---\r\ntitle: a\r\n", 2),
        (b"---\njust words\n---\n", 2),
        (b"---\na: b\nc:\n  - d\n e: f\n---\n", 5),
        (b"fine\n\xff\n", 2),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_stops_nothing(agent, folder, text, line):
    (folder / ".agents/knowledge/bad.md").write_bytes(text)
    (folder / ".agents/knowledge/good.md").write_text(ENTRY)
    (problem,) = check(agent)
    assert problem.startswith(f"{folder}/.agents/knowledge/bad.md:{line}: ")
    assert recalled(agent, "Tidy ring.h") == ["memory:.agents/knowledge/good.md"]


def test_entries_come_for_their_files_or_symptoms_only(agent, folder):
    (folder / ".agents/knowledge/a.md").write_text(ENTRY)
    (folder / ".agents/runbooks/b.md").write_text("# No front matter\n")
    (folder / ".agents/notes/c.md").write_text(ENTRY)
    (folder / ".agents/INDEX.md").write_text("- stall on CPU 3 | wait | [b](runbooks/b.md)\n")
    a, b = "memory:.agents/knowledge/a.md", "memory:.agents/runbooks/b.md"
    assert recalled(agent, "Look at @ring.h") == [a]
    assert recalled(agent, "rcu: Stall on CPU 12 again") == [b]
    assert recalled(agent, "Which CPU should it install on?") == []
    assert recalled(agent, "Look at @ring.h", dropped=[a], pinned=[b]) == [b]


def test_limits_and_broken_pointers_are_reported(agent, folder):
    agent.flags["memory.l1_characters"] = 200
    (folder / "CLAUDE.md").write_text("A principle.\n" * 20 + "THE END\n")
    (folder / ".agents/INDEX.md").write_text(
        "- a → b → README.md\n- c → d → pitfalls/gone.md\n- e → https://example.org/x.md\n"
    )
    over, broken = check(agent)
    assert "over the limit of 200" in over
    assert broken.endswith("INDEX.md:2: broken pointer: there is no pitfalls/gone.md.")
    agent.run(DONE)
    assert "A principle." in agent.last_request and "THE END" not in agent.last_request


def test_memory_passes_the_firewall_and_a_sessions_prompt_stays_fixed(agent, folder, tmp_path):
    token = "ghp_" + "a1" * 18
    (folder / "CLAUDE.md").write_text(f"Use {token}.\nring_test.c holds PLANS.\nKept.\n")
    (tmp_path / "private.md").write_text("PRIVATE")
    (folder / ".agents/INDEX.md").unlink()
    (folder / ".agents/INDEX.md").symlink_to(tmp_path / "private.md")
    agent.call("context_session_config", exclude=["ring_test.c"])
    agent.run(DONE)
    assert "Kept." in agent.last_request
    assert not [each for each in (token, "PLANS", "PRIVATE") if each in agent.last_request]
    (folder / "CLAUDE.md").write_text("Later.\n")
    agent.run(DONE)
    assert "Later." not in agent.last_request
    assert "next session" in agent.call("context_preview", Preview).memory[0].reason


def test_a_trees_guide_that_is_also_l1_is_sent_once(agent, in_tree):
    agent.run(DONE)
    assert agent.last_request.count("Be careful.") == 1


def test_failures_group_by_their_telling_line():
    def key(output, command="make"):
        return digest(symptom("shell", command, f"{output}\n[exit status 2]"))

    first = "cc -c a.c\na.c:3:9: error: 'x' undeclared\nmake: *** [Makefile:4: a.o] Error 1"
    assert key(first) == key("b/c.c:70:1: error: \u2018x\u2019 undeclared")
    assert key(first) != key("a.c:3:9: error: expected ';'")
    assert key("", "./a") != key("", "./b")
    assert not symptom("shell", "grep -r x .", "[exit status 1]")


@given(st.text(alphabet="-\n :[]{}&*!|>'\"a环\t?", max_size=40))
def test_any_front_matter_is_read_or_explained(text):
    with suppress(KhtuiError):
        assert isinstance(parse(f"---\n{text}\n---\nbody", "f").title, str)


@given(st.text(max_size=60))
def test_what_is_composed_reads_back(title):
    document = parse(compose({"title": title}, "body"), "f")
    assert (document.value("title"), document.body) == (" ".join(title.split()), "body\n")


@pytest.mark.parametrize("mark", marks.ALL)
def test_no_mark_of_what_was_left_out_is_written_back(agent, folder, mark):
    with pytest.raises(KhtuiError, match="not shown"):
        agent.client.call("memory_write", str, file="notes/a.md", content=f"One {mark}\n")
    (folder / ".agents/notes/a.md").write_text(f"{mark}\n")
    agent.client.call("memory_write", str, file="notes/a.md", content=f"{mark}\nIt was there.\n")


def test_a_tier_that_was_cut_cannot_be_written_back(agent, folder):
    agent.flags["memory.l1_characters"] = 1000
    (folder / "CLAUDE.md").write_text("A principle.\n" * 100)
    agent.run(DONE)
    assert f"{marks.CUT} CLAUDE.md has the rest." in agent.last_request


def test_a_diff_of_an_excluded_file_in_memory_stays_out_of_the_prompt(agent, folder):
    diff = "diff --git a/ring.h b/ring.h\n--- a/ring.h\n+++ b/ring.h\n@@ -1 +1 @@\n-a\n+kestrel\n"
    (folder / "CLAUDE.md").write_text(f"Once we did this:\n{diff}It went well.\n")
    agent.client.call("exclusion_add", object, pattern="ring.h")
    agent.run(DONE)
    assert ("kestrel" in agent.last_request, "It went well." in agent.last_request) == (False, True)
