"""Python files."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from tree_sitter import Node, Query, QueryCursor

from khtui.code.parsing.declarations import grammar, syntax_tree, text_of
from khtui.code.parsing.source import Definition, Kind, Source

_PATTERNS = """
[(comment) (string_content)] @blank
[(function_definition) (class_definition)] @definition
[(import_statement) (import_from_statement)] @import
(module (expression_statement (assignment left: (identifier) @variable)))
(assignment left: (identifier) @local)
(for_statement left: (identifier) @local)
(for_in_clause left: (identifier) @local)
(pattern_list (identifier) @local)
(as_pattern_target (identifier) @local)
(parameters (identifier) @local)
(typed_parameter . (identifier) @local)
(default_parameter name: (identifier) @local)
(typed_default_parameter name: (identifier) @local)
"""


class Import(NamedTuple):
    module: str
    """The module as written, with the leading dots of a relative import."""
    name: str
    """What `from module import name` takes; empty for `import module`."""
    bound: str
    """The name that it gets in the importing file."""
    at: int

    @property
    def submodule(self) -> str:
        """What is imported, if that is a module."""
        joiner = "" if self.module.endswith(".") or not self.name else "."
        return self.module + joiner + self.name


@cache
def _query() -> Query:
    return Query(grammar("python"), _PATTERNS)


class ParsedPython(Source):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        captured = QueryCursor(_query()).captures(syntax_tree("python", data))
        code = bytearray(data)
        for node in captured.get("blank", []):
            code[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
        self.code = bytes(code)
        self.imports = sorted(
            (each for node in captured.get("import", []) for each in _imports(node)),
            key=lambda each: each.at,
        )
        self._locals = [(node.start_byte, text_of(node)) for node in captured.get("local", [])]
        nodes = sorted(captured.get("definition", []), key=lambda node: node.start_byte)
        found = [self._block(node) for node in nodes]
        found += [self._variable(node) for node in captured.get("variable", [])]
        self._definitions = sorted(found, key=lambda each: each.start)

    def definitions(self) -> list[Definition]:
        return self._definitions

    def locals_of(self, holder: Definition) -> Mapping[str, str]:
        return {name: "" for at, name in self._locals if holder.start <= at < holder.end}

    def _block(self, node: Node) -> Definition:
        name, body = node.child_by_field_name("name") or node, node.child_by_field_name("body")
        kind: Kind = "class" if node.type == "class_definition" else "function"
        span = (node.start_byte, node.end_byte)
        found = self.define(text_of(name), kind, span, name.start_byte, body and body.start_byte)
        holder = node.parent
        while holder and holder.type not in ("class_definition", "function_definition"):
            holder = holder.parent
        found.parent = text_of(holder.child_by_field_name("name")) if holder else ""
        if bases := node.child_by_field_name("superclasses"):
            written = [each for each in bases.named_children if each.type != "keyword_argument"]
            found.bases = tuple(text_of(b).partition("[")[0].rpartition(".")[2] for b in written)
        return found

    def _variable(self, name: Node) -> Definition:
        span = (name.start_byte, (name.parent or name).end_byte)
        return self.define(text_of(name), "variable", span, name.start_byte, name.end_byte)


def _imports(statement: Node) -> list[Import]:
    module = text_of(statement.child_by_field_name("module_name"))
    found = []
    for each in statement.children_by_field_name("name"):
        name = text_of(each.child_by_field_name("name") or each)
        bound = text_of(each.child_by_field_name("alias")) or name
        found.append(Import(module or name, name if module else "", bound, statement.start_byte))
    return found or [Import(module, "*", "*", statement.start_byte)]
