"""Folding a session's records and streamed text into blocks."""

from khtui.agent import records
from khtui.engines.messages import Channel
from khtui.tui.panes.agent import blocks
from khtui.tui.panes.agent.blocks import Block

PAGE = 1000
"""How many records are read at a time, from the end backwards."""


class Conversation:
    """A session as blocks: `shown` holds the settled ones, what is streaming, an open question."""

    def __init__(self, shown: list[Block]) -> None:
        self._shown = shown
        self._settled = len(shown)
        self._open_calls: dict[str, int] = {}
        self._streaming: dict[Channel, Block] = {}
        self._question: list[Block] = []

    def add(self, record: records.Record) -> None:
        match record:
            case records.UserSaid():
                self._settle(blocks.user_block(record))
            case records.ModelSaid():
                self._add_reply(record)
            case records.ToolAnswered() if record.call_id in self._open_calls:
                index = self._open_calls.pop(record.call_id)
                waiting = self._shown[index]
                assert waiting.call
                self._shown[index] = blocks.call_block(waiting.call, record)
                self._shown[index].folded = waiting.folded
            case records.ContextChosen() if record.snapshot.included:
                self._settle(blocks.context_block(record))
            case records.Noted():
                self._settle(blocks.note_block(record))
            case records.Judged():
                self._settle(blocks.verdict_block(record))
            case records.Stopped():
                self._settle(blocks.ending_block(record))

    def prepend(self, older: list[records.Record], at: int) -> int:
        """Put older records before the block `at`. Returns how many blocks they make."""
        earlier: list[Block] = []
        conversation = Conversation(earlier)
        for record in older:
            conversation.add(record)
        self._shown[at:at] = earlier
        self._settled += len(earlier)
        self._open_calls = {call: index + len(earlier) for call, index in self._open_calls.items()}
        return len(earlier)

    def stream(self, channel: Channel, text: str) -> None:
        if channel not in self._streaming:
            build = blocks.answer_block if channel == "text" else blocks.reasoning_block
            self._streaming[channel] = build("")
            self._settle()
        self._streaming[channel].arrived.append(text)

    def drop_stream(self) -> None:
        self._streaming = {}
        self._settle()

    def ask(self, question: records.OpenQuestion | None) -> None:
        self._question = [blocks.question_block(question)] if question else []
        self._settle()

    def _add_reply(self, said: records.ModelSaid) -> None:
        streamed, self._streaming = self._streaming, {}
        if said.reply.reasoning.strip():
            thought = blocks.reasoning_block(said.reply.reasoning)
            thought.folded = streamed.get("reasoning", thought).folded
            self._settle(thought)
        if said.reply.text.strip():
            answer = streamed.get("text")  # already laid out, if it all came this way
            if not answer or answer.whole_body != said.reply.text:
                answer = blocks.answer_block(said.reply.text)
            self._settle(answer)
        for call in said.reply.calls:
            self._open_calls[call.id] = self._settled
            self._settle(blocks.call_block(call))
        self._settle()

    def _settle(self, *new: Block) -> None:
        self._shown[self._settled :] = [*new, *self._streaming.values(), *self._question]
        self._settled += len(new)
