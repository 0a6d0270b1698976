"""Bring the Chinese catalogues up to date with the code: `make catalogue`."""

import ast
from difflib import get_close_matches
from pathlib import Path

import polib

import khtui
from khtui.core.i18n import CHINESE
from khtui.core.service_text import SERVICE_CHINESE
from scripts.service_templates import templates


def messages() -> polib.POFile:
    """Every `_()` and `ngettext()` in the IDE, untranslated."""
    found = polib.POFile()
    package = Path(khtui.__file__).parent
    entries: dict[str, polib.POEntry] = {}
    for path in sorted([*package.glob("tui/**/*.py"), *package.glob("cli/*.py")]):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name("_"), [ast.Constant(text)]):
                    entry = polib.POEntry(msgid=text)
                case ast.Call(ast.Name("ngettext"), [ast.Constant(text), ast.Constant(many), _]):
                    entry = polib.POEntry(msgid=text, msgid_plural=many, msgstr_plural={0: ""})
                case ast.Call(ast.Name("_" | "ngettext")):
                    raise ValueError(f"{path}:{node.lineno}: only a literal can be translated")
                case _:
                    continue
            entries.setdefault(text, entry)
    found.extend(entries.values())
    return found


def update(path: Path, wanted: polib.POFile) -> int:
    """Add new entries, drop unused ones, and print those to translate. Gives their number."""
    catalogue = polib.pofile(str(path), wrapwidth=0)
    catalogue.merge(wanted)
    dropped = {e.msgid: e for e in catalogue if e.obsolete and (e.msgstr or e.msgstr_plural)}
    catalogue[:] = sorted((e for e in catalogue if not e.obsolete), key=lambda e: e.msgid)
    catalogue.save()
    untranslated = catalogue.untranslated_entries()
    for entry in untranslated:
        print(f"{path.name}: {entry.msgid!r}")
        for english in get_close_matches(entry.msgid, dropped, n=1):
            old = dropped[english]
            print(f"    was {english!r}\n     as {old.msgstr or old.msgstr_plural[0]!r}")
    return len(untranslated)


def main() -> None:
    service = polib.POFile()
    service.extend(polib.POEntry(msgid=template) for template in templates())
    if count := update(CHINESE, messages()) + update(SERVICE_CHINESE, service):
        print(f"{count} to translate in {CHINESE.parent}.")
        print(f"In {SERVICE_CHINESE.name}, repeat the English of what the IDE never shows.")


if __name__ == "__main__":
    main()
