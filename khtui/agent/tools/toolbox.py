"""The tools a model is offered, and running its calls."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import groupby

import msgspec

from khtui.agent.mcp.tools import mcp_tools
from khtui.agent.memory.recorder import Recorder
from khtui.agent.records import Noted, ToolAnswered
from khtui.agent.requests.screening import screened
from khtui.agent.session import Session
from khtui.agent.tools.catalogue import (
    BASIC_TOOLS,
    FURTHER_CODE_TOOLS,
    MEMORY_TOOLS,
    USUAL_TOOLS,
    model_tools,
)
from khtui.agent.tools.outputs import RESULT_LIMIT, capped
from khtui.agent.tools.policy import Tool, permit
from khtui.agent.tools.shell import ended_in_background
from khtui.context.reader import clean, screen
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain
from khtui.core.operations import Effect, as_text
from khtui.core.phrases import phrase
from khtui.engines.messages import ToolCall, ToolSpec
from khtui.memory.folder import Memory

_PARALLEL_READS = 8
_SMALL_WINDOW = 16_000


class Toolbox:
    """The tools of one run or, with `only`, of a helper whose reading is not the agent's."""

    def __init__(
        self,
        call: Call,
        session: Session,
        window: int,
        only: Sequence[str] = (),
        more: Sequence[Tool] = (),
    ) -> None:
        self._call = call
        self._session = session
        self.window = window
        self._only = only
        self._recorder = call.part(Recorder)
        self._undescribed: dict[str, Tool] = {}
        chosen = only or session.assignment.tools
        self._fixed: dict[str, Tool] = dict(model_tools(*(chosen or USUAL_TOOLS)))
        self._fixed |= {tool.name: tool for tool in more}
        if "shell" in self._fixed:
            self._fixed |= model_tools("shell_output")
        if not chosen:
            self._undescribed |= model_tools(*FURTHER_CODE_TOOLS)
            external = mcp_tools(call, lambda problem: session.add(Noted(problem)))
            self._fixed |= {tool.name: tool for tool in external}

    def specs(self) -> list[ToolSpec]:
        """The tools to describe to the model. A small window has room for only the basic ones."""
        essential = {*BASIC_TOOLS, *self._brought()}
        return [
            ToolSpec(tool.name, tool.description, tool.schema)
            for tool in self._offered().values()
            if self.window >= _SMALL_WINDOW or tool.name in essential
        ]

    def answers(self, calls: Sequence[ToolCall]) -> Iterator[ToolAnswered]:
        """Answer each call, in order. Reads that stand together run at the same time."""
        for reads, group in groupby(calls, self._only_reads):
            with ThreadPoolExecutor(_PARALLEL_READS) as pool:
                each = pool.map if reads else map
                yield from each(self._answer, group)

    def take_up_background(self) -> bool:
        """Tell the model of the background commands that have ended; false if none has."""
        told = False
        for text in ended_in_background(self._call):
            self._session.add(Noted(self.fitted(text), for_model=True))
            told = True
        return told

    def fitted(self, text: str) -> str:
        """Text as the model may be given it: screened, and short enough."""
        whole = screen(screened(self._call, self._session), text)
        short = capped(self._session, whole, min(RESULT_LIMIT, self.window // 2))
        # The firewall would stop a line that the cut has made look like a key.
        return short if short == whole else clean(self._call, short)

    def _offered(self) -> dict[str, Tool]:
        if self._only:
            return self._fixed
        memory = MEMORY_TOOLS if Memory(self._call).exists else ()
        return {**self._fixed, **model_tools("skill", *memory, *self._brought())}

    def _brought(self) -> list[str]:
        return [name for skill in self._session.skills_in_use() for name in skill.tools]

    def _find(self, name: str) -> Tool | None:
        return self._offered().get(name) or self._undescribed.get(name)

    def _only_reads(self, asked: ToolCall) -> bool:
        tool = self._find(asked.name)
        return tool is not None and tool.effect == Effect.READS

    def _answer(self, asked: ToolCall) -> ToolAnswered:
        self._call.cancel.check()
        self._session.update(activity=asked.name)
        self._recorder.before_tool(self._call, asked)
        try:
            text, failed = self._invoke(asked), False
        except Exception as error:
            self._call.cancel.check()
            text, failed = phrase("Error: {0}", explain(error)), True
        answer = ToolAnswered(asked.id, asked.name, self.fitted(text), failed)
        self._recorder.after_tool(self._call, asked, answer)
        return answer

    def _invoke(self, asked: ToolCall) -> str:
        if not (tool := self._find(asked.name)):
            offered = ", ".join(self._offered())
            raise KhtuiError("There is no tool {0!r}. Use: {1}.", asked.name, offered)
        try:
            arguments = msgspec.json.decode(asked.arguments.strip() or "{}")
        except (msgspec.DecodeError, RecursionError) as error:
            raise KhtuiError(
                "The arguments are not valid JSON ({0}), so nothing was run. Call {1} again with "
                "one JSON object.",
                error,
                tool.usage,
            ) from None
        call = permit(self._as_of_now(asked), tool, tool.validate(arguments))
        # What a scout reads does not count as read by the agent.
        result = tool.invoke(replace(call, session=None) if self._only else call, arguments)
        return result if isinstance(result, str) else as_text(screen(call, result))

    def _as_of_now(self, asked: ToolCall) -> Call:
        """The call with the present mode and exclusions, which the person may change in mid-run."""
        call, session = screened(self._call, self._session), self._session
        ask = partial(session.ask, about=asked) if call.ask else None
        return replace(call, session_mode=session.mode(call), ask=ask)
