"""Matching a path against the person's exclusions, and against the names of key files."""

import re
from collections.abc import Sequence
from fnmatch import translate
from functools import lru_cache

KEY_FILES = ("/key files",)
"""As patterns, every file that `is_key_file`. No path of the tree starts with a slash."""

_COPY = r"(?:~|\.(?:bak|backup|old|orig|save|swp|tmp|\d+))*"
_KEY_SUFFIXES = (
    *("pem", "key", "priv", "p8", "pk8", "p12", "pfx", "ppk", "jks", "keystore", "keytab", "kdbx"),
    *("env", "envrc", "netrc", "git-credentials", "tfvars", "tfstate", "ovpn", "secrets?"),
    *("npmrc", "pypirc", "pgpass", "htpasswd", "s3cfg", "dockercfg", "vault-token", r"my\.cnf"),
    *("gitconfig", "gitcookies", r"authinfo(?:\.gpg)?", "msmtprc", "esmtprc", "fetchmailrc"),
    *("mbsyncrc", "offlineimaprc", "(?:neo)?muttrc", "ssh", "gnupg", "aws", "kube"),
    r"docker/config\.json",
    "git/config",  # of a bare repository
    "agents/inbox",  # memory's unapproved candidates, when its folder lies in the tree
)
_NOT_A_TEMPLATE = r"(?![^/]*\b(?:example|sample|template|dist)\Z)"
_KEY_FILE = re.compile(
    rf"\.(?:{'|'.join(_KEY_SUFFIXES)}){_COPY}(?:/|\Z)"
    rf"|/\.env(?:rc)?{_NOT_A_TEMPLATE}[._-][^/]*\Z"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)(?![^/]*\.(?:pub|[ch]|rs|py|sh|rst)\Z)(?:[._~-][^/]*)?\Z"
    rf"|/(?:_netrc|kubeconfig|\.?credentials){_COPY}\Z"
    r"|/\.?(?:credentials|secrets?|client_secret[^/]*|service[_-]account[^/]*)"
    rf"\.(?:json|ya?ml|toml|ini){_COPY}\Z"
)


def is_key_file(path: str) -> bool:
    """Whether no model may open it, whatever it holds. An untracked one is in no snapshot."""
    return bool(_KEY_FILE.search(f"/{path.lower()}"))


def is_excluded(path: str, patterns: Sequence[str]) -> bool:
    """A pattern names a file, or a folder with all below it, and may hold `*` and `?`."""
    if KEY_FILES[0] in patterns and is_key_file(path):
        return True
    return bool(patterns and matcher(tuple(patterns)).match(path))


def without_key_files(patterns: Sequence[str]) -> list[str]:
    """The exclusions that a person made."""
    return [each for each in patterns if each not in KEY_FILES]


def is_glob(pattern: str) -> bool:
    return bool(set(pattern) & set("*?["))


@lru_cache(maxsize=64)
def matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    """For the person's own patterns: it knows nothing of key files."""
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
