"""Whatever tool a model reads by, it gets neither secrets nor hidden files."""

import base64
import json
import random
import textwrap

import pytest

from khtui.agent.records import Noted, Preview
from khtui.context.reader import clean, screen
from khtui.core.errors import KhtuiError, Refused
from khtui.core.exclusions import is_key_file
from khtui.core.operations import REGISTRY, Effect, operation, operations
from khtui.core.phrases import joined, phrase
from khtui.demo.server import calling
from khtui.privacy.marks import EXCLUDED_LINE, LINE_CUT, SECRET
from khtui.privacy.secrets import redact
from khtui.verify.report import Finding
from tests.support.agent import DONE
from tests.support.repos import Repo

LINES = textwrap.wrap(base64.b64encode(random.Random(2).randbytes(300)).decode(), 64)
PEM = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *LINES, "-----END " + "PRIVATE KEY-----\n"])
ALPHABET = "".join(map(chr, [*range(65, 91), *range(97, 123), *range(48, 58)]))


def test_which_names_are_key_files():
    keys = ".env a/.env.local .ENV.Production prod.env .envrc x/Server.PEM a.key.bak id_rsa_work"
    keys += " .npmrc .pgpass .aws/config credentials.json x.git/config .msmtprc a.jks .env~"
    others = (
        "env.c .env.example id_rsa.pub keys/key.c a.keymap security/credentials.rst x509.genkey"
    )
    others += " secrets/index.rst .environment.h grid_rsa.c .gitignore efi_secret/Kconfig .config"
    assert [each for each in keys.split() if not is_key_file(each)] == []
    assert list(filter(is_key_file, others.split())) == []


@pytest.mark.parametrize(
    "text",
    [
        f'\t"{ALPHABET}+/";',
        f"{ALPHABET[26:52]}{ALPHABET[:26]}0123456789",
        f'.expected_digest = "{LINES[0]}",',
        f"https://example.org/list/{LINES[0]}@mail.example.org/",
        f"see https://example.org/document/d/{LINES[0]}/edit",
        f'<image href="data:image/png;base64,{LINES[0]}"/>',
        '"RequestCount/DeviceHandle/Function/TaskType2/QueueState/RetryInfo"',
        "bus:m01A9cC2DEf07pfn01fn00pa81B3F42DpbE1CAEE94pc0966B517pd00A000B0",
        "queue_token=0a1b2c3d-1111-4222-8333-444455556666",
        "https://user:$PASSWORD@example.org http://router:router@example.org",
    ],
)
def test_data_that_is_no_key_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "form",
    ["{}", "a.txt:3:{}", "a.txt-3-{}", "12|{}", "+{}", "-{}", '\t"{}\\n"', "# {}", "key = '{}'"],
)
def test_lone_lines_of_a_key_are_masked(form):
    chance = random.Random(3)
    for _ in range(300):
        line = base64.b64encode(chance.randbytes(48)).decode()
        assert line[1:] not in redact(form.format(line))


def test_parts_of_a_key_in_an_ordinary_file(agent):
    agent.repo.write("notes.txt", f"{PEM}{'x' * 230} ghp_{'a1B2' * 9}\n{'y ' * 1500}\n")
    results = agent.results(
        calling("search", pattern=f"{LINES[-1][:6]}|ghp_".replace("+", r"\+")),
        calling("shell", command="tail -n 5 notes.txt | head -3"),
        calling("read_file", path="notes.txt", start_line=len(LINES) + 1),
    )
    assert LINES[-1] not in agent.last_request
    assert "ghp_a1" not in agent.last_request
    assert results[-1].text.endswith(LINE_CUT)


def test_the_persons_own_secrets_are_known_wherever_they_turn_up(agent):
    repo = agent.repo
    repo.git("config", "sendemail.smtpPass", "abcd efgh ijkl mnop")
    repo.git("config", "--global", "http.extraHeader", "X-Pass: made-up-header")
    repo.git("remote", "add", "origin", "https://pat:made%2Dup%2Durl@example.org/a.git")
    repo.write(
        "sub/.env.local", "CROSS_COMPILE=aarch64-linux-gnu-\nDB_PASSWORD='made up 7'\nPW=linux\n"
    )
    repo.write(".netrc", "machine example.org login pat password made-up-netrc\n")
    secrets = [
        "abcd efgh ijkl mnop",
        "made-up-header",
        "made-up-url",
        "made up 7",
        "made-up-netrc",
        "PW=linux",
    ]
    repo.write("log.txt", "\n".join([*secrets, "aarch64-linux-gnu-gcc example.org"]))
    expected = [f"{n}|{SECRET}" for n in range(1, 7)] + ["7|aarch64-linux-gnu-gcc example.org"]
    assert agent.results(calling("read_file", path="log.txt"))[0].text.split("\n") == expected
    assert json.loads(repo.khtui("call", "read_file", '{"path": "log.txt"}').stdout) == "\n".join(
        expected
    )


