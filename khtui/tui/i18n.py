"""Translations. The IDE's own sentences go through `_`, and the service's through `translated`."""

import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from khtui.core.phrases import Phrase

CHINESE = Path(__file__).with_name("locale") / "zh_CN.po"

_ON_OFFER = re.compile(r"zh([_-](cn|sg|hans([_-]\w+)?))?|(?P<english>en([_-]\w+)?|c|posix)")


def wants_chinese(environ: Mapping[str, str]) -> bool:
    """As gettext does: the first variable that is set decides, by its first language on offer."""
    values = (environ.get(name) for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    for locale in next(filter(None, values), "").lower().split(":"):
        if known := _ON_OFFER.fullmatch(re.split("[.@]", locale)[0]):
            return not known["english"]
    return False


@cache
def _catalogue() -> dict[str, str]:
    if not wants_chinese(os.environ):
        return {}
    import polib

    entries = polib.pofile(str(CHINESE), encoding="utf-8").translated_entries()
    return {entry.msgid: entry.msgstr or entry.msgstr_plural[0] for entry in entries}


def _(message: str) -> str:
    return _catalogue().get(message, message)


def ngettext(singular: str, plural: str, count: int) -> str:
    """Chinese has one form for any count."""
    return _catalogue().get(singular, singular if count == 1 else plural)


def translated(text: str) -> str:
    """Return a phrase in the person's language, and any other text as it is."""
    if not (isinstance(text, Phrase) and _catalogue()):
        return text
    values = [translated(each) if isinstance(each, str) else each for each in text.values]
    return _(text.template).format(*values) if values else _(text.template)
