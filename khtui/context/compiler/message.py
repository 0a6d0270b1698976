"""What a message says about code: its subject, names, files, mentions and stack frames."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import TypeVar

import numpy as np

from khtui.code.index.scanner import Numbers
from khtui.context.compiler.quotes import quotes_in
from khtui.context.compiler.terms import Kind, Terms, Vocabulary, terms_of
from khtui.context.compiler.wording import implied, respelled
from khtui.kernel.frames import OFFSET, UNSURE, sites_anywhere
from khtui.kernel.machinery import is_machinery, runs_threads
from khtui.reports.namesakes import source_name

_Each = TypeVar("_Each")
_HEAD, _TAIL = 6000, 2000
"""Of a longer message, the middle is searched only for mentions and stack frames."""
_SUBJECT_CHARACTERS = 300
_MOST_NAMED, _MOST_SITES, _MOST_ATTRIBUTES = 16, 400, 4

_MAIL_SUBJECT = re.compile(r"^Subject: *(.*(?:\n[ \t]+\S.*)*)", re.M | re.I)
_SUBJECT_TAGS = re.compile(r'(?:\s|\[[^\]\n]*\]|Re:|Revert "|\ufeff)*', re.I)
_TOPIC = re.compile(r"(?:[\w/.,+-]+(?: [\w/.,+-]+){0,2} ?[:\uff1a]\s*)+", re.A)
_NOISE = re.compile(
    r"^[ \t]*(?:[\w-]+-by|Cc|To|From|Date|Link|Closes|Message-Id):.*|^From [0-9a-f]{40} .*"
    r"|(?-i:Modules linked in|Hardware name|Tainted|Code|Comm):.*|\b(?:https?://|[\w.+-]{1,64}@)\S+"
    rf"|{UNSURE}|{OFFSET}"
    r"|\b(?:0x)?(?=[a-f]*\d)[0-9a-f]{8,}\b|\[ *\d+\.\d+\]",
    re.M | re.I | re.A,
)
# What found a bug, and the words in which it reports any, say nothing of where the bug is.
_REPORTER = re.compile(
    r"\b(?:K[ACM]SAN|KCSAN|KFENCE|UBSAN|BUG|WARNING):|\b(?:K[AM]SAN|KCSAN|UBSAN|[Kk]memleak|"
    r"[Ll]ockdep|syzkaller|syzbot) (?:report|show|warn|complain|hit|find|found|say|splat)\w*"
    r"|sleeping function called from invalid context|inconsistent lock state|suspicious RCU usage"
    r"|possible (?:circular locking dependency|recursive locking) detected|Bad page state"
    r"|(?:slab|stack|global)-(?:out-of-bounds|use-after-free)|[Uu]nable to handle (?:kernel )?"
    r"(?:paging request|page fault)|NULL pointer dereference|scheduling while atomic"
)
# The words for work with git, several of which are also the names of drivers.
_GIT_TALK = re.compile(
    r"\b(?:cherry[- ]?pick\w*|rebas\w+(?: \w+)?? on(?:to)? \S+|git [a-z-]+|merge conflicts?)",
    re.I | re.A,
)
_OF_ATTRIBUTES = re.compile(r"\b(?:sysfs|attribute|cat|echo|reads|reading|writing)\b", re.I | re.A)
_MODULE = re.compile(
    r"\b(?:modprobe|insmod|rmmod)(?: -\w)* ([\w-]{2,60})"
    r"|(?<![\w-])([a-z]\w{0,30}(?:-\w{1,30}){1,5})",
    re.A,
)
_IN_SYSFS = re.compile(r"/(?:sys|proc)/\S*/([a-z]\w+)", re.A)
_IDENTIFIER = re.compile(r"(?:\b(struct|union|enum) +)?\b([A-Za-z_]\w{1,127})\b(\(|`)?", re.A)
_CODE_LIKE = re.compile(r"_|[a-z][A-Z]")
_UNUSUAL = re.compile(r"\b(?:\w[a-z]*[A-Z0-9]|(?<=[^.?!\s] )[A-Z]|(?<=\()[A-Z])\w*", re.A)
_SPELLINGS = {Kind.WORD: re.compile(rb"[^\W_]{1,64}"), Kind.NAME: re.compile(rb"\w{1,64}")}
_MENTION = re.compile(r"@(?<![\w.@]@)(?<!\*[ \t]@)([\w./+:-]{1,300})", re.A)
_FILE = re.compile(
    r"(?<![\w./+-])((?:[\w./+-]{0,300}/[\w.+-]*\w/?)|[\w+-][\w.+-]{0,100}\.[A-Za-z]\w{0,5}\b)"
    r"(?::(\d{1,8}))?",
    re.A,
)


@cache
def _word_lists() -> tuple[frozenset[str], frozenset[str]]:
    """Words that say nothing of code, and words that say something but point nowhere."""
    empty, vague = (files(__package__) / "common_words.txt").read_text().split("--")
    return frozenset(empty.split()), frozenset(vague.split())


@dataclass
class Word:
    text: str
    in_subject: bool
    is_code: bool = False
    """Whether it is written as only a name would be: with `_`, `()`, backquotes or `struct`."""
    tag: str = ""
    is_name: bool = False
    """Whether it is no plain word: it is code, or has a digit or a capital in mid-sentence."""

    @property
    def is_specific(self) -> bool:
        return self.is_code or self.text.lower() not in _word_lists()[1]


class Message:
    def __init__(self, text: str) -> None:
        self.mentions = _first([each[1].rstrip(".:-") for each in _MENTION.finditer(text)])
        self.frames = _frames(text)
        if len(text) > _HEAD + _TAIL:
            text = f"{text[:_HEAD]}\n{text[-_TAIL:]}"
        self.excerpt = text
        whole_subject, body = _split(text.replace("\r\n", "\n"))
        self.quotes = quotes_in(_REPORTER.sub(" ", f"{whole_subject}\n{body}"))
        self.subject, self.body = (
            _GIT_TALK.sub(" ", _REPORTER.sub(" ", _NOISE.sub(" ", part)))
            for part in (whole_subject, body)
        )
        topic = _TOPIC.match(self.subject)
        self.topic = topic[0] if topic and not self.frames else ""
        """The subsystem prefix of a subject such as `net: dsa: fix a leak`."""
        joined = respelled(self.subject)
        self.words = self._words(joined)
        names = [word.text for word in self.words if word.is_code and word.text.islower()]
        names = names if _OF_ATTRIBUTES.search(text) else []
        self.attributes = _first([*_IN_SYSFS.findall(text), *names])[:_MOST_ATTRIBUTES]
        """What may be the names of files in sysfs."""
        loaded = ("".join(each) for each in _MODULE.findall(f"{self.subject}\n{self.body}"))
        self.modules = _first([*loaded, *(word.text for word in self.words if word.is_name)])
        """What may be the names of modules."""
        self.files = _first(
            [(each[1], int(each[2] or 0)) for each in _FILE.finditer(self._without_reporting())]
        )
        """What may be paths, each with its line or 0."""

        said = (self.topic, f"{self.subject} {joined}", self.body)
        meant = implied(f"{whole_subject} {joined}")
        texts = [each.encode(errors="replace") for each in (*said, meant)]
        parts = [_informative(each) for each in texts]
        self.vocabulary = Vocabulary(np.concatenate([t.hashes for part in parts for t in part]))
        self.kinds = np.zeros(len(self.vocabulary), int)
        self.in_topic, self.in_subject, self.in_body, in_meant = map(self._count, parts)
        self.implied = (in_meant > 0) & (self.kinds == Kind.WORD) & (self.in_subject == 0)
        """Which terms only stand for something that the subject says."""
        self.spellings: dict[int, str] = {}
        """How each word and name in the vocabulary is written."""
        for written, part in zip(texts, parts, strict=True):
            for kind, pattern in _SPELLINGS.items():
                for number, at in zip(*self.vocabulary.find(part[kind]), strict=True):
                    spelled = pattern.match(written, at)
                    self.spellings.setdefault(number, spelled[0].decode() if spelled else "")

    def may_handle(self, function: str) -> bool:
        """Whether its name is that of a handler for one of the attributes."""
        return any(each in function and each != function for each in self.attributes)

    def _count(self, part: list[Terms]) -> Numbers:
        counts = np.zeros(len(self.vocabulary))
        for kind, terms in zip(Kind, part, strict=True):
            numbers = self.vocabulary.find(terms).terms
            self.kinds[numbers] = kind
            counts += np.bincount(numbers, minlength=len(counts))
        return np.log2(1 + counts)

    def _words(self, joined: str) -> list[Word]:
        words = {name: Word(name, True, is_name=True) for name in joined.split()}
        for text, in_subject in ((self.subject, True), (self.body, False)):
            unusual = set(_UNUSUAL.findall(text))
            for tag, name, mark in _IDENTIFIER.findall(text):
                if name.lower() not in _word_lists()[0]:
                    word = words.setdefault(name, Word(name, in_subject))
                    word.is_code |= bool(tag or mark or _CODE_LIKE.search(name))
                    word.tag = word.tag or tag
                    word.is_name |= word.is_code or name in unusual
        return sorted(words.values(), key=lambda w: (not w.in_subject, not w.is_code))

    def _without_reporting(self) -> str:
        lines = f"{self.subject}\n{self.body}".split("\n")
        if self.frames:
            lines = [line for line in lines if not _is_bystander(line.lstrip().partition(" ")[0])]
        return "\n".join(lines)


def _first(found: list[_Each]) -> list[_Each]:
    return list(islice(dict.fromkeys(found), _MOST_NAMED))


def _split(text: str) -> tuple[str, str]:
    """A mail's subject, or else the first line; and the rest."""
    if mail := _MAIL_SUBJECT.search(text):
        text = f"{' '.join(mail[1].split())}\n{text[: mail.start()]}{text[mail.end() :]}"
    tags = _SUBJECT_TAGS.match(text)
    text = text[tags.end() if tags else 0 :]
    subject = text[:_SUBJECT_CHARACTERS].partition("\n")[0]
    if len(subject) == _SUBJECT_CHARACTERS:
        subject = subject.rpartition(" ")[0]
    return subject, text[len(subject) :]


def _frames(text: str) -> list[str]:
    """A stack trace's functions, innermost first, without `?` guesses and those that report."""
    sites = islice(sites_anywhere(text), _MOST_SITES)
    names = (site.function for site in sites if site.role != "unsure")
    return _first([source_name(name) for name in names if not _is_bystander(name)])


def _is_bystander(function: str) -> bool:
    return is_machinery(function) or runs_threads(function)


@cache
def _empty_words() -> Numbers:
    return terms_of(" ".join(_word_lists()[0]).encode())[Kind.WORD].hashes


def _informative(text: bytes) -> list[Terms]:
    """The terms without empty words. A pair may hold one, as `out of` does in a quoted log line."""
    words, pairs, names = terms_of(text)
    kept = ~np.isin(words.hashes, _empty_words())
    either = kept[:-1] | kept[1:]
    return [
        Terms(words.hashes[kept], words.offsets[kept]),
        Terms(pairs.hashes[either], pairs.offsets[either]),
        names,
    ]
