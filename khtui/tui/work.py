"""Work beside the screen, whose failure is a message."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from textual.dom import DOMNode
from textual.worker import Worker

from khtui.core.errors import explain
from khtui.core.text import printable
from khtui.tui.i18n import translated
from khtui.tui.terminal.typeahead import TypeaheadApp

Work = Callable[[], Awaitable[object]]
_Node = TypeVar("_Node", bound=DOMNode)
_Arguments = ParamSpec("_Arguments")
_Method = Callable[Concatenate[_Node, _Arguments], Awaitable[object]]
_Starter = Callable[Concatenate[_Node, _Arguments], None]


def tell(node: DOMNode, text: str, *, error: bool = False) -> None:
    """Show a passing message. It is never read as markup."""
    shown = printable(translated(text))
    if error:
        node.app.notify(shown, severity="error", markup=False, timeout=10)
    else:
        node.app.notify(shown, markup=False)


def spawn(node: DOMNode, work: Work, replaces: str = "") -> Worker[Any]:
    """Run `work` beside the UI and report its failure. It cancels work with the same `replaces`."""

    async def guarded() -> None:
        try:
            await work()
        except Exception as error:
            tell(node, explain(error), error=True)

    job: Callable[[], Any] = guarded
    return node.run_worker(job, group=replaces or "default", exclusive=bool(replaces))


def converse(
    node: DOMNode, flow: Work, is_asking: Callable[[], bool] = bool, replaces: str = ""
) -> None:
    """`spawn` work that asks questions or moves the view. What is typed ahead waits for it."""
    cast(TypeaheadApp, node.app).hold_keys_for(spawn(node, flow, replaces), is_asking)


def spawned(
    replaces: str = "", *, asks: bool = False
) -> Callable[[_Method[_Node, _Arguments]], _Starter[_Node, _Arguments]]:
    """Make each call of an async method `spawn` it, or `converse` if it `asks`."""

    def decorate(method: _Method[_Node, _Arguments]) -> _Starter[_Node, _Arguments]:
        @wraps(method)
        def start(node: _Node, /, *given: _Arguments.args, **named: _Arguments.kwargs) -> None:
            work = partial(method, node, *given, **named)
            converse(node, work, replaces=replaces) if asks else spawn(node, work, replaces)

        return start

    return decorate
