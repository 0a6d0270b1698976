"""What a caller needs to know of a function or type, without its body."""

import re
from itertools import islice

from khtui.code.graph import CodeGraph, Found
from khtui.code.parsing.c_layout import LOCKING, closing_bracket, comment_above, without_annotations
from khtui.code.parsing.kernel_dialect import KEYWORDS
from khtui.code.parsing.source import TYPE_KINDS
from khtui.code.queries.members import aggregate
from khtui.code.results import Hit, Interface, Place
from khtui.core.text import decode
from khtui.kernel.paths import language_of

_ANNOTATED = re.compile(rb"\b" + LOCKING + rb"\s*\(")
_ASSERTED = re.compile(
    rb"\b(?:lockdep_assert\w*|assert_\w*locked\w*|might_sleep\w*|ASSERT_RTNL|sock_owned_by_me)\s*\("
)
_TYPE = re.compile(rb"\b(?:struct|union|enum)\s+(\w+)|\b([A-Za-z_]\w*)(?=[\s*]+[A-Za-z_(])")
_CONTEXT = re.compile(r"^[\s*]*((?:Context|Locking):.*(?:\n[ \t]*\*[ \t]{2,}\S.*)*)", re.MULTILINE)
_DOCSTRING = re.compile(rb'[rR]?("""|\'\'\').*?\1', re.DOTALL)
_MOST_CHARACTERS = 6000
_MOST_TYPES = 16
_MOST_FILES = 40


def interface_of(graph: CodeGraph, found: Found) -> Hit:
    each, source = found.definition, found.source
    end = each.end if each.kind in (*TYPE_KINDS, "macro", "tracepoint") else each.body
    declarations = _declarations(graph, found)
    readable = [found, *(other for other in declarations if not graph.call.hides(other.path))]
    doc = next(filter(None, map(_comment, readable)), "")
    locking = [text for other in readable for text in _locking(other)]
    locking += [" ".join(text.replace("*", " ").split()) for text in _CONTEXT.findall(doc)]
    hit = found.hit()
    hit.interface = Interface(
        _bounded(decode(source.data[each.start : end]).rstrip().removesuffix("=").rstrip()),
        _bounded(doc),
        _export(found),
        list(dict.fromkeys(locking)),
        _types(graph, found, source.code[each.start : end]),
        [other.place for other in declarations],
    )
    return hit


def _bounded(text: str) -> str:
    text = text.replace("\r\n", "\n")
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}\n[cut]"


def _declarations(graph: CodeGraph, found: Found) -> list[Found]:
    each = found.definition
    if each.kind not in ("function", "variable") or language_of(found.path) == "python":
        return []
    visible = graph.visible(found.path, each.name, _MOST_FILES)
    declared = (other for other in visible if other.definition.kind == "declaration")
    return [other for other in declared if other.definition.parent == each.parent]


def _comment(found: Found) -> str:
    """Its kernel-doc, wherever in the file that is, or else the comment just above it."""
    each, data = found.definition, found.source.data
    if language_of(found.path) == "python":
        docstring = _DOCSTRING.match(data, each.body)
        return decode(docstring[0]) if docstring else ""
    tag = each.kind if each.kind in TYPE_KINDS else ""  # a function may share a struct's name
    title = rf"/\*\*\s*\n\s*\*\s*{tag}\s*{re.escape(each.name)}(?:\(\))?\s*[-:]"
    if kernel_doc := re.search(rf"{title}.*?\*/".encode(), data, re.DOTALL):
        return decode(kernel_doc[0])
    return decode(data[comment_above(data, each.start) : each.start].rstrip())


def _locking(found: Found) -> list[str]:
    each, code = found.definition, found.source.code
    marks = [
        *_ANNOTATED.finditer(code, each.start, each.body),
        *_ASSERTED.finditer(code, each.body, each.end),
    ]
    spans = [(mark.start(), closing_bracket(code, mark.end() - 1, each.end)) for mark in marks]
    return [" ".join(decode(code[start:end]).split()) for start, end in spans if end]


def _export(found: Found) -> str:
    source = found.source
    exports = (use for use in source.uses(found.definition.name) if use.role == "export")
    return next((source.line_text(use.at).removesuffix(";") for use in exports), "")


def _types(graph: CodeGraph, found: Found, signature: bytes) -> list[Place]:
    if language_of(found.path) == "python" or found.definition.kind == "macro":
        return []
    words = dict.fromkeys(decode(a or b) for a, b in _TYPE.findall(without_annotations(signature)))
    names = [word for word in words if word not in KEYWORDS and word != found.definition.name]
    types = (aggregate(graph, found.path, name) for name in islice(names, _MOST_TYPES))
    return [each.place for each in types if each]
