"""The code graph's operations."""

from collections import Counter
from typing import Annotated

from khtui.code.graph import CodeGraph
from khtui.code.index.builder import Indexer, TextIndexer
from khtui.code.index.reading import read_source
from khtui.code.index.text import TextIndex
from khtui.code.queries import calls, finder, modules, symbols
from khtui.code.queries.beyond import reaching_the_kernel, where_it_is
from khtui.code.queries.bodies import with_bodies
from khtui.code.queries.call_chains import MOST_FUNCTIONS, shortest_chain
from khtui.code.queries.diffs import touched_by
from khtui.code.queries.go_to_definition import meaning_at
from khtui.code.queries.interface import interface_of
from khtui.code.queries.paging import DEFAULT_LIMIT, MAX_LIMIT, page
from khtui.code.queries.symbols import Name, read_name
from khtui.code.results import Excerpt, IndexSummary, Module, Ownership, Page
from khtui.core.call import Call
from khtui.core.errors import KhtuiError
from khtui.core.operations import CLIENTS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.core.text import decode
from khtui.kernel.paths import is_kconfig, language_of, tree_path
from khtui.kernel.watching import TreeWatch

Symbol = Annotated[str, doc("One name, such as kfree, struct sk_buff or file_operations.open.")]
Scope = Annotated[str, doc("Look only in this file or folder.")]
Home = Annotated[str, doc("The file that defines it, if several have this name.")]
File = Annotated[str, doc("A file, relative to the top of the tree.")]
Limit = Annotated[int, doc("The most results to return.", ge=1, le=MAX_LIMIT)]
Offset = Annotated[int, doc("How many results to skip, for the next page.", ge=0)]
Line = Annotated[int, doc("A line of the file.", ge=1, le=10**8)]
Typed = Annotated[str, doc("A few letters of the name, in order.", max_length=200)]

_NOT_UNUSED = phrase(
    "This does not mean unused: it may be reached through a pointer, from assembly, "
    "or by a name that a macro pastes together."
)
_MAYBE_GENERATED = phrase("A macro may paste the name together, or the build may generate it.")
_EXCERPT_LINES = 20_000


@operation(Effect.READS, CLIENTS)
def code_index_start(call: Call) -> None:
    """Start indexing the tree in the background, if it is needed, and return at once."""
    call.part(Indexer).start(call)
    call.part(TextIndexer).start(call)


@operation(Effect.READS)
def context_graph_scan(
    call: Call,
    text: Annotated[bool, doc("Also wait for the index that only makes search quicker.")] = False,
) -> IndexSummary:
    """Bring the code index up to date, repairing any damage, and say what it covers."""
    index = CodeGraph(call).index
    index.check()
    CodeGraph(call)
    for_search, indexer = call.part(TextIndex), call.part(TextIndexer)
    for_search.check()
    (indexer.wait if text else indexer.start)(call)
    languages = Counter[str](map(language_of, index.keys))
    return IndexSummary(
        languages.total(),
        dict(languages.most_common()),
        index.disk_bytes + for_search.disk_bytes,
        call.part(TreeWatch).has_queue,
        index.complete,
    )


@operation(Effect.READS, listed=True)
@reaching_the_kernel
def code_definition(
    call: Call,
    name: Symbol,
    path: Scope = "",
    limit: Limit = DEFAULT_LIMIT,
    offset: Offset = 0,
    body: Annotated[bool, doc("False gives only the places.")] = True,
) -> Page:
    """Show the definition of a function, macro, type, variable, member or CONFIG_ option.

    Lists each architecture's and each #ifdef's version, the current architecture first.
    For a member such as file_operations.open, also lists the functions stored in it.
    """
    graph, wanted = _asked(call, name, path)
    steps = symbols.definition_hits(graph, wanted, _scope(call, path))
    subject = phrase("definitions of {0}", wanted)
    found = page(graph, subject, steps, offset, limit, _MAYBE_GENERATED)
    return with_bodies(graph, found) if body else found


