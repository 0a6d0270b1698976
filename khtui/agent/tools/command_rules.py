"""Commands that the model may not run. The sandbox enforces most of this; here it is explained."""

import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import PurePosixPath

import tree_sitter
import tree_sitter_bash

from khtui.core.errors import Refused
from khtui.core.text import decode

_MAX_NESTING = 8
_COMPUTED = "\0"
_MAILERS = {"sendmail", "mail", "mailx", "msmtp", "mutt", "neomutt", "swaks", "git-send-email"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_WRAPPERS = {
    *("env", "command", "exec", "builtin", "sudo", "doas", "nice", "nohup", "setsid", "stdbuf"),
    *("time", "timeout", "xargs", "parallel", "busybox", "flock", "ionice", "watch"),
}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_GIT_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}
_GIT_ALLOWED = {
    *("annotate", "apply", "blame", "cat-file", "check-attr", "check-ignore", "cherry", "describe"),
    *("diff", "diff-files", "diff-index", "diff-tree", "for-each-ref", "grep", "help", "log"),
    *("ls-files", "ls-tree", "merge-base", "name-rev", "patch-id", "range-diff", "rev-list"),
    *("rev-parse", "shortlog", "show", "show-ref", "status", "version", "whatchanged"),
}
# Commands that are harmless only when they list.
_GIT_LISTING = {
    "branch": {"", "--show-current", "--list", "-l", "-a", "-r", "-v", "-vv", "--contains"},
    "tag": {"", "--list", "-l", "--contains", "--points-at"},
    "stash": {"list", "show"},
    "remote": {"", "-v", "get-url"},
    "config": {"--get", "--get-all", "--list", "-l"},
    "reflog": {"", "show"},
    "worktree": {"list"},
}


def check_command(command: str, depth: int = 0) -> None:
    """Refuse a command line if any part of it is forbidden, or cannot be judged."""
    tree = tree_sitter.Parser(_bash()).parse(command.encode())
    if tree.root_node.has_error or depth > _MAX_NESTING or _COMPUTED in command:
        raise Refused("That command could not be parsed, so it was not run. Write it more simply.")
    for words in _simple_commands(tree.root_node):
        _check_words(words, depth)


@cache
def _bash() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def _simple_commands(root: tree_sitter.Node) -> Iterator[list[str]]:
    pending = [root]
    while pending:
        node = pending.pop()
        pending += node.named_children
        if node.type == "command" and (name := node.child_by_field_name("name")):
            yield [_word(each) for each in (name, *node.children_by_field_name("argument"))]


def _word(node: tree_sitter.Node) -> str:
    """A word without its quotes, marked when the shell would compute part of it."""
    text = decode(node.text or b"")
    computed = node.type != "raw_string" and ("$" in text or "`" in text)
    try:
        return _COMPUTED * computed + " ".join(shlex.split(text))
    except ValueError:
        return _COMPUTED + text


def _check_words(words: list[str], depth: int) -> None:
    program, arguments = PurePosixPath(words[0]).name, words[1:]
    if program.startswith(_COMPUTED) or "$" in program:
        raise Refused("A program's name may not come from a variable. Write the name out.")
    if program in _MAILERS or (program == "b4" and {"send", "ty"} & set(arguments)):
        raise Refused("Only the developer sends mail.")
    if program == "git":
        _check_git(arguments)
    elif program == "eval":
        check_command(" ".join(arguments).replace(_COMPUTED, ""), depth + 1)
    elif program in _SHELLS:
        _check_shell(arguments, depth)
    elif program == "find" or program in _WRAPPERS:
        for start in _wrapped_starts(program, arguments):
            _check_words(arguments[start:], depth)


def _check_shell(arguments: list[str], depth: int) -> None:
    options = [word for word in arguments if word.startswith("-")]
    operands = [word for word in arguments if not word.startswith("-")]
    if any("c" in option and not option.startswith("--") for option in options):
        for script in operands:
            check_command(script.replace(_COMPUTED, ""), depth + 1)
    elif not operands and "--version" not in options:
        raise Refused("A shell may not read its commands from a pipe. Run them directly.")


def _wrapped_starts(program: str, arguments: list[str]) -> list[int]:
    if program == "find":
        return [at + 1 for at, word in enumerate(arguments[:-1]) if word in _FIND_ACTIONS]
    if program == "command" and arguments[:1] in (["-v"], ["-V"]):
        return []
    judged = {"git", "b4", *_MAILERS, *_SHELLS}
    return [at for at, word in enumerate(arguments) if PurePosixPath(word).name in judged][:1]


def _check_git(arguments: list[str]) -> None:
    words = iter(arguments)
    for word in words:
        if word in _GIT_OPTIONS_WITH_VALUE:
            next(words, "")
        elif not word.startswith("-"):
            if word in _GIT_ALLOWED or next(words, "") in _GIT_LISTING.get(word, ()):
                return
            raise Refused(
                "`git {0}` is refused: only the developer changes the repository, discards work, "
                "pushes or sends. Read with git log, show, diff, blame or grep, and change files "
                "with edit_file.",
                word.lstrip(_COMPUTED),
            )
