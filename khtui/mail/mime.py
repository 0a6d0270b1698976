"""The one reader of mbox and MIME: bytes in, headers and text out.

`khtui guard` runs this in hooks, so `email`, which is slow to import, loads only for what is
encoded.
"""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from khtui.core.errors import KhtuiError
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.mail.trailers import TRAILER

if TYPE_CHECKING:
    from email.message import Message

_SEPARATOR = re.compile(rb"\nFrom \S+ +\w{3} \w{3} +\d+ \d\d:\d\d.*\n")
_ESCAPED_FROM = re.compile(rb"\n>(>*From )")
_HEADERS = re.compile(rb"(?:[\w.-]+:.*\n(?:[ \t]+\S.*\n)*)+")
_HEADER = re.compile(r"([\w.-]+):(.*(?:\n[ \t].*)*)")
_ONLY_IN_MAIL = {"from", "subject", "content-type"}
_ADDRESS_LISTS = ("to", "cc")
_CRLF_STRUCTURE = re.compile(rb"(?im)^(?:diff |\+\+\+ |from[: ]|subject:|content-).*\r$")
_PARAMETER = re.compile(r';\s*([\w-]+)\s*=\s*"?([^";\s]*)')
_TEXT_FILES = (".log", ".txt", ".patch", ".diff")
_DIFF = re.compile(rb"(?m)^(?:diff --git |@@ -\d)")
_SAYS_NOTHING_MORE = ("html", "pgp-signature", "pkcs7-signature", "x-pkcs7-signature")


@dataclass
class Decoded:
    """One mail's headers and text. Text without headers has only one part."""

    parts: list[str]
    """A CR is left where it is a patched file's own."""
    headers: dict[str, str] = field(default_factory=dict)
    """By their names in lower case, and still encoded."""
    unread: list[str] = field(default_factory=list)
    """The attachments that are not text."""
    problem: str = ""


def read_contents(data: bytes) -> list[Decoded]:
    """Decode each mail of an mbox, or one mail, or plain text."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    data = _unix_lines(data if b"\n" in data else data.replace(b"\r", b"\n"))
    if _head(data.lstrip())[0]:  # a lone mail may hold a pasted patch, with its separator
        return [_content(data)]
    before, *mails = _SEPARATOR.split(b"\n" + data.lstrip())
    if not mails:
        return [_content(data.lstrip(b"\n"))]
    pieces = [before] if before.strip() else []
    pieces += (_ESCAPED_FROM.sub(rb"\n\1", mail) + b"\n" for mail in mails[:-1])
    return list(map(_content, [*pieces, _ESCAPED_FROM.sub(rb"\n\1", mails[-1])]))


def decoded_words(header: str) -> str:
    """A header with its RFC 2047 words decoded. What cannot be decoded is left as it came."""
    if "=?" not in header:
        return header
    from email.errors import HeaderParseError
    from email.header import decode_header

    def words(run: re.Match[str]) -> str:
        try:
            pieces = decode_header(run[0])
        except HeaderParseError:
            return run[0]
        return "".join(_in_charset(p, c or "") if isinstance(p, bytes) else p for p, c in pieces)

    word = r"=\?[^?\s]+\?[bqBQ]\?[ ->@-~]*\?="
    return re.sub(rf"{word}(?:\s+{word})*", words, header)


def _unix_lines(data: bytes) -> bytes:
    """The data with LF line ends. A CR in only the hunks' lines is the patched file's own."""
    is_crlf = b"\r" in data and _CRLF_STRUCTURE.search(data)
    if not is_crlf:
        return data
    return data.replace(b"\r\r\n" if is_crlf[0].endswith(b"\r\r") else b"\r\n", b"\n")


def _head(data: bytes) -> tuple[dict[str, str], int]:
    """The headers, and where they end."""
    if not (block := _HEADERS.match(data)):
        return {}, 0
    headers: dict[str, str] = {}
    for spelt, value in _HEADER.findall(decode(block[0])):
        name, value = spelt.lower(), " ".join(value.split())
        if name in headers and name in _ADDRESS_LISTS:
            headers[name] += f", {value}"
        else:
            headers.setdefault(name, value)
    return (headers, block.end()) if _ONLY_IN_MAIL & headers.keys() else ({}, 0)


def _content(data: bytes) -> Decoded:
    mail = data.lstrip()
    headers, end = _head(mail)
    if not headers:
        return Decoded([decode(data)])
    head, body = mail[:end], re.sub(rb"\A[ \t]*\n", b"", mail[end:], count=1)
    kind = headers.get("content-type", "text/plain").lower()
    encoding = headers.get("content-transfer-encoding", "8bit").lower()
    if kind.startswith("text/plain") and encoding in ("7bit", "8bit"):
        return Decoded([_text(body, kind)], headers)
    return _decoded_content(head + b"\n" + body, headers)


def _decoded_content(mail: bytes, headers: dict[str, str]) -> Decoded:
    import email

    try:
        leaves = [part for part in email.message_from_bytes(mail).walk() if not part.is_multipart()]
    except RecursionError:
        raise KhtuiError("A mail's parts are nested too deeply. Save its text alone.") from None
    content = Decoded([], headers)
    for part in leaves:
        if encoding := part["content-transfer-encoding"]:  # `email` minds spaces around it
            part.replace_header("content-transfer-encoding", str(encoding).strip())
        payload = part.get_payload(decode=True)
        if isinstance(payload, bytes) and _is_text(part, payload):
            content.parts.append(_text(_unix_lines(payload), str(part["content-type"]).lower()))
            if any("Base64" in type(defect).__name__ for defect in part.defects):
                content.problem = phrase("has a damaged or truncated base64 part")
        elif part.get_content_subtype() not in _SAYS_NOTHING_MORE:
            content.unread.append(part.get_filename() or part.get_content_type())
    if not content.parts:
        content.problem = phrase("has no plain text part")
    return content


def _is_text(part: "Message", payload: bytes) -> bool:
    """Whether a part is text. Mailers attach logs and patches under any type."""
    if (part.get_filename() or "").lower().endswith(_TEXT_FILES):
        return True
    if part.get_content_maintype() == "text":
        return part.get_content_subtype() != "html"
    return b"\0" not in payload and bool(_DIFF.search(payload))


def _text(data: bytes, content_type: str) -> str:
    parameters = dict(_PARAMETER.findall(content_type))
    text = _in_charset(data, parameters.get("charset", "")).removeprefix("\ufeff")
    if parameters.get("format") == "flowed":
        return _unflowed(text.replace("\r\n", "\n"), parameters.get("delsp") == "yes")
    return text


def _in_charset(data: bytes, charset: str) -> str:
    try:
        return data.decode("utf-8" if charset in ("", "us-ascii") else charset, "replace")
    except (LookupError, ValueError):
        return decode(data)


def _unflowed(text: str, delete_space: bool) -> str:
    """Undo RFC 3676: a leading space is stuffing; a trailing one joins lines of one depth.

    People leave a space after a line by chance, so a trailer always starts a line.
    """
    pieces: list[str] = []
    open_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        words = line[depth:].removeprefix(" ")
        if depth == open_depth and words and words != "-- " and not TRAILER.match(words.lstrip()):
            pieces[-1] = pieces[-1].removesuffix(" " * delete_space)
            pieces.append(words)
        else:
            pieces += ["\n", line if depth else words]
        open_depth = depth if words.endswith(" ") and words.strip() not in ("", "--") else None
    return "".join(pieces[1:])
