"""Recognising private keys and API tokens, which never leave the machine."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from khtui.context.marks import SECRET as MASK
from khtui.core.exclusions import KEY_FILES

_SHORTEST_VALUE = 12
_SECRET_NAME = re.compile(r"(?:^|_)(?:API_?KEY|KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")
_PEM_EDGE = r"-----{} [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_PEM_START, _PEM_END = (re.compile(_PEM_EDGE.format(edge)) for edge in ("BEGIN", "END"))
_PEM_REACH = 20_000
_PEM_BODY = re.compile(r"[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]+={1,2}|[A-Za-z0-9+/]{4,}(?=\s*$)")
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9_-])(?:sk-(?=[\w-]*\d)[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{35}"
    r"|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{1,100}:)[^\s/@\[]{6,200}(?=@)")
_ASSIGNED = re.compile(
    r"(?i)((?:api[_-]?key|access[_-]?key|token|secret|password)[\"']?[ \t]*[:= ][ \t]*[\"']?"
    r"|bearer )([A-Za-z0-9+/_-]{20,}+)(?![(\[])"
)
# One line of a key, as a search or a partial read shows it.
_KEY_LINE = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}={0,2}")


def without_key_files(excluded: Sequence[str]) -> list[str]:
    """The exclusions that a person made. One that repeats a key file's pattern is theirs too."""
    return list(Counter(excluded) - Counter(KEY_FILES))


def secret_values(environ: Mapping[str, str], *configured: str) -> tuple[str, ...]:
    """The person's own keys, which are recognised whatever they look like."""
    named = (value.strip() for name, value in environ.items() if _SECRET_NAME.search(name))
    values = {each for each in (*named, *configured) if len(each) >= _SHORTEST_VALUE}
    return tuple(sorted((each for each in values if each[0] != "/"), key=len, reverse=True))


def redact(text: str, values: tuple[str, ...] = ()) -> str:
    """`text` without its secrets. Every line stays where it was."""
    for value in values:
        text = text.replace(value, MASK)
    if "PRIVATE KEY" in text:
        text = _without_key_blocks(text)
    text = _TOKEN.sub(MASK, text)
    text = _URL_PASSWORD.sub(rf"\1{MASK}", text)
    text = _ASSIGNED.sub(lambda m: m[1] + MASK if _is_token(m[2]) else m[0], text)
    return _KEY_LINE.sub(lambda m: MASK if _is_random(m[0]) else m[0], text)


def _without_key_blocks(text: str) -> str:
    """Only a block that has a body counts: source code names these markers too."""
    done, at = [], 0
    while start := _PEM_START.search(text, at):
        end = _PEM_END.search(text, start.end(), start.end() + _PEM_REACH)
        body = text[start.end() : end.start()] if end else ""
        if _KEY_LINE.search(body) or re.fullmatch(r"[\w\s+/=\\|]{16,}", body):
            masked = "\n".join(_PEM_BODY.sub(MASK, line) for line in body.split("\n"))
        else:
            masked = body
        done += [text[at : start.end()], masked]
        at = start.end() + len(body)
    return "".join([*done, text[at:]])


def _is_token(value: str) -> bool:
    """Not a C name such as `TOKEN_TYPE_V2_RESERVED`, whose words are short."""
    longest = max(re.split(r"[_/]", value), key=len)
    return len(longest) >= 16 and bool(
        re.search(r"\d", longest) and re.search(r"[A-Za-z]", longest)
    )


def _is_random(run: str) -> bool:
    """Base64 of random bytes, unlike a hash, a path or a CamelCase register name."""
    upper, lower = sum(map(str.isupper, run)), sum(map(str.islower, run))
    return min(upper, lower) > len(run) / 5 and not run.isalpha()
