"""C, C++ and assembly files."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property

from khtui.code.parsing import kernel_dialect
from khtui.code.parsing.c_layout import CLayout, PieceSpan, pieces, without_annotations
from khtui.code.parsing.c_lexis import DEFINE
from khtui.code.parsing.declarations import Reader, local_variables, syntax_tree
from khtui.code.parsing.source import WORD, Definition, Source

_MACRO = re.compile(DEFINE.encode())
_INITIALISER = re.compile(rb"=\s*\{")
_CALLED = re.compile(rb"\b([A-Za-z_]\w*)\s*\((?!\s*\*)")
_PROGRAM = re.compile(rb"\bBPF_(?:K|U)?(?:RET)?(?:PROG2?|PROBE|SYSCALL|STRUCT_OPS\w*)\s*\(")
_ITERATOR = re.compile(rb"\b\w*(?:for_?each|scoped_\w*guard)\w*(?=\s*\()")
_ASSEMBLY_FUNCTION = re.compile(
    rb"\b(?:SYM_(?:TYPED_)?(?:FUNC|CODE)_(?:START|ALIAS)\w*|ENTRY\w*|_GLOBAL\w*|LEAF|NESTED)"
    rb"\(\s*([A-Za-z_]\w*)[^)\n]*\)"
)
_ASSEMBLY_END = re.compile(rb"\b(?:SYM_(?:FUNC|CODE)_END|ENDPROC\w*|END)\([^)\n]*\)")


class _Preprocessed(Source):
    """A file that goes through the C preprocessor."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._layout = CLayout(data)
        self.code = self._layout.code

    def _declarations(self) -> list[Definition]:
        raise NotImplementedError

    def _declarations_near(self, offset: int) -> list[Definition]:
        return self.definitions()

    @cached_property
    def _all(self) -> list[Definition]:
        macros = [each for span in self._layout.macros for each in self._macro(span)]
        return sorted([*self._declarations(), *macros], key=lambda each: (each.start, -each.end))

    def definitions(self) -> list[Definition]:
        return self._all

    def around(self, offset: int) -> list[Definition]:
        macros = self._layout.macros
        index = bisect_right(macros, (offset, len(self.data)))
        if index and offset < macros[index - 1][1]:
            return self._macro(macros[index - 1])
        return [each for each in self._declarations_near(offset) if each.start <= offset < each.end]

    def conditions(self, offset: int) -> list[str]:
        return [each for start, end, each in self._layout.conditions if start <= offset < end][::-1]

    def locals_of(self, holder: Definition) -> Mapping[str, str]:
        if holder.kind == "macro":
            parameters = self.code[holder.at + len(holder.name) : holder.body]
            return {word.decode(): "" for word in WORD.findall(parameters)}
        return self._function_locals(holder)

    def _function_locals(self, function: Definition) -> Mapping[str, str]:
        return {}

    def _macro(self, span: tuple[int, int]) -> list[Definition]:
        if not (found := _MACRO.match(self.code, *span)):
            return []
        return [self.define(found[1].decode(), "macro", span, found.start(1), found.end())]


