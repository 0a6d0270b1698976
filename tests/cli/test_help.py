"""Help, completion in the real shells, and the reference page."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from khtui.cli.arguments import actions_of
from khtui.cli.examples import examples
from khtui.cli.main import COMMANDS, parser_for
from scripts import reference


def run(*words: str, cwd: Path | None = None) -> str:
    return subprocess.run(words, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("completion")
    for shell in ("bash", "zsh", "fish"):
        (folder / shell).write_text(run(sys.executable, "-m", "khtui", "completion", shell))
    (folder / "zsh").rename(folder / "_khtui")
    (folder / "one.patch").touch()
    return folder


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_every_help_page_shows_examples_that_parse(name: str) -> None:
    parser, shown = parser_for(name), set()
    for page in (parser, *actions_of(parser).values()):
        commands = page.format_help().partition("\nexamples:\n")[2].splitlines()
        assert commands, f"`{page.prog} --help` has no example"
        for command in map(str.strip, commands):
            assert command.startswith(page.prog)
            parser.parse_args(shlex.split(command.partition(" >")[0])[len(parser.prog.split()) :])
            shown.add(command)
    assert shown == set(examples(name))


@pytest.mark.parametrize("name", COMMANDS)
def test_json_may_stand_before_or_after_an_action(name: str) -> None:
    parser = parser_for(name)
    for action in actions_of(parser):
        words = shlex.split(examples(name, action)[0].partition(" >")[0])[2:]
        forms = (words, ["--json", *words], [*words, "--json"])
        assert [parser.parse_args(form).json for form in forms] == [False, True, True]


_BASH = """source ./bash; COMP_WORDS=($1); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_shtab_khtui; echo "${COMPREPLY[@]}" """
_FISH = "function khtui; end; source ./fish; complete -C $argv[1] | cut -f1"
# zsh completes only on a terminal.
_ZSH = """zmodload zsh/zpty; zpty z zsh -fi
zpty -w z 'fpath+=$PWD; autoload compinit; compinit -uD'
zpty -w z 'khtui() { echo "<$@[-1]>" END$?; exit }'
zpty -w z "$1"$'\\t'; zpty -r z seen '*END0*'; echo ${${seen##*<}%%>*}"""


@pytest.mark.parametrize(
    "shell", [("bash", "-c", _BASH, "-"), ("fish", "-c", _FISH), ("zsh", "-c", _ZSH, "-")]
)
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("khtui veri", "verify"),
        ("khtui --mode rea", "read-only"),
        ("khtui series export --rf", "--rfc"),
        ("khtui guard --diff on", "one.patch"),
    ],
)
def test_shells_complete(folder: Path, shell: tuple[str, ...], typed: str, offered: str) -> None:
    assert run("timeout", "30", *shell, typed, cwd=folder).split() == [offered]


def test_other_commands_do_not_load_completion_or_translations() -> None:
    code = (
        "import sys, khtui.tui.app; from khtui.cli.main import parser_for; parser_for('');"
        "print(*{'shtab', 'polib'} & {*sys.modules})"
    )
    assert run(sys.executable, "-c", code).split() == []


def test_the_reference_is_up_to_date() -> None:
    page = Path(__file__).parents[2] / "docs" / "reference.md"
    assert page.read_text(encoding="utf-8") == reference.page(), "Run: make reference"


def test_no_example_redirects_into_the_tree() -> None:
    """Mainline's AGENTS.md is a link to its README, which an append would change."""
    shown = "\n".join(example for name in COMMANDS for example in examples(name))
    assert {target[0] for target in re.findall(r" >>? (\S+)", shown)} == {"~"}
