"""Which of <khtui/trial.h>'s helpers a trial uses."""

import re

from khtui.code.parsing.c_lines import WORD, LineMap
from khtui.verify.lab.kernel import helpers_header

HEADER = "<khtui/trial.h>"


def helpers_in(text: str) -> dict[str, list[int]]:
    """Return the header and each of its names that the text uses, with the lines that do."""
    source = LineMap(text)
    including = [n for n, name in source.includes.items() if name == HEADER[:-1]]
    if not including:  # the names are then the trial's own
        return {}
    offered = set(re.findall(r"(?i)\btrial_\w+", LineMap(helpers_header()).code))
    used = {HEADER: including}
    for number, line in enumerate(source.code.split("\n"), 1):
        for word in dict.fromkeys(WORD.findall(line)):
            if word in offered:
                used.setdefault(word, []).append(number)
    return used