class ParsedC(_Preprocessed):
    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._parsed: dict[PieceSpan, list[Definition]] = {}
        self._locals: dict[int, Mapping[str, str]] = {}

    @cached_property
    def _pieces(self) -> list[PieceSpan]:
        return list(pieces(self._layout.plain))

    def _declarations(self) -> list[Definition]:
        return [each for piece in self._pieces for each in self._parse(piece)]

    def _declarations_near(self, offset: int) -> list[Definition]:
        index = bisect_right(self._pieces, (offset, len(self.data) + 1))
        return self._parse(self._pieces[index - 1]) if index else []

    def _function_locals(self, function: Definition) -> Mapping[str, str]:
        if function.start not in self._locals:
            plain = self._layout.plain
            head = kernel_dialect.as_standard_c(plain[function.start : function.body])
            if (
                made := kernel_dialect.invocation(head, 0, len(head))
            ) and made.macro != function.name:
                # SYSCALL_DEFINE2(name, type, argument, ...) and the like
                words = [WORD.findall(head, *span) for span in made.arguments[1:]]
                head = b"int f(%s)" % b",".join(b"int " + each[-1] for each in words if each)
            body = without_annotations(plain[function.body : function.end])
            tree = syntax_tree("c", head + _ITERATOR.sub(b"while", body))
            self._locals[function.start] = local_variables(tree)
        return self._locals[function.start]

    def _parse(self, piece: PieceSpan) -> list[Definition]:
        if piece not in self._parsed:
            self._parsed[piece] = self._made_by_macro(piece) or self._written_out(piece)
        return self._parsed[piece]

    def _made_by_macro(self, piece: PieceSpan) -> list[Definition]:
        start, end, body = piece
        plain = self._layout.plain
        text = without_annotations(plain[start : body or end])
        program = _PROGRAM.search(text) if body else None
        first = program.start() if program else len(text) - len(text.lstrip())
        found = kernel_dialect.invocation(text, first, len(text))
        if not found or text[found.end :].strip()[:1] not in b";=":
            return []
        if not (made := kernel_dialect.made_by(found, text, has_body=bool(body))):
            return []
        if body and not re.match(r"_*[A-Z]", found.macro):
            made = kernel_dialect.Made(found.macro, "function", text.index(found.macro.encode()))
        at = start + made.at
        definition = self.define(made.name, made.kind, (start, end), at, body or at + 1)
        definition.static = found.static
        return [definition]

    def _written_out(self, piece: PieceSpan) -> list[Definition]:
        start, end, body = piece
        text = self._layout.plain[start : body or end]
        if body:
            return self._function(piece, kernel_dialect.as_standard_c(text))
        macro = kernel_dialect.invocation(text, 0, len(text))
        if macro and not text[macro.end :].strip(b"; \t\r\n") and b"(*" not in text:
            return []  # module_init(x); declares nothing
        if (table := _INITIALISER.search(text)) and (closing := text.rfind(b"}")) > table.end():
            text = text[: table.end()].ljust(closing) + text[closing:]
        tree = syntax_tree("c", kernel_dialect.as_standard_c(text))
        found_here = [each for each in Reader(self, start).read(tree) if not self._is_misread(each)]
        for each in found_here:
            if not each.parent and each.kind != "enumerator":
                each.start, each.start_line = start, self.line_at(start)
                each.end, each.end_line = end, self.line_at(end - 1)
        return found_here

    def _is_misread(self, found: Definition) -> bool:
        is_macro = self.code.startswith(b"(", found.at + len(found.name))
        return found.kind == "function" or (found.kind == "enumerator" and is_macro)

    def _function(self, piece: PieceSpan, head: bytes) -> list[Definition]:
        start, end, body = piece
        tree = syntax_tree("c", head + b"{}")
        found = [each for each in Reader(self, start).read(tree) if each.kind == "function"]
        if found and not tree.has_error:
            name, at = found[-1].name, found[-1].at
        elif guessed := _likeliest_name(head):
            name, at = guessed[1].decode(), start + guessed.start()
        else:
            return []
        function = self.define(name, "function", (start, end), at, body)
        function.static = b"static" in WORD.findall(head, 0, at - start)
        return [function]


def _likeliest_name(head: bytes) -> re.Match[bytes] | None:
    """Guess the name in a head that does not parse: an outer word before `(`, not in capitals."""
    called = [e for e in _CALLED.finditer(head) if e[1].decode() not in kernel_dialect.KEYWORDS]
    outer = [e for e in called if head.count(b"(", 0, e.start()) <= head.count(b")", 0, e.start())]
    if not called:
        return None
    return next((each for each in outer if not each[1].isupper()), (outer or called)[-1])


class ParsedCpp(_Preprocessed):
    def _declarations(self) -> list[Definition]:
        plain = re.sub(
            rb"\bQ_OBJECT\b|\bslots(?=:)", lambda m: b" " * len(m[0]), self._layout.plain
        )
        return Reader(self, 0).read(syntax_tree("cpp", plain))

    def _function_locals(self, function: Definition) -> Mapping[str, str]:
        text = self._layout.plain[function.start : function.end]
        return local_variables(syntax_tree("cpp", text))


class ParsedAssembly(_Preprocessed):
    """Assembly, read for entry points. Without them a C fallback would seem the only definition."""

    def _declarations(self) -> list[Definition]:
        plain = self._layout.plain
        starts = list(_ASSEMBLY_FUNCTION.finditer(plain))
        found = []
        for index, start in enumerate(starts):
            limit = starts[index + 1].start() if index + 1 < len(starts) else len(plain)
            end = (_ASSEMBLY_END.search(plain, start.end(), limit) or start).end()
            name = start[1].decode()
            span = (start.start(), end)
            found.append(self.define(name, "function", span, start.start(1), start.end()))
            found[-1].static = b"LOCAL" in start[0]
        return found
