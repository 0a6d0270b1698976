"""Requirements, constraints and decisions in a conversation, found by their wording."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from khtui.context.graph.editing import TITLE_WIDTH
from khtui.context.graph.model import Graph, GraphItem, Node, NodeKind, Origin, Relation
from khtui.context.graph.places import anchored, head_commit
from khtui.context.graph.selection import named
from khtui.context.graph.words import keywords
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.text import first_line

_LONGEST_SENTENCE = 500
_QUOTED_CHARACTERS = 2000
_SAME_SUBJECT = 0.6
_FENCED = re.compile(r"^\s*```.*?(?:^\s*```|\Z)", re.M | re.S)
_NOT_PROSE = re.compile(
    r"[>\t#@]|[-+](?! \w)| {4}| ?\t|\s*\[\s*\d+\.\d+\]|\s*(?:/\*|//)| \*|.*[{}]$"
)
_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?;])\s+|(?<=[。！？；])")  # noqa: RUF001
_IMPERATIVE = r"(?:^|[,:] )(?:(?:and|but|also|please|just|so),? )*"
_GUESS = re.compile(r"\b(?:must|should) (?:have been|be (?:a|an|some\w*)\b)|\bI (?:must|should)\b")
_DECISION = re.compile(
    r"\b(?:(?:we|I)(?: have|'ve)? (?:decided|agreed|chosen?|settled on|recommend|opted)"
    r"|(?:let's|we(?:'ll| will)) (?:use|go with|keep|stick|switch))\b|^decision:"
    rf"|{_IMPERATIVE}(?:use|go with|prefer)\b.*\b(?:instead|rather than|over|not)\b|决定|采用",
    re.I,
)
_CONSTRAINT = re.compile(
    r"\b(?:(?:must|shall|should|may) (?:not|never)|mustn't|shouldn't|(?:we|you) (?:cannot|can't) "
    r"(?:use|change|break|touch|add|sleep)|not allowed|forbidden|without (?:breaking|changing"
    r"|touching|adding)|(?:must|has to) (?:stay|remain))\b"
    rf"|{_IMPERATIVE}(?:(?:do not|don't)(?! (?:know|worry|think|see))|never(?! mind)|avoid|no new"
    r"|only (?:touch|change|edit|use)|(?:keep|leave) .*(?:unchanged|stable|alone|intact|as is))\b"
    "|不要|不能|禁止|不得",
    re.I,
)
_REQUIREMENT = re.compile(
    r"\b(?:must|shall|should|(?:needs?|has|have) to|is required|we (?:need|require))\b"
    rf"|{_IMPERATIVE}(?:make sure|ensure|always)\b|必须|需要",
    re.I,
)


class Said(NamedTuple):
    speaker: Literal["person", "model"]
    turn: int
    text: str


def extract(
    call: Call, graph: Graph, session: str, messages: Iterable[Said]
) -> Iterator[GraphItem]:
    """Yield a node and its links for each rule or decision. One sentence always gets one id."""
    commit = head_commit(call)
    statements = [
        (node, keywords(node.statement))
        for node in graph.nodes.values()
        if node.kind in ("requirement", "constraint", "decision")
    ]
    for said in messages:
        call.cancel.check()
        for sentence in sentences(said.text):
            if not (kind := classify(sentence, said.speaker)):
                continue
            origin = Origin("", session, said.turn, said.speaker, said.text[:_QUOTED_CHARACTERS])
            name = hashlib.sha256(sentence.lower().rstrip(".!;").encode()).hexdigest()[:10]
            title = first_line(sentence, TITLE_WIDTH)
            node = Node(
                f"{kind}.{name}", kind, title, sentence * (title != sentence), origin=origin
            )
            yield node
            yield from _relations(graph, node, said.text, statements)
            for path in re.findall(r"[\w+-]+[/.][\w./+-]*\w", sentence):
                try:
                    mapping = anchored(call, node.id, path, None, commit)
                except KhtuiError:  # it only looked like a path
                    continue
                if not call.hides(mapping.path):
                    yield mapping


def sentences(text: str) -> Iterator[str]:
    """The sentences of the prose: code, diffs, logs and quoted mail are nobody's instructions."""
    paragraphs: list[list[str]] = [[]]
    in_diff = False
    for line in _FENCED.sub("\n", text.replace("\u2019", "'")).splitlines():
        in_diff = line.startswith("@@") or (in_diff and line[:1] in (" ", "+", "-"))
        if in_diff or _NOT_PROSE.match(line) or not line.strip():
            paragraphs.append([])
        elif bullet := _BULLET.match(line):
            paragraphs.append([line[bullet.end() :]])
        else:
            paragraphs[-1].append(line)
    for lines in paragraphs:
        for sentence in _SENTENCE_END.split(" ".join(" ".join(lines).split())):
            if 6 <= len(sentence) <= _LONGEST_SENTENCE:
                yield sentence


def classify(sentence: str, speaker: str) -> NodeKind | None:
    """What a sentence states, if anything. A model can record a decision, but not set a rule."""
    plain = re.sub(r'"[^"]*"|`[^`]*`', "it", sentence)
    if plain.endswith(("?", "\uff1f")):
        return None
    if _DECISION.search(plain):
        return "decision"
    if speaker != "person" or _GUESS.search(plain):
        return None
    if _CONSTRAINT.search(plain):
        return "constraint"
    return "requirement" if _REQUIREMENT.search(plain) else None


def _relations(
    graph: Graph, node: Node, message: str, statements: list[tuple[Node, frozenset[str]]]
) -> Iterator[Relation]:
    for text in (node.statement, message[:_QUOTED_CHARACTERS]):
        if about := [name for name in named(graph, text) if graph.nodes[name].kind == "function"]:
            yield Relation(node.id, "applies_to", about[0])
            break
    words = keywords(node.statement)
    for other, theirs in statements if node.id not in graph.nodes else ():
        if words and len(words & theirs) >= _SAME_SUBJECT * len(words | theirs):
            opposed = (node.kind == "constraint") != (other.kind == "constraint")
            yield Relation(node.id, "conflicts_with" if opposed else "supersedes", other.id)
