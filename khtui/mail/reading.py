"""A saved mail, an mbox or a pasted log, and the people in it. All that comes out is data."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from khtui.core.errors import KhtuiError
from khtui.core.text import printable, without_colour
from khtui.mail.mime import Decoded, decoded_words, read_contents

MAX_BYTES = 64 * 2**20
ADDRESS = re.compile(r"[\w.+=%'~-][\w.+=%'~/&-]{0,127}@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}", re.A)
_MESSAGE_ID = re.compile(r"<([!-;=?-~]{1,900})>")
_QUOTED_OR_COMMENT = r'"(?:[^"\\]|\\.){0,200}"|\([^()]{0,200}\)'
_LIST_ITEM = re.compile(rf"(?:{_QUOTED_OR_COMMENT}|[^,;])+")
_MAILTO = re.compile(r"<mailto:[^<>]*>")
_THROUGH_A_LIST = re.compile(r"(?i)'?(.+?)'? \(?via \S.*")
_NAME_THE_AUTHOR = ("x-original-from", "reply-to", "x-original-sender", "cc")


@dataclass(frozen=True)
class Person:
    name: str
    address: str

    def __str__(self) -> str:
        """The name and address as a trailer spells them."""
        name = f'"{self.name}"' if re.search(r"[,;@.()]", self.name) else self.name
        return f"{name} <{self.address}>" if name else self.address

    def has_address_of(self, other: "Person | None") -> bool:
        return other is not None and self.address.lower() == other.address.lower()


class Mail:
    """One mail, with each header as one printable line. Text without headers has only a body."""

    def __init__(self, content: Decoded) -> None:
        self._headers = content.headers
        self.parts = [without_colour(part) for part in content.parts]
        self.unread = list(map(one_line, content.unread))
        self.problem = content.problem
        self.subject = one_line(decoded_words(self._header("subject")))
        self.id = "".join(_MESSAGE_ID.findall(self._header("message-id"))[:1])
        self.date = one_line(self._header("date"))
        self.on_a_list = bool(self._header("list-id") or self._header("x-mailing-list"))

    @cached_property
    def body(self) -> str:
        text = "\n".join(self.parts)
        return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text

    @cached_property
    def parents(self) -> list[str]:
        """The ids of the mails above it in its thread, nearest first."""
        answered = _MESSAGE_ID.findall(self._header("in-reply-to"))[:1]
        above = _MESSAGE_ID.findall(self._header("references"))[::-1]
        return [each for each in dict.fromkeys(answered + above) if each != self.id]

    @cached_property
    def sender(self) -> Person | None:
        """Its author, also where a list has put its own address in From."""
        shown = next(iter(people(self._header("from"))[0]), None)
        if not shown:
            return None
        relayed = _THROUGH_A_LIST.fullmatch(shown.name)
        own = f"{self._header('list-post')} {self._header('x-beenthere')}".lower()
        of_the_list = ADDRESS.findall(own)
        if not relayed and shown.address.lower() not in of_the_list:
            return shown
        name = relayed[1] if relayed else shown.name
        for header in _NAME_THE_AUTHOR:
            for who in people(self._header(header))[0]:
                is_other = who.address.lower() not in (shown.address.lower(), *of_the_list)
                if is_other and (header != "cc" or who.name == name):
                    return Person(who.name or name, who.address)
        return shown

    @property
    def others(self) -> list[Person]:
        return self.recipients[0]

    @cached_property
    def recipients(self) -> tuple[list[Person], list[str]]:
        """Those in To and Cc, and the entries there that hold no address."""
        to, cc = people(self._header("to")), people(self._header("cc"))
        return to[0] + cc[0], to[1] + cc[1]

    def _header(self, name: str) -> str:
        return self._headers.get(name, "")


def read_input(text: str, file: str) -> bytes:
    """What an operation was given: pasted text, or a file."""
    data = text.encode(errors="replace")
    if file:
        with Path(file).expanduser().open("rb") as opened:
            data = opened.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise KhtuiError("The input is over the limit of {0} MiB. Cut it down.", MAX_BYTES >> 20)
    if data.startswith((b"\x1f\x8b", b"\xfd7zXZ", b"\xff\xfe", b"\xfe\xff")):
        raise KhtuiError("The input is not UTF-8 text. Unpack it, or save it as UTF-8.")
    if not data.strip():
        raise KhtuiError("The input is empty.")
    return data


def read_mails(data: bytes) -> list[Mail]:
    return list(map(Mail, read_contents(data)))


def one_line(text: str) -> str:
    """Text that cannot start another header or trailer."""
    return printable(" ".join(text.split()))


def person(text: str) -> Person | None:
    """The one person that a header, a trailer or a flag names."""
    found, unreadable = people(text)
    return found[0] if len(found) == 1 and not unreadable else None


def people(text: str) -> tuple[list[Person], list[str]]:
    """The people in a list of addresses, and the entries that hold none that can be used.

    `email` splits `Kim, Bo <bo@example.org>` in two, and drops a whole list for one such entry.
    Here a comma ends an entry only once it has an address.
    """
    found, unreadable, pending = [], [], []
    for item in _LIST_ITEM.findall(_MAILTO.sub("", one_line(text))):
        pending.append(item)
        if re.search(r"[@<]", re.sub(_QUOTED_OR_COMMENT, "", item)):
            entry, pending = ",".join(pending).strip(), []
            if who := _entry(entry):
                found.append(who)
            else:
                unreadable.append(entry)
    rest = ",".join(pending).strip(", ")
    is_empty_group = re.sub(_QUOTED_OR_COMMENT, "", rest).strip(", ").endswith(":")
    return found, unreadable + [rest] * bool(rest and not is_empty_group)


def _entry(text: str) -> Person | None:
    if "<" in text:
        name, _, rest = text.rpartition("<")
        address, _, after = rest.partition(">")
        if "@" in after or ">" in re.sub(_QUOTED_OR_COMMENT, "", name):  # a comma is missing
            return None
    else:
        before, _, comment = text.partition("(")
        name, _, address = before.strip().rpartition(" ")
        if "@" in name:
            return None
        name = name or comment.removesuffix(")")
    if not ADDRESS.fullmatch(address := address.strip(" '")):
        return None
    return Person(one_line(re.sub(r'[<>"\\]', "", decoded_words(name)))[:200], address)
