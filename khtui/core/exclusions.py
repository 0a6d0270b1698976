"""Matching a path against the person's exclusions."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache

KEY_FILES = (
    *("*.pem", "*.key", "*.priv", "*.p12", "*.pfx", "*id_rsa", "*id_ecdsa", "*id_ed25519"),
    *(".env", "*/.env", "*.netrc", "*.git-credentials"),
    "*.agents/inbox",  # memory's unapproved candidates, when its folder lies in the tree
)
"""Files that the model cannot open, whatever they hold. An untracked one is in no snapshot."""


def is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """A pattern names a file, or a folder with all below it, and may hold `*` and `?`."""
    return bool(patterns and matcher(tuple(patterns)).match(path))


def is_glob(pattern: str) -> bool:
    return bool(set(pattern) & set("*?["))


@lru_cache(maxsize=64)
def matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    named = "|".join(map(re.escape, patterns))
    # The usual `*.suffix` is tested apart, which is far quicker over a whole tree's paths.
    suffixes = [each[1:] for each in patterns if re.fullmatch(r"\*[^*?\[]+", each)]
    globs = [each for each in patterns if is_glob(each) and each[1:] not in suffixes]
    choices = [
        rf"(?:{named})(?:/|\Z)",
        *(translate(g + tail) for g in globs for tail in ("", "/*")),
    ]
    if suffixes:
        choices.append(rf"(?s:.*?)(?:{'|'.join(map(re.escape, suffixes))})(?:/|\Z)")
    return re.compile("|".join(choices))
