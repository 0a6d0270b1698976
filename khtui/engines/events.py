"""Server-sent events. The `openai` package's reader hides whether a stream said that it ended."""

from collections.abc import Iterator

DONE = "[DONE]"


class EventReader:
    """Gives the data of each event, however the bytes are split."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[str]:
        rest = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        for piece in rest.splitlines(keepends=True):
            self._line.append(piece)
            if piece.endswith((b"\n", b"\r")):
                line, self._line = b"".join(self._line).strip(), []
                if line.startswith(b"data:"):
                    self._data.append(line[5:].lstrip())
                elif not line:
                    data, self._data = b"\n".join(self._data), []
                    if data:
                        yield data.decode(errors="replace")

    def rest(self) -> Iterator[str]:
        """The last event, if no blank line followed it."""
        return self.feed(b"\n\n\n")
