"""Reading a trial's text: the file that it goes in, the calls that it acts on, and its tricks."""

import posixpath
import re
from collections.abc import Iterable

from khtui.code.parsing.c_layout import closing_bracket
from khtui.code.parsing.c_lines import CONDITIONALS, WORD, LineMap
from khtui.code.queries.diffs import changed_definitions
from khtui.core.errors import KhtuiError
from khtui.kernel.trials import home_of
from khtui.verify.change.files import ChangedFile
from khtui.verify.change.survey import Survey

NAME = "trial.c"
"""What the compiler and KUnit call it."""
_REPLACE = re.compile(r"\bTRIAL_REPLACE\s*\(")
_STUB = re.compile(r"\bkunit_activate_static_stub\s*\([^,]*,\s*&?\s*(\w+)")


class Trial:
    def __init__(self, text: str) -> None:
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        if not (home := home_of(self.text)):
            raise KhtuiError(
                "A trial's first line names the file that it is compiled into, as in: "
                "// in: drivers/misc/heron.c"
            )
        self.path = posixpath.normpath(home)
        if not self.path.endswith(".c"):
            raise KhtuiError("A trial goes in a .c file. For {0}, name one that uses it.", home)
        self._source = LineMap(self.text)
        code = self._source.code
        uses_helpers = "<khtui/trial.h" in self._source.includes.values()
        self.failed = self._named_by("trial_fail") if uses_helpers else set()
        self.counted = self._named_by("trial_calls") if uses_helpers else set()
        self.replaced = dict(
            _replacement(code, found.end() - 1) for found in _REPLACE.finditer(code)
        )
        """For each function that it replaces, the declaration of what is called instead."""

    def appended_to(self, source: bytes) -> bytes:
        return source + f'\n#include <khtui/suites.h>\n#line 1 "{NAME}"\n{self.text}\n'.encode()

    def require_fair(self, files: Iterable[ChangedFile]) -> None:
        """Refuse a trial that stands in for the change, or that is not the same on both sides."""
        source = self._source
        words = set(WORD.findall(source.code))
        tests = (source.lines[n] for n, word in source.directives.items() if word in CONDITIONALS)
        tested = {word for line in tests for word in WORD.findall(line)}
        avoided = {*self.replaced, *self.failed, *_STUB.findall(source.code)}
        for file in (each for each in files if each.path.endswith((".c", ".h"))):
            texts = file.old_text.encode(), file.new_text.encode()
            for changed in (
                found.definition for found, _ in changed_definitions(*texts, file.path)
            ):
                if changed.name in avoided:
                    raise KhtuiError(
                        "The trial replaces {0}, which the change alters. It has to run it.",
                        changed.name,
                    )
                is_value = changed.kind in ("macro", "enumerator") and not changed.takes_arguments
                if changed.name in (words if is_value else tested):
                    raise KhtuiError(
                        "The trial uses {0}, which the change alters, so it is not the same test "
                        "on both sides. Write out the value that is right.",
                        changed.name,
                    )

    def _named_by(self, helper: str) -> set[str]:
        return set(re.findall(rf"\b{helper}\s*\(\s*(\w+)", self._source.code))


def fair_trial(survey: Survey, text: str) -> Trial:
    """Return the trial, if it can be a test of the surveyed change."""
    trial = Trial(text)
    if survey.read(survey.tree, trial.path) is None:
        raise KhtuiError("The trial goes in {0}, which is not in the tree.", trial.path)
    trial.require_fair([] if survey.listing else survey.files.values())
    return trial


def _replacement(code: str, opening: int) -> tuple[str, str]:
    end = closing_bracket(code.encode("ascii", "replace"), opening, len(code))
    parts = [" ".join(part.split()) for part in code[opening + 1 : end - 1].split(",", 2)]
    if not end or len(parts) < 2 or not WORD.fullmatch(parts[1]):
        raise KhtuiError("TRIAL_REPLACE takes a return type, a function's name and its parameters.")
    returned, name, *parameters = parts
    return name, f"{returned} khtui_for_{name}({''.join(parameters) or 'void'})"
