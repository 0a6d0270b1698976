"""Text that was masked, cut or decoded on its way to the model is never written back."""

import re

import pytest

from khtui.agent.records import ToolAnswered
from khtui.demo.server import calling
from tests.support.agent import DONE

BODY = "".join(f"int value_{n} = {n};\n" for n in range(20)).encode()
ODD_LINES = {
    "secret": b'char *url = "https://build:made-up-word@example.org/";\n',
    "latin-1": b"/* caf\xe9 au lait */\n",
    "long line": b"/* " + b"word " * 4000 + b"*/\n",
    "many lines": "".join(f"int further_value_{n};\n" for n in range(2000)).encode(),
}
READS = {
    "read_file": calling("read_file", path="a.c"),
    "cat": calling("shell", command="cat a.c"),
}
WRITES = {
    "write_file": lambda text: calling("write_file", path="a.c", content=text),
    "here-document": lambda text: calling("shell", command=f"cat >a.c <<'EOF'\n{text}EOF"),
    "by way of a copy": lambda text: calling(
        "shell", command=f"cat >$TMPDIR/a <<'EOF'\n{text}EOF\nmv $TMPDIR/a a.c"
    ),
}


def write_back(agent, read, write, tidy=str):
    """Read a.c, and write what was shown with one value changed."""

    def script(request):
        answers = [each["content"] for each in request["messages"] if each["role"] == "tool"]
        if len(answers) != 1:
            return DONE if answers else read
        shown = re.sub(r"(?m)^\d+\|", "", answers[0].removesuffix("\n[exit status 0]")) + "\n"
        return write(tidy(shown).replace("= 7;", "= 70;"))

    agent.server.script, agent.flags["agent.max_turns"] = script, 2
    agent.run()
    return [each.text for each in agent.records if isinstance(each, ToolAnswered)][1]


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("odd", ODD_LINES)
def test_what_was_not_shown_is_not_lost_even_when_the_marks_are_dropped(agent, odd, read, write):
    agent.repo.write("a.c", original := BODY[:19] + ODD_LINES[odd] + BODY[19:])
    agent.repo.commit("a")
    for tidy in (str, lambda text: re.sub(r"\[[^\]\n]*\]|\ufffd", "", text)):
        agent.session = agent.client.call("session_new", dict)["id"]
        assert "Use edit_file" in write_back(agent, READS[read], WRITES[write], tidy)
        assert (agent.repo.root / "a.c").read_bytes() == original


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("read", READS)
def test_a_file_that_was_shown_whole_can_be_rewritten(agent, read, write):
    agent.repo.write("a.c", BODY)
    write_back(agent, READS[read], WRITES[write])
    assert agent.repo.read("a.c") == BODY.decode().replace("= 7;", "= 70;")


def test_a_command_may_edit_and_rename_a_file_that_cannot_be_shown(agent):
    agent.repo.write("a.c", original := b"".join(ODD_LINES.values()) + "\ufffd".encode() + BODY)
    agent.repo.commit("a")
    agent.results(READS["cat"], calling("shell", command="sed -i 's/= 7;/= 70;/' a.c; mv a.c b.c"))
    assert (agent.repo.root / "b.c").read_bytes() == original.replace(b"= 7;", b"= 70;")


def test_work_saved_after_the_agents_command_is_not_written_over_unread(agent):
    agent.repo.write("a.c", BODY)
    agent.repo.commit("a")
    agent.results(READS["read_file"], calling("shell", command="sed -i 's/= 7;/= 70;/' a.c"))
    agent.repo.append("a.c", "int mine;\n")
    assert agent.results(WRITES["write_file"](BODY.decode()))[0].failed
    agent.results(READS["read_file"], WRITES["write_file"](BODY.decode()))
    assert agent.repo.read("a.c") == BODY.decode()


@pytest.mark.parametrize(
    "steps",
    [
        [("write_file", "a.new"), ("shell", "mv a.new a.c")],
        [("shell", "rm a.c"), ("write_file", "a.c")],
    ],
)
def test_a_refused_rewrite_does_not_pass_in_two_steps(agent, steps):
    agent.repo.write("a.c", BODY + ODD_LINES["many lines"])
    agent.repo.commit("a")
    calls = [
        calling(tool, command=text)
        if tool == "shell"
        else calling(tool, path=text, content=BODY.decode())
        for tool, text in steps
    ]
    assert "you have not seen as it is" in agent.results(READS["read_file"], *calls)[-1].text
