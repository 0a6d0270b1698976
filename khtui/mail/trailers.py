"""How a subject's prefix and a trailer are spelt, for all that read or write one."""

import re

OF_A_PERSON = r"\w[\w-]{0,60}-by"
VOUCHING = r"(?:signed-off|reviewed|acked|tested|co-developed)-by"
GIVEN_IN_REPLY = rf"{OF_A_PERSON}|fixes|closes|link|buglink"
TRAILER = re.compile(rf"(?i)(?P<name>{GIVEN_IN_REPLY}|cc|message-id|change-id):\s+(?P<value>\S.*)")
_PREFIX = re.compile(r"(?:[\w/.,+()-]+: )+(?:\([\w/., -]+\):? )?")


def prefix_of(subject: str) -> str:
    """What names the subsystem, such as `hwmon: (lm75) `; "" if nothing does."""
    return found[0] if (found := _PREFIX.match(subject)) else ""


def has_summary(message: str) -> bool:
    subject = message.strip().partition("\n")[0].strip()
    return bool(subject) and prefix_of(f"{subject} ") != f"{subject} "
