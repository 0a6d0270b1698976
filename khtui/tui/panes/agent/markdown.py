"""The model's Markdown as lines."""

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


@lru_cache(maxsize=2000)
def markdown_lines(part: str, width: int) -> list[Strip]:
    console = _console()
    shown = _Markdown("", hyperlinks=False)
    shown.parsed = _parser().parse(printable(part))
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