@operation(Effect.READS, CLIENTS)
@reaching_the_kernel
def code_definition_at(call: Call, path: File, line: Line, word: Symbol) -> Page:
    """Find the definition that a word means on a line, or else all of its definitions."""
    graph, wanted = _asked(call, word, path)
    if hits := meaning_at(graph, _file(call, path), line, wanted.word):
        return page(graph, phrase("definitions of {0}", wanted), [(0, hits)], 0, MAX_LIMIT)
    return code_definition(call, wanted.word if is_kconfig(path) else word, body=False)


@operation(Effect.READS, CLIENTS)
def code_name_around(call: Call, path: File, line: Line) -> str:
    """Name the function, or the other definition, that holds a line."""
    found = CodeGraph(call).source(_file(call, path)).definitions()
    if not (around := [each for each in found if each.start_line <= line <= each.end_line]):
        raise KhtuiError("No definition holds {0}:{1}.", path, line)
    return around[0].name


@operation(Effect.READS, listed=True)
@reaching_the_kernel
def code_references(
    call: Call, name: Symbol, path: Scope = "", limit: Limit = DEFAULT_LIMIT, offset: Offset = 0
) -> Page:
    """List every use of a name in code, with the function that holds it. Comments do not count."""
    graph, wanted = _asked(call, name, path)
    steps = symbols.references(graph, wanted, _scope(call, path))
    return page(graph, phrase("references to {0}", wanted), steps, offset, limit, _NOT_UNUSED)


@operation(Effect.READS, listed=True)
@reaching_the_kernel
def dependency_find_callers(
    call: Call, name: Symbol, path: Home = "", limit: Limit = DEFAULT_LIMIT, offset: Offset = 0
) -> Page:
    """List the calls of a function or macro, and where it is registered as a callback.

    Includes calls inside macros. A call that may mean another definition is marked ambiguous.
    Finding none does not prove that the function is unused. For a CONFIG_ option, lists what
    selects it or depends on it.
    """
    graph, wanted = _asked(call, name, path)
    steps = calls.callers(graph, wanted, _scope(call, path))
    return page(graph, phrase("callers of {0}", wanted), steps, offset, limit, _NOT_UNUSED)


@operation(Effect.READS, listed=True)
@reaching_the_kernel
def dependency_find_callees(
    call: Call, name: Symbol, path: Home = "", limit: Limit = DEFAULT_LIMIT, offset: Offset = 0
) -> Page:
    """List what a function or macro calls or registers, once each, and where that is defined."""
    graph, wanted = _asked(call, name, path)
    steps = calls.callees(graph, wanted, _scope(call, path))
    if_none = phrase("It calls nothing, or no definition of it was found.")
    return page(graph, phrase("called by {0}", wanted), steps, offset, limit, if_none, targets=True)


@operation(Effect.READS, listed=True)
@reaching_the_kernel
def dependency_extract_interface(
    call: Call, name: Symbol, path: Scope = "", limit: Limit = 5, offset: Offset = 0
) -> Page:
    """Show how to use a function or type, without reading its file.

    Gives the signature, kernel-doc, the types it uses, its export and its locking annotations.
    """
    graph, wanted = CodeGraph(call), read_name(name)
    steps = (
        (remaining, (interface_of(graph, each) for each in found))
        for remaining, found in symbols.definitions(graph, wanted, _scope(call, path))
    )
    return page(graph, phrase("interface of {0}", wanted), steps, offset, limit, _MAYBE_GENERATED)


@operation(Effect.READS)
def dependency_call_chain(
    call: Call,
    start: Annotated[str, doc("The function to start from.")],
    goal: Annotated[str, doc("The function to reach.")],
    depth: Annotated[int, doc("The most calls in the chain.", ge=1, le=20)] = 6,
) -> Page:
    """Find a shortest chain of calls and registrations from one function to another."""
    graph, first, last = CodeGraph(call), read_name(start), read_name(goal)
    chain, gave_up = shortest_chain(graph, first, last.word, depth)
    if_none = f"The search stopped after {MOST_FUNCTIONS:,} functions. " * gave_up
    if_none += f"There may be a chain of more than {depth} calls, or one through a pointer."
    subject = f"calls from {first} to {last}"
    return page(graph, subject, [(0, chain)], 0, depth, if_none, targets=True)


