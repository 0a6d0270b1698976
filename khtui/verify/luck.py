"""Telling a flaky test's passes from luck."""


def passes_needed(failures: int, runs: int, chance: float, most: int) -> int | None:
    """Return how many passes in a row luck gives at most `chance` of the time; None past `most`.

    The test had `failures` in `runs` where the bug is. That does not tell its rate exactly, so
    Laplace's rule of succession is used.
    """
    luck = 1.0
    for count in range(1, most + 1):
        luck *= (runs - failures + count) / (runs + count + 1)
        if luck <= chance:
            return count
    return None
