"""Keeping what the service's events make the IDE draw within what a slow SSH link carries."""

from time import monotonic

from textual.drivers.linux_driver import LinuxDriver

_BYTES_A_SECOND = 24_000
_LONGEST_WAIT = 0.75
_ANSWER_SECONDS = 1


class MeteredDriver(LinuxDriver):
    """A driver that counts what it writes. It holds nothing back, so a key is painted at once."""

    _paid_until = _awaited_until = 0.0

    def write(self, data: str) -> None:
        now = monotonic()
        paid = max(MeteredDriver._paid_until, now) + len(data) / _BYTES_A_SECOND
        MeteredDriver._paid_until = min(paid, now + _LONGEST_WAIT)
        super().write(data)

    @classmethod
    def expect_an_answer(cls) -> None:
        """Let events through for a moment, or a command's result would wait for its own echo."""
        cls._awaited_until = monotonic() + _ANSWER_SECONDS

    @classmethod
    def seconds_owed(cls) -> float:
        now = monotonic()
        return 0 if now < cls._awaited_until else max(0, cls._paid_until - now)
