"""The model's Markdown as lines. Finished paragraphs are drawn once, however long it streams."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.segment import Segment
from rich.syntax import Syntax
from rich.theme import Theme
from textual.strip import Strip

from khtui.core.text import printable

_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_LONGEST_PART = 20_000
_HIGHLIGHTED = {"c", "h", "cpp", "diff", "sh", "bash", "make", "makefile", "python", "rust", "dts"}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # Looking up an unknown name would load every Pygments plugin.
        language = self.lexer_name if self.lexer_name in _HIGHLIGHTED else "text"
        code = str(self.text).rstrip()
        yield Syntax(code, language, theme="ansi_dark", word_wrap=True, tab_size=8)


class _LeftHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(Markdown):
    elements = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _LeftHeading,
    }


def markdown_lines(text: str, width: int) -> list[Strip]:
    lines: list[Strip] = []
    for part in _parts(printable(text)):
        lines += [Strip([])] * bool(lines) + _render(part, width)
    return lines


def _parts(text: str) -> Iterator[str]:
    """Cut at blank lines that are outside fences and indented blocks."""
    part: list[str] = []
    fence = ""
    for line in text.strip("\n").split("\n"):
        if not fence and part and not part[-1] and line[:1].strip():
            yield "\n".join(part)
            part = []
        part.append(line)
        if match := _FENCE.match(line):
            fence = "" if fence and match[1].startswith(fence) else fence or match[1]
    yield "\n".join(part)


@lru_cache(maxsize=2000)
def _render(part: str, width: int) -> list[Strip]:
    console = _console()
    shown: Markdown | str = part
    if len(part) <= _LONGEST_PART:
        shown = _Markdown("", hyperlinks=False)
        shown.parsed = _parser().parse(part)
    rows = console.render_lines(shown, console.options.update_width(width), pad=False)
    # Parsing decodes `%1B` and `&#x202e;`, so what is drawn is checked again.
    lines = [Strip(Segment(printable(each.text), each.style) for each in row) for row in rows]
    while lines and not lines[0].text.strip():
        del lines[0]
    return lines


@cache
def _parser() -> MarkdownIt:
    """No HTML and no emphasis by underscore: `Foo<T>` and `__user` must show as written."""
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")

    def keep_underscore(state: StateInline, silent: bool) -> bool:
        if state.src[state.pos] != "_":
            return False
        state.pending += "" if silent else "_"
        state.pos += 1
        return True

    parser.inline.ruler.before("emphasis", "keep_underscore", keep_underscore)
    return parser


@cache
def _console() -> Console:
    theme = Theme({"markdown.code": "cyan", "markdown.code_block": "none"})
    return Console(theme=theme, markup=False, emoji=False, highlight=False)
