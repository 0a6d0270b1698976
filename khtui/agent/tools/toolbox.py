"""The tools a model is offered, and running its calls."""

import importlib
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby

import msgspec

from khtui.agent.mcp.tools import mcp_tools
from khtui.agent.memory.recorder import Recorder
from khtui.agent.messages import ToolCall, ToolSpec
from khtui.agent.records import Noted, ToolAnswered
from khtui.agent.requests.screening import clean, screened
from khtui.agent.session import Session
from khtui.agent.skills.loading import brought_tools, memory_and_skill_tools
from khtui.agent.tools.outputs import RESULT_LIMIT, capped
from khtui.agent.tools.policy import Tool, permit
from khtui.core.call import Call, Caller
from khtui.core.errors import KhtuiError, explain
from khtui.core.operations import REGISTRY, Effect, as_text

_log = logging.getLogger(__name__)
_PARALLEL_READS = 8
_SMALL_WINDOW = 16_000
_MODULES = (
    *(f"khtui.agent.tools.{name}" for name in ("files", "search", "shell", "thinking", "history")),
    *("khtui.agent.tools.verification", "khtui.code.operations"),
    "khtui.context.compiler.operations",
)
_BASIC_TOOLS = ("read_file", "search", "edit_file", "write_file", "shell", "verify", "read_output")
_CODE_TOOLS = (
    *("code_definition", "code_references", "dependency_find_callers"),
    *("dependency_find_callees", "dependency_extract_interface"),
)
_FURTHER_TOOLS = (*_CODE_TOOLS, "context_request", "history", "update_plan", "scout", "deep_plan")
READING_TOOLS = ("read_file", "search", *_CODE_TOOLS)


def model_tool_names() -> set[str]:
    for module in _MODULES:
        importlib.import_module(module)
    return {name for name, each in REGISTRY.items() if Caller.MODEL in each.callers}


class Toolbox:
    def __init__(self, call: Call, session: Session, window: int, only: Sequence[str] = ()) -> None:
        self._call = call
        self._session = session
        self.window = window
        wanted = only or session.assignment.tools or (*_BASIC_TOOLS, *_FURTHER_TOOLS)
        known = model_tool_names()
        self._fixed: dict[str, Tool] = {name: REGISTRY[name] for name in wanted if name in known}
        if not (only or session.assignment.tools):
            external = mcp_tools(call, lambda problem: session.add(Noted(problem)))
            self._fixed |= {tool.name: tool for tool in external}
        self._only = only
        self._recorder = call.part(Recorder)

    @property
    def _tools(self) -> dict[str, Tool]:
        added = {} if self._only else memory_and_skill_tools(self._call, self._session)
        return {**self._fixed, **added}

    def specs(self) -> list[ToolSpec]:
        """A small window has no room to describe more than the basic tools."""
        offered, essential = self._tools.values(), {*_BASIC_TOOLS, *brought_tools(self._session)}
        return [
            ToolSpec(tool.name, tool.description, tool.schema)
            for tool in offered
            if self.window >= _SMALL_WINDOW or tool.name in essential
        ]

    def answers(self, calls: Sequence[ToolCall], for_scout: bool = False) -> Iterator[ToolAnswered]:
        """Answer each call, in order. Reads that stand together run at the same time."""
        answer = partial(self._answer, for_scout=for_scout)
        for reads, group in groupby(calls, self._only_reads):
            with ThreadPoolExecutor(_PARALLEL_READS) as pool:
                each = pool.map if reads else map
                yield from each(answer, group)

    def fitted(self, text: str) -> str:
        """Text as the model may be given it: without secrets, and short enough."""
        return capped(self._session, clean(self._call, text), min(RESULT_LIMIT, self.window // 2))

    def _only_reads(self, asked: ToolCall) -> bool:
        return asked.name in self._tools and self._tools[asked.name].effect == Effect.READS

    def _answer(self, asked: ToolCall, for_scout: bool) -> ToolAnswered:
        self._call.cancel.check()
        self._session.update(activity=asked.name)
        self._recorder.before_tool(self._call, asked)
        try:
            text, failed = self._invoke(asked, for_scout), False
        except Exception as error:
            self._call.cancel.check()
            if not isinstance(error, KhtuiError | OSError):
                _log.exception("tool %s failed", asked.name)
            text, failed = f"Error: {explain(error)}", True
        answer = ToolAnswered(asked.id, asked.name, self.fitted(text), failed)
        self._recorder.after_tool(self._call, asked, answer)
        return answer

    def _invoke(self, asked: ToolCall, for_scout: bool) -> str:
        if not (tool := self._tools.get(asked.name)):
            raise KhtuiError(f"There is no tool {asked.name!r}. Use: {', '.join(self._tools)}.")
        try:
            arguments = msgspec.json.decode(asked.arguments.strip() or "{}")
        except (msgspec.DecodeError, RecursionError) as error:
            raise KhtuiError(
                f"The arguments are not valid JSON ({error}), so nothing was run. "
                f"Call {tool.usage} again with one JSON object."
            ) from None
        call = permit(self._as_of_now(asked), tool, tool.validate(arguments))
        # What a scout reads does not count as read by the agent.
        return as_text(tool.invoke(replace(call, session=None) if for_scout else call, arguments))

    def _as_of_now(self, asked: ToolCall) -> Call:
        """The person may change the mode and the exclusions in mid-run."""
        call, session = screened(self._call, self._session), self._session
        mode = session.status.mode or call.settings.agent.mode
        agent = msgspec.structs.replace(call.settings.agent, mode=mode)
        return replace(
            call,
            settings=msgspec.structs.replace(call.settings, agent=agent),
            ask=partial(session.ask, about=asked) if call.ask else None,
        )
