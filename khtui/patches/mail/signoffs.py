"""Who signed a patch off, and whether a person has stood behind it."""

import re

from khtui.core.call import Call
from khtui.core.mail import Person, person
from khtui.patches.ledger import Filter, Ledger
from khtui.patches.mail.messages import split_trailers
from khtui.patches.series import Series

_SIGN_OFF = re.compile(r"(?im)^\W*signed-off-by\s*:(.*)$")
_SUPPLIED, _CONFIRMED = "sign-off given", "signed off"
_STEPS_SEARCHED = 10_000


def ends_with(message: str, who: Person) -> bool:
    """Sign-offs record a patch's route, so the last must be its sender's."""
    signers = _SIGN_OFF.findall("\n".join(split_trailers(message)[1]))
    last = person(signers[-1]) if signers else None
    return last is not None and last.address.lower() == who.address.lower()


def signed(message: str, who: Person) -> str:
    """Spelt as by `git commit -s`, which quotes no name."""
    text, trailers = split_trailers(message)
    return "\n".join([text, "", *trailers, f"Signed-off-by: {who.name} <{who.address}>"])


def record_supplied(call: Call, series: str, message: str) -> bool:
    """Note a sign-off in a message that may be a script's. Returns whether it has one."""
    if signers := _SIGN_OFF.findall(message):
        subject, facts = message.strip().partition("\n")[0].strip(), {"by": ",".join(signers)}
        call.part(Ledger).append("series", subject, _SUPPLIED, series=series, facts=facts)
    return bool(signers)


def record_confirmed(call: Call, series: Series) -> None:
    facts = {"tip": series.tip}
    call.part(Ledger).append("series", series.name, _CONFIRMED, series=series.name, facts=facts)


def unconfirmed(call: Call, series: Series) -> list[str]:
    """The subjects that came with a sign-off since a person last signed the whole series."""
    subjects = []
    for step in call.part(Ledger).rows(Filter(kind="series", series=series.name), _STEPS_SEARCHED):
        if step.verdict in (_CONFIRMED, "started", "adopted"):
            break
        if step.verdict == _SUPPLIED:
            subjects.append(step.title)
    return subjects[::-1]
