"""Giving a linker's complaint, which names symbols, the line most likely to have caused it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from khtui.verify.change.survey import Survey
from khtui.verify.plan.symbols import DIVISION, as_written
from khtui.verify.report import Finding

_SUBJECT = re.compile(
    r"""(?:-> |symbol |reference to |definition of |['"])(\w+)|(\w+): EXPORT|(MODULE_\w+)"""
)


def placed(survey: Survey, finding: Finding, paths: Sequence[str], name: str = "") -> Finding:
    """In the first of `paths` that names what it is about, and on a changed line if one does."""
    if finding.line:
        return finding
    subjects = (word for found in _SUBJECT.findall(finding.message) for word in found if word)
    name = name or next(subjects, "")
    sign = r"[\w)\]]\s*[/%]=?\s*[\w(]" if DIVISION.match(name) else as_written(name).strip("_")
    places = [
        (not (path in survey.files and number in survey.files[path].added), order, number)
        for order, path in enumerate(paths if sign else ())
        for number, line in enumerate(survey.source(path).lines)
        if re.search(sign, line) and "#include" not in line
    ]
    if places:
        _, order, line = min(places)
        return replace(finding, path=paths[order], line=line)
    path = next((path for path in paths if path in survey.files), paths[0])
    hunks = survey.files[path].hunks if path in survey.files else []
    return replace(finding, path=path, line=hunks[0].added.start if hunks else 0)
