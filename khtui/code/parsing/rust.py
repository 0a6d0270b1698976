"""Rust files."""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from tree_sitter import Node, Query, QueryCursor

from khtui.code.parsing.declarations import grammar, syntax_tree, text_of
from khtui.code.parsing.source import Definition, Kind, Role, Source

_KINDS: dict[str, Kind] = {
    "function_item": "function",
    "function_signature_item": "declaration",
    "macro_definition": "macro",
    "struct_item": "struct",
    "union_item": "union",
    "enum_item": "enum",
    "enum_variant": "enumerator",
    "field_declaration": "member",
    "type_item": "typedef",
    "const_item": "variable",
    "static_item": "variable",
    "trait_item": "trait",
}
_PATTERNS = f"""
[(line_comment) (block_comment) (string_content)] @blank
[{" ".join(f"({each})" for each in _KINDS)}] @definition
(let_declaration pattern: (identifier) @local)
(parameter pattern: (identifier) @local)
[(attribute_item) (inner_attribute_item)] @attribute
"""
_CFG = re.compile(r"#!?\[cfg\((.*)\)\]", re.S)
_MACRO_CALL = re.compile(rb"!\s*[(\[{]|::<")
_ABOVE_AN_ITEM = ("attribute_item", "line_comment", "block_comment")


@cache
def _query() -> Query:
    return Query(grammar("rust"), _PATTERNS)


class ParsedRust(Source):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        captured = QueryCursor(_query()).captures(syntax_tree("rust", data))
        code = bytearray(data)
        for node in captured.get("blank", []):
            span = slice(node.start_byte, node.end_byte)
            code[span] = re.sub(rb"[^\n]", b" ", data[span])
        self.code = bytes(code)
        self._locals = [(node.start_byte, text_of(node)) for node in captured.get("local", [])]
        nodes = sorted(captured.get("definition", []), key=lambda node: node.start_byte)
        self._definitions = [self._item(node) for node in nodes]
        self._guarded = sorted(_guarded_spans(captured.get("attribute", [])))

    def definitions(self) -> list[Definition]:
        return self._definitions

    def may_call(self, name: str) -> bool:
        return super().may_call(name) or f"{name}::<".encode() in self.code

    def locals_of(self, holder: Definition) -> Mapping[str, str]:
        return {name: "" for at, name in self._locals if holder.start <= at < holder.end}

    def conditions(self, offset: int) -> list[str]:
        return [cfg for start, end, cfg in self._guarded if start <= offset < end]

    def _role(self, start: int, end: int) -> Role:
        if not _MACRO_CALL.match(self.code, end):
            return super()._role(start, end)
        return "member call" if self.before(start).endswith(b".") else "call"

    def _item(self, node: Node) -> Definition:
        name = node.child_by_field_name("name") or node
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        span, kind = (node.start_byte, node.end_byte), _KINDS[node.type]
        opens = name.end_byte if kind == "macro" else body and body.start_byte
        found = self.define(text_of(name), kind, span, name.start_byte, opens)
        holder = node.parent
        while holder and holder.type not in (*_KINDS, "impl_item"):
            holder = holder.parent
        if holder:
            owner = holder.child_by_field_name("type" if holder.type == "impl_item" else "name")
            found.parent = "".join(re.findall(r"\w+", text_of(owner).partition("<")[0])[-1:])
        return found


def _guarded_spans(attributes: list[Node]) -> Iterator[tuple[int, int, str]]:
    """Each `#[cfg(…)]`, with the span of what it is on."""
    for attribute in attributes:
        if not (cfg := _CFG.fullmatch(text_of(attribute))):
            continue
        is_inner = attribute.type == "inner_attribute_item"
        item = attribute.parent if is_inner else attribute.next_named_sibling
        while item and item.type in _ABOVE_AN_ITEM:
            item = item.next_named_sibling
        if item or (item := attribute.parent):
            yield attribute.start_byte, item.end_byte, " ".join(cfg[1].split())