def test_a_new_operation_is_screened_without_asking(project, open_workspace, monkeypatch):
    def careless(call, path: str = "") -> list[Finding | str]:
        call.progress(PEM)
        if path:
            raise KhtuiError(PEM)
        diff = "diff --git {0} {0}\n--- {0}\n+++ {0}\n@@ -1 +1 @@\n-{1}\n+{1}\n".format
        return [
            Finding("L1", "gcc", "vendor/a.c", 1, "kestrel"),
            "/cache/checkout/vendor/a.c:1:2: error: kestrel\n    1 | kestrel\nnext",
            diff("x/vendor/a b.c", "kestrel") + diff('"b/\\303\\251/.env"', "kestrel"),
            diff("linux.orig/vendor/a.c\t2020-01-01", "kestrel").partition("\n")[2],  # as quilt
            diff("vendor/a.c", "kestrel") + diff("ring.c", "stays") + PEM,
        ]

    monkeypatch.setitem(REGISTRY, "careless", None)
    operation(Effect.READS)(careless)
    workspace, heard = open_workspace(project), []
    workspace.call("exclusion_add", {"pattern": "vendor"})
    result = workspace.call("careless", for_model=True, on_progress=heard.append)
    with pytest.raises(KhtuiError) as failure:
        workspace.call("careless", {"path": "ring.c"}, for_model=True)
    said = repr((result, heard, str(failure.value)))
    assert [each for each in ("kestrel", *LINES) if each in said] == []
    assert (result[0].fails, result[1]) == (True, f"{EXCLUDED_LINE}\nnext")
    assert "+stays" in said
    for path in ("./vendor/a.c", ".env.local"):
        with pytest.raises(Refused):
            workspace.call("careless", {"path": path})


@pytest.mark.parametrize("name", ["old.c", 'o "d".c', "o d.c"])
@pytest.mark.parametrize(
    "setting", ["color.diff=always", "diff.noprefix=true", "i18n.logOutputEncoding=UTF-16"]
)
def test_gits_settings_let_no_excluded_line_through(make_repo, open_workspace, name, setting):
    body = "".join(f"int number_{n};\n" for n in range(9))
    repo = make_repo({name: f"{body}int kestrel;\n"})
    repo.git("mv", name, "new.c")
    repo.write("new.c", f"{body}int other;\n")
    repo.commit("move")
    repo.git("config", *setting.split("="))
    workspace = open_workspace(repo)
    workspace.call("exclusion_add", {"pattern": name})
    shown = workspace.call("history", {"kind": "log", "path": "new.c"})
    assert ("kestrel" in shown, "excluded" in shown) == (False, True)
    assert "No commit" in workspace.call(
        "history", {"kind": "search", "text": "number_1", "revision": "HEAD~"}
    )


def test_an_exclusion_that_matches_nothing_says_so(agent):
    agent.flags["context.exclude"] = ["*.rs", "*.h", "ring.c"]
    agent.run(calling("read_file", path="Makefile"), DONE)
    agent.call("context_session_config", exclude=["rnig.c"])
    notes = [each.text for each in agent.view().records if isinstance(each, Noted)]
    assert [each.split()[2] for each in notes if "matches nothing" in each] == ["*.rs", "rnig.c"]
    assert agent.call("context_preview", Preview).unmatched == ["*.rs", "rnig.c"]
    assert "matches nothing" in agent.repo.khtui("call", "exclusion_add", '{"pattern": "x"}').stdout


def test_an_exclusion_on_the_command_line_starts_at_the_current_folder(agent):
    repo = agent.repo
    for path in ("sub/a.txt", "sub/b1.txt", "sub/deep/c.txt"):
        repo.write(path, "kestrel\n")
    given = ("a.txt", "b*.txt", "sub/deep", "../ring.h", "typo")
    words = [word for each in given for word in ("--exclude", each)]
    done = Repo(repo.root / "sub").khtui(
        "--task", "Look.", "--json", *words, **agent.server.environ
    )
    session = json.loads(done.stdout.split("\n")[0])["session"]
    preview = json.loads(
        repo.khtui("call", "context_preview", json.dumps({"session": session})).stdout
    )
    assert preview["exclusions"] == [
        "ring.h",
        "sub/a.txt",
        "sub/b*.txt",
        "sub/deep",
        "sub/typo",
        "typo",
    ]
    assert (done.stderr.count("matches nothing"), "sub/typo" in done.stderr) == (2, True)


TOKEN = "ghp_" + "a1B2" * 9
QUOTED = "vendor/a.c:1: int kestrel;"


@pytest.mark.parametrize(
    "said",
    [
        phrase("It said {0}.", TOKEN),
        phrase("It said {0:.12}.", TOKEN),
        phrase("It said {0}.", "nothing", TOKEN),
        phrase("It said {0!r}.", PEM),
        phrase("It said {0!r}.", "made\\up\\by'the\"person"),
        phrase("It said: {0}", QUOTED),
        phrase("It said {0!r} and {1}.", f"one\n{QUOTED}", TOKEN),
        phrase("Then {0}", phrase("it said {0:.3}", f"one\n{QUOTED}\n{TOKEN}")),
        joined("\n", [phrase("It said:"), "vendor/a.c:1: error", "    1 | kestrel"]),
    ],
)
def test_a_phrases_values_reach_neither_the_model_nor_the_transcript(agent, monkeypatch, said):
    def memory_read(call) -> str:
        raise KhtuiError(said)

    monkeypatch.setitem(REGISTRY, "memory_read", operations()["memory_read"])
    operation(Effect.READS)(memory_read)
    agent.repo.git("config", "sendemail.smtpPass", "made\\up\\by'the\"person")
    agent.client.call("memory_init", object)
    agent.client.call("exclusion_add", object, pattern="vendor")
    (result,) = agent.results(calling("memory_read"))
    assert "t said" in result.text
    (transcript,) = (agent.repo.root / ".git").rglob("transcript.jsonl")
    for seen in (agent.last_request, transcript.read_text()):
        assert [
            each for each in ("kestrel", "ghp_a1", "by'the", "by\\\\'", *LINES) if each in seen
        ] == []


def test_a_screened_phrase_can_still_be_translated(project, call_in):
    call = call_in(project)
    for mask in (clean, screen):
        kept = mask(call, phrase("It said {0:.3} {1:,} times.", TOKEN, 1000))
        assert (kept.template, kept.values) == ("It said {0:.3} {1:,} times.", (SECRET, 1000))
