"""Who signed a patch off, and whether a person has stood behind it."""

import re

from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.kernel.git import Git
from khtui.kernel.history import describe
from khtui.ledger.store import Filter, Ledger
from khtui.mail.reading import Person, person
from khtui.series.messages import split_trailers
from khtui.series.model import Series

_SIGN_OFF = re.compile(r"(?im)^\W*signed-off-by\s*:(.*)$")
_SUPPLIED, _CONFIRMED = "sign-off given", phrase("signed off")
_STEPS_SEARCHED = 10_000
_AUTHORED = "%ae %at"
"""It stays the same through every rewrite, whichever branch the patch is on."""


def ends_with(message: str, who: Person) -> bool:
    """Sign-offs record a patch's route, so the last must be its sender's."""
    signers = _SIGN_OFF.findall("\n".join(split_trailers(message)[1]))
    last = person(signers[-1]) if signers else None
    return last is not None and last.address.lower() == who.address.lower()


def signed(message: str, who: Person) -> str:
    """Spelt as by `git commit -s`, which quotes no name."""
    text, trailers = split_trailers(message)
    return "\n".join([text, "", *trailers, f"Signed-off-by: {who.name} <{who.address}>"])


def record_supplied(call: Call, series: str, commit: str) -> bool:
    """Note a sign-off in a message that may be a script's. Returns whether it has one."""
    git = call.part(Git)
    if signers := _SIGN_OFF.findall(describe(git, commit, "%B")):
        facts = {"by": ",".join(signers), "authored": describe(git, commit, _AUTHORED)}
        subject = describe(git, commit, "%s")
        call.part(Ledger).append("series", subject, _SUPPLIED, series=series, facts=facts)
    return bool(signers)


def record_confirmed(call: Call, series: Series) -> None:
    facts = {"tip": series.tip}
    call.part(Ledger).append("series", series.name, _CONFIRMED, series=series.name, facts=facts)


def unconfirmed(call: Call, series: Series) -> list[str]:
    """The subjects that came with a sign-off since a person last signed the whole series.

    Finishing a series and adopting its commits again, under any name, confirms nothing.
    """
    git, ledger = call.part(Git), call.part(Ledger)
    authored = {describe(git, patch.commit, _AUTHORED) for patch in series.patches}
    subjects, settled, same_series = [], set(), True
    for step in ledger.rows(Filter(kind="series"), _STEPS_SEARCHED):
        is_own = same_series and step.series == series.name
        if is_own and step.verdict == _CONFIRMED:
            break
        if is_own and step.verdict == "started":
            same_series = False
        elif step.verdict == _CONFIRMED:
            settled.add(step.series)
        elif step.verdict == _SUPPLIED and (
            is_own
            or (
                step.series not in settled
                and ledger.entry(step.id).facts.get("authored") in authored
            )
        ):
            subjects.append(step.title)
    return subjects[::-1]
