"""What functions ask of their callers, by lock assertions, annotations and kernel-doc."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from khtui.code.graph import CodeGraph
from khtui.code.parsing.c_layout import comment_above
from khtui.code.queries.interface import interface_of
from khtui.context.graph.call_map import Function

_MARKS = re.compile(rb"lockdep_assert_|__must_(?:not_)?hold|might_sleep|ASSERT_RTNL|Context:")
_WORDING = (
    (r"(?:lockdep_assert_held(?:_once)?|__must_hold)\((.+)\)", "Hold {0}"),
    (r"(?:lockdep_assert_held_read|__must_hold_shared)\((.+)\)", "Hold {0} for reading"),
    (r"lockdep_assert_held_write\((.+)\)", "Hold {0} for writing"),
    (r"(?:lockdep_assert_not_held|__must_not_hold)\((.+)\)", "Do not hold {0}"),
    (r"lockdep_assert_(irqs|preemption)_(disabled|enabled)\(\)", "Call with {0} {1}"),
    (r"ASSERT_RTNL\(\)", "Hold the RTNL lock"),
    (r"might_sleep\(\)", "May sleep: never call in atomic context"),
    (r"might_sleep_if\((.+)\)", "May sleep if {0}"),
    (r"Context: (?!(?i:any(?: context)?)\.?$)(.+)", "Context: {0}"),
)


class Rule(NamedTuple):
    words: str
    functions: list[Function]
    marks: list[str]
    """The kinds of mark that say so, such as `might_sleep`."""


def is_marked(function: Function) -> bool:
    """Whether it may ask anything. This is far quicker than finding out what."""
    data, definition = function.found.source.data, function.found.definition
    return bool(_MARKS.search(data, comment_above(data, definition.start), definition.end))


def rules_of(code: CodeGraph, functions: Iterable[Function]) -> list[Rule]:
    """One rule for all the functions that ask the same, the most widely asked first."""
    rules: dict[str, Rule] = {}
    for function in filter(is_marked, functions):
        code.call.cancel.check()
        for words, mark in _asked(code, function):
            rule = rules.setdefault(words, Rule(words, [], []))
            rule.functions.extend({function} - {*rule.functions})
            rule.marks.extend({mark} - {*rule.marks})
    return sorted(rules.values(), key=lambda rule: -len(rule.functions))


def _asked(code: CodeGraph, function: Function) -> Iterator[tuple[str, str]]:
    interface = interface_of(code, function.found).interface
    for written in interface.locking if interface else ():
        for pattern, words in _WORDING:
            if found := re.fullmatch(pattern, written):
                parts = (part.strip().removeprefix("&") for part in found.groups())
                mark = "kernel-doc" if written.startswith("Context") else written.partition("(")[0]
                yield words.format(*parts), mark.strip()
