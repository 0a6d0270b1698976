"""Picking out the person's real secrets, which are then recognised whatever they look like."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

from khtui.core.text import decode
from khtui.privacy.secrets import is_placeholder, redact

LARGEST_KEY_FILE = 64 * 1024
_SHORTEST_VARIABLE = 12
_SECRET_VARIABLE = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")
_NAME = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|(?<!signing)key|auth|cookie|credentials?)"
_SECRET_SETTING = re.compile(rf"{_NAME}\Z")
_ASSIGNED = re.compile(rf"(?i){_NAME}[\"']?(?:[ \t]*[:=][ \t]*|[ \t]+)(?=(\S[^\r\n]*))")
_SECRET_LINE = re.compile(rf"(?im)^(?:export )?(\w*{_NAME}=[\"']?(\w{{4,}})[\"']?)\r?$")
_FIRST_VALUE = re.compile(r"\"([^\"]*)\"|'([^']*)'|([^\s;,\"']*)")
_IN_URL = re.compile(r"://(?:([^\s/:@]*):)?([^\s/]+)@")
_WORD = re.compile(r"[^\s\"'=:,;]+")
_FILE_OR_CODE = re.compile(r"(?:\.{0,2}|~)/|[\w./-]+\.(?:pem|key|json|c|h)\Z|\w+://|!")


def in_environment(environ: Mapping[str, str], *configured: str) -> set[str]:
    named = (value.strip() for name, value in environ.items() if _SECRET_VARIABLE.search(name))
    values = (*named, *configured)
    return {each for each in values if len(each) >= _SHORTEST_VARIABLE and each[0] != "/"}


def in_git_settings(settings: Iterable[tuple[str, str]]) -> set[str]:
    found: list[str] = []
    for name, value in settings:
        if _SECRET_SETTING.search(name):
            found.append(value)
        elif name.endswith(".extraheader"):
            found += value.split()[-1:]
        elif name.endswith(("helper", "cmd", "command", "tunnel")):
            found += _assigned(value)
        found += _in_urls(f"{name} {value}")
    return set(filter(_is_distinct, found))


def in_key_file(content: bytes) -> set[str]:
    """The secrets in a key file. Its ordinary values, such as a compiler's name, stay readable."""
    if b"\0" in content:
        return set()
    text = decode(content)
    settings = re.sub(r"(?m)^(?:-----.*|\s*#(?!.*=).*)", "", text)
    found = [*_assigned(settings), *_in_urls(text), *filter(_looks_made_up, _WORD.findall(text))]
    # A password too plain to be masked alone is still masked with its name.
    found += [line for line, value in _SECRET_LINE.findall(text) if not _is_distinct(value)]
    return {each for each in found if _is_distinct(each) and redact(each) == each}


def _assigned(text: str) -> Iterator[str]:
    for rest in _ASSIGNED.findall(text):
        yield "".join(_FIRST_VALUE.findall(rest)[0])
        if rest[0] not in "\"'":
            yield rest.partition(" #")[0].strip()


def _in_urls(text: str) -> Iterator[str]:
    for user, last in _IN_URL.findall(text):
        if user:
            yield from (last, unquote(last))
        yield from (each for each in (user, last) if _looks_made_up(each))  # a token as the user


def _looks_made_up(word: str) -> bool:
    if re.fullmatch(r"[0-9a-f]{40}", word) or not re.search(r"\d", word):  # a commit, or words
        return False
    if re.search(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}", word):
        return True
    return len(word) >= 10 and word.lower() != word != word.upper() and "/" not in word


def _is_distinct(value: str) -> bool:
    """Whether it can be masked: masking a plain word spoils the source, and gives it away."""
    plain = re.fullmatch(r"[a-z_]+|[A-Z_]+|[A-Z][a-z]+|\d+", value)
    ordinary = is_placeholder(value) and re.fullmatch(r"\$\w+|\$?[{(<].*|[\w*-]+", value)
    return len(value) >= (10 if plain else 6) and not (ordinary or _FILE_OR_CODE.match(value))