@operation(Effect.READS)
def dependency_discover_modules(
    call: Call, path: Scope = "", limit: Limit = DEFAULT_LIMIT, offset: Offset = 0
) -> Page:
    """List the modules under a folder. Each source file and each header is one."""
    graph, folder = CodeGraph(call), _scope(call, path)
    hits = modules.modules_under(graph, folder)
    return page(graph, f"modules in {folder or 'the tree'}", [(0, hits)], offset, limit)


@operation(Effect.READS)
def dependency_analyze_module(
    call: Call,
    path: File,
    section: Annotated[modules.Section, doc("The outline has includes too.")] = "outline",
    limit: Limit = 200,
    offset: Offset = 0,
) -> Module:
    """Describe a file: its options and maintainers, and its outline, includes or includers."""
    graph, file = CodeGraph(call), _file(call, path)
    if file not in graph.index.keys:
        raise KhtuiError("{0} is not C, C++, Rust, assembly or Python that git would list.", file)
    steps = modules.contents(graph, file, section)
    subject = "includers" if section == "included_by" else section
    found = page(graph, f"{subject} of {file}", steps, offset, limit, targets=subject == section)
    return Module(modules.ownership(graph, file, None), found)


@operation(Effect.READS)
def code_owners(call: Call, path: File, line: Line | None = None) -> Ownership:
    """Give the Kconfig options that build a file or line, and its maintainers."""
    return modules.ownership(CodeGraph(call), _file(call, path), line)


@operation(Effect.READS)
def code_touched(
    call: Call,
    base: Annotated[str, doc("Compare the work tree with this revision.")] = "HEAD",
    diff: Annotated[str, doc("A patch to look at instead, applied or not.")] | None = None,
    limit: Limit = 200,
    offset: Offset = 0,
) -> Page:
    """List the functions, types, macros and variables that a change adds, alters or removes."""
    steps = [(0, touched_by(call, base, diff))]
    return page(call, "definitions touched", steps, offset, limit)


@operation(Effect.READS, CLIENTS)
def code_find(
    call: Call, text: Typed, limit: Annotated[int, doc("The most matches.", ge=1, le=200)] = 30
) -> Page:
    """Find files and symbols by a few of their letters, the best match first."""
    graph = CodeGraph(call, wait=False)
    return page(graph, f"matches for {text}", finder.find(graph, text.strip(), limit), 0, limit)


@operation(Effect.READS, CLIENTS)
def code_read(call: Call, path: File, line: Line = 1) -> Excerpt:
    """Read a file for display: all of it, or 20,000 lines around `line`."""
    call, inside, source = where_it_is(call, path)
    file = _file(call, inside)
    if (data := read_source(f"{call.project.root}/{file}")) is None:
        raise KhtuiError("{0} cannot be read, or is over the limit of 64 MiB.", file)
    lines = data.removesuffix(b"\n").split(b"\n")
    first = max(0, min(line - _EXCERPT_LINES // 2, len(lines) - _EXCERPT_LINES))
    text = decode(b"\n".join(lines[first : first + _EXCERPT_LINES]))
    return Excerpt(path if source else file, first + 1, len(lines), text)


def _asked(call: Call, name: str, path: str) -> tuple[CodeGraph, Name]:
    read_name(name)  # a bad name need not wait for the index
    graph = CodeGraph(call)
    return graph, symbols.meant(graph, name, path)


def _scope(call: Call, path: str) -> str:
    scope = tree_path(call.project.root, path)
    if not (call.project.root / scope).exists():
        raise KhtuiError("There is no {0} in the tree.", scope)
    return "" if scope == "." else scope


def _file(call: Call, path: str) -> str:
    file = _scope(call, path)
    if not (call.project.root / file).is_file():
        raise KhtuiError("{0} is not a file.", path)
    return file
