"""What khtui puts in a model's text where it left something out. None may be written to a file."""

SECRET = "[secret withheld]"
LINE_CUT = "[rest of line left out]"
CUT = "[cut for length]"
START_CUT = "characters are left out. read_output("
MORE_LINES = "lines in all. Go on with start_line="
MORE_CHARACTERS = "characters in all. Go on with offset="
EXCLUDED_LINE = "[a line about an excluded file]"
NOT_UTF_8 = "\ufffd"

ALL = (SECRET, LINE_CUT, CUT, START_CUT, MORE_LINES, MORE_CHARACTERS, EXCLUDED_LINE, NOT_UTF_8)


def gained(before: bytes, after: bytes) -> str:
    """The first mark that `after` holds more often than `before`; empty if there is none."""
    return next((m for m in ALL if after.count(m.encode()) > before.count(m.encode())), "")
