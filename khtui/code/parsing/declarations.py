"""Reading definitions out of tree-sitter's C and C++ syntax trees."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import cast

from tree_sitter import Language, Node, Parser

from khtui.code.parsing.source import Definition, Kind, Source
from khtui.core.text import decode

_NAMES = ("identifier", "field_identifier", "type_identifier", "primitive_type")
_CPP_NAMES = ("destructor_name", "operator_name", "qualified_identifier", "template_function")
_DECLARATIONS = ("declaration", "field_declaration", "type_definition", "function_definition")
_AGGREGATES = ("struct_specifier", "union_specifier", "enum_specifier", "class_specifier")
_SIMPLE: dict[str, Kind] = {"enumerator": "enumerator", "alias_declaration": "typedef"}
_SCOPES = (
    "translation_unit",
    "field_declaration_list",
    "enumerator_list",
    "declaration_list",
    "namespace_definition",
    "template_declaration",
    "linkage_specification",
    "ERROR",
)


@cache
def grammar(language: str) -> Language:
    return Language(import_module(f"tree_sitter_{language}").language())


def syntax_tree(language: str, text: bytes) -> Node:
    return Parser(grammar(language)).parse(text).root_node


def text_of(node: Node | None) -> str:
    return decode(node.text or b"") if node else ""


def declared(declarator: Node | None) -> tuple[Node | None, bool]:
    """The name in a declarator, and whether it is a function rather than a pointer to one."""
    function = False
    while declarator and declarator.type not in _NAMES + _CPP_NAMES:
        if declarator.type not in ("parenthesized_declarator", "attributed_declarator"):
            function = declarator.type == "function_declarator"
        inner = declarator.child_by_field_name("declarator")
        declarator = inner or next(iter(declarator.named_children), None)
    return (declarator if declarator and not declarator.is_missing else None), function


def type_name(declaration: Node) -> str:
    written = declaration.child_by_field_name("type")
    if written and written.type in _AGGREGATES:
        written = written.child_by_field_name("name")
    return text_of(written)


def local_variables(function: Node) -> dict[str, str]:
    found: dict[str, str] = {}
    pending = [function]
    while pending:
        node = pending.pop()
        if node.type in ("declaration", "parameter_declaration", "optional_parameter_declaration"):
            for declarator in node.children_by_field_name("declarator"):
                name, is_function = declared(declarator)
                if name and (not is_function or node.type != "declaration"):
                    found[text_of(name)] = type_name(node)
        elif node.type != "expression_statement" or b"{" in (node.text or b""):
            pending += node.named_children
    return found


class Reader:
    """A finder of the definitions in a syntax tree, whose text is at offset `shift` in the file."""

    def __init__(self, source: Source, shift: int) -> None:
        self._source = source
        self._shift = shift

    def read(self, root: Node) -> list[Definition]:
        found: list[Definition] = []
        pending = [(root, "")]
        while pending:
            node, parent = pending.pop()
            if node.type in _SCOPES:
                pending += [(child, parent) for child in reversed(node.named_children)]
            elif node.type in _DECLARATIONS:
                found += self._declaration(node, parent)
                if written := node.child_by_field_name("type"):
                    pending.append((written, parent))
            elif node.type in _AGGREGATES and (body := node.child_by_field_name("body")):
                name = node.child_by_field_name("name")
                if name:
                    found.append(self._aggregate(node, name, body, parent))
                pending.append((body, text_of(name) or parent or _typedef_name(node)))
            elif node.type in _SIMPLE and (name := node.child_by_field_name("name")):
                found.append(self._define(node, name, _SIMPLE[node.type], parent))
        return sorted(found, key=lambda each: (each.start, -each.end))

    def _aggregate(self, node: Node, name: Node, body: Node, parent: str) -> Definition:
        kind = cast(Kind, node.type.removesuffix("_specifier"))
        definition = self._define(node, name, kind, parent, body)
        definition.bases = tuple(
            text_of(base).partition("<")[0].rpartition("::")[2]
            for clause in node.named_children
            if clause.type == "base_class_clause"
            for base in clause.named_children
            if base.type != "access_specifier"
        )
        return definition

    def _declaration(self, node: Node, parent: str) -> Iterator[Definition]:
        storage = [text_of(each) for each in node.children if each.type.startswith("storage")]
        for declarator in node.children_by_field_name("declarator"):
            name, is_function = declared(declarator)
            if not name:
                continue
            owner = parent
            while inner := name.child_by_field_name("name"):
                owner = text_of(name.child_by_field_name("scope")).partition("<")[0] or owner
                name = inner
            body = node.child_by_field_name("body") or declarator.child_by_field_name("value")
            kind = _kind(node, is_function or "extern" in storage)
            definition = self._define(node, name, kind, owner, body)
            definition.static = "static" in storage and not owner
            definition.type = type_name(node)
            yield definition

    def _define(
        self, node: Node, name: Node, kind: Kind, parent: str, body: Node | None = None
    ) -> Definition:
        shift = self._shift
        span = (node.start_byte + shift, node.end_byte + shift)
        definition = self._source.define(
            text_of(name), kind, span, name.start_byte + shift, body and body.start_byte + shift
        )
        definition.parent = parent
        return definition


def _kind(node: Node, only_declares: bool) -> Kind:
    if node.type == "function_definition":
        return "function"
    if node.type == "type_definition":
        return "typedef"
    if only_declares:
        return "declaration"
    return "member" if node.type == "field_declaration" else "variable"


def _typedef_name(aggregate: Node) -> str:
    holder = aggregate.parent
    return text_of(declared(holder.child_by_field_name("declarator"))[0]) if holder else ""
