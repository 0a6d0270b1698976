"""Recognising private keys and tokens in a text, by their shape or as known values."""

import re
from collections.abc import Iterable
from itertools import pairwise
from string import hexdigits

from khtui.privacy.marks import SECRET

_UNMISTAKABLE = 12
"""The length below which a known value is masked only where it is a whole word."""
_PEM_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----")
_PEM_REACH = 20_000
_PEM_BODY = re.compile(r"[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]+={1,2}|[A-Za-z0-9+/]{4,}(?=\s*$)")
_TOKEN = re.compile(
    r"(?<![A-Za-z0-9_-])(?:sk-(?=[\w-]*\d)[\w-]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|xox[abprs]-[\w-]{20,}|A[KS]IA[0-9A-Z]{16}\b|AIza[\w-]{35}"
    r"|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,})"
)
_URL_PASSWORD = re.compile(r"(://([^\s/:@]{0,100}):)([^\s/@\[]{6,200})(?=@)")
_PLACEHOLDER = re.compile(r"(?i)[$%<{*].*|(?:your|my)?[_-]?(?:pass(?:word|wd)?|secret|token)")
_ASSIGNED = re.compile(
    r"(?i)((?:(?:api|access|private|secret|preshared)[_-]?key|(?:(?:api|access|auth)[_-]?)?token"
    r"|secret|password)[\"']?[ \t]*[:= ][ \t]*[\"']?|bearer |authorization: basic )"
    r"([A-Za-z0-9+/_-]{20,}+)(?![(\[])"
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# One line of a key, as a search, a diff or a partial read shows it, and not part of an address.
_KEY_LINE = re.compile(r"(?<![^\s:|>#\"'=\\-])(\+?)([A-Za-z0-9+/]{60,}+={0,2})(?!@|[._-]\w)")
_LAST_KEY_LINE = re.compile(
    rf"({re.escape(SECRET)}\r?\n(?:[^\n]{{0,200}}?[\s:|>-])??\+?)"
    r"(?:[A-Za-z0-9+/]{2,}={1,2}(?=\r?$)|[A-Za-z0-9+/]{4,}(?=\r?\n[^\n]{0,200}-----END ))",
    re.M,
)
_NAMED_OTHERWISE = re.compile(r"(?:\w[\w\[\]]*\s*=\s*[\"']?|sha\d+-)\Z")
_KEY_WORD = re.compile(r"(?i)key|secret|token|pass|priv|cred|auth")
_WORD = re.compile(r"[A-Z]?[a-z]{4,}")


def redact(text: str, values: Iterable[str] = ()) -> str:
    """`text` without its secrets, of which `values` are known. Every line stays where it was."""
    # The longest go first, since one may hold another.
    for value in sorted((v for v in values if v in text), key=lambda each: (-len(each), each)):
        if len(value) >= _UNMISTAKABLE:
            text = text.replace(value, SECRET)
        else:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])", SECRET, text)
    text = without_key_blocks(text)
    text = _TOKEN.sub(SECRET, text)
    text = _URL_PASSWORD.sub(lambda m: m[1] + SECRET if _is_password(m[2], m[3]) else m[0], text)
    text = _ASSIGNED.sub(lambda m: m[1] + SECRET if _is_assigned(m[1], m[2]) else m[0], text)
    lone = _KEY_LINE.sub(lambda m: m[1] + SECRET if _is_key_line(m) else m[0], text)
    return text if lone == text else _LAST_KEY_LINE.sub(rf"\1{SECRET}", lone)


def without_key_blocks(text: str) -> str:
    """`text` with the bodies of PEM keys masked. Source that only names the markers stays."""
    if "PRIVATE KEY" not in text:
        return text
    done, at = [], 0
    for start, end in pairwise(_PEM_EDGE.finditer(text)):
        body = text[start.end() : end.start()]
        if (start[1], end[1]) != ("BEGIN", "END") or len(body) > _PEM_REACH:
            continue
        if re.search(r"[A-Za-z0-9+/]{60}", body) or re.fullmatch(r"[\w\s+/=\\|]{16,}", body):
            lines = (_PEM_BODY.sub(SECRET, line) for line in body.split("\n"))
            done += [text[at : start.end()], "\n".join(lines)]
            at = end.start()
    return "".join([*done, text[at:]])


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def _is_password(user: str, password: str) -> bool:
    return not is_placeholder(password) and password.rstrip("\\") != user


def _is_assigned(name: str, value: str) -> bool:
    """Whether `value` is a secret, and not a C name such as `TOKEN_TYPE_V2_RESERVED`."""
    if _UUID.fullmatch(value):  # drivers call many an identifier a token
        return not name.lower().startswith("token")
    longest = max(re.split(r"[_/]", value), key=len)
    mixed = re.search(r"\d", longest) and re.search(r"[A-Za-z]", longest)
    return bool(mixed and len(longest) >= 16) or (len(value) >= 40 and _is_random(value))


def _is_key_line(found: re.Match[str]) -> bool:
    """Whether it is a key's line. Named data, such as a digest, is one only if the name says so."""
    named = _NAMED_OTHERWISE.search(found.string[max(found.start() - 80, 0) : found.start()])
    return _is_random(found[2]) and not (named and not _KEY_WORD.search(named[0]))


def _is_random(run: str) -> bool:
    """Whether it is base64 of random bytes, and not hex, a path, an alphabet or CamelCase."""
    upper, lower = sum(map(str.isupper, run)), sum(map(str.islower, run))
    in_order = sum(ord(b) - ord(a) == 1 for a, b in pairwise(run))
    in_words = sum(map(len, _WORD.findall(run)))
    return (
        min(upper, lower) > len(run) / 10
        and bool(re.search(r"[\d+]", run))
        and sum(map(run.count, hexdigits)) < len(run) * 0.7
        and in_order < len(run) / 4
        and in_words < len(run) * 0.65
    )
