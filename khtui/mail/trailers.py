"""How a trailer is spelt, for all that read or write one."""

import re

OF_A_PERSON = r"\w[\w-]{0,60}-by"
VOUCHING = r"(?:signed-off|reviewed|acked|tested|co-developed)-by"
GIVEN_IN_REPLY = rf"{OF_A_PERSON}|fixes|closes|link|buglink"
TRAILER = re.compile(rf"(?i)(?P<name>{GIVEN_IN_REPLY}|cc|message-id|change-id):\s+(?P<value>\S.*)")
