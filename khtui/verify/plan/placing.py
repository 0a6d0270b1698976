"""Giving a linker's complaint, which names symbols, the line most likely to have caused it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from khtui.verify.change.survey import Survey
from khtui.verify.plan.symbols import DIVISION, as_written
from khtui.verify.report import Finding

_POINTED_AT = re.compile(r"""(?:-> |uses symbol |reference to |definition of |['"])(\w+)""")
_IDENTIFIER = re.compile(r"\b[a-z]*_\w+")
_DIVIDING = r"[\w)\]]\s*[/%]=?\s*[\w(]"


def placed(survey: Survey, finding: Finding, paths: Sequence[str], name: str = "") -> Finding:
    """Give the finding a line of `paths` that names its symbol, preferring a changed line."""
    if finding.line:
        return finding
    message, files = finding.message, survey.files
    for word in [name] if name else [*_POINTED_AT.findall(message), *_IDENTIFIER.findall(message)]:
        sign = re.compile(_DIVIDING if DIVISION.match(word) else as_written(word).strip("_"))
        places = [
            (not (path in files and number in files[path].added), order, number)
            for order, path in enumerate(paths)
            for number, line in enumerate(survey.source(path).lines)
            if sign.search(line) and "#include" not in line
        ]
        if places:
            _, order, line = min(places)
            return replace(finding, path=paths[order], line=line)
    path = next((path for path in paths if path in files), paths[0])
    hunks = files[path].hunks if path in files else []
    return replace(finding, path=path, line=hunks[0].added.start if hunks else 0)
