"""Whether a person has stood behind the sign-offs in a series."""

from khtui.core.call import Call
from khtui.kernel.commits import commits_between, read_commit
from khtui.kernel.git import Git
from khtui.ledger.entries import Facts
from khtui.ledger.store import Filter, Ledger
from khtui.mail.messages import signers
from khtui.series.model import Series

_SUPPLIED, _CONFIRMED = "sign-off given", "signed off"
_STEPS_SEARCHED = 10_000


def record_supplied(call: Call, series: str, commit: str) -> bool:
    """Note a sign-off in a message that may be a script's. Returns whether it has one."""
    made = read_commit(call.part(Git), commit)
    if names := signers(made.message):
        facts = {"by": ",".join(names)} | Facts(authored=made.authored).stored()
        call.part(Ledger).append("series", made.subject, _SUPPLIED, series=series, facts=facts)
    return bool(names)


def record_confirmed(call: Call, series: Series) -> None:
    facts = {"tip": series.tip}
    call.part(Ledger).append("series", series.name, _CONFIRMED, series=series.name, facts=facts)


def unconfirmed(call: Call, series: Series) -> list[str]:
    """The subjects that came with a sign-off since a person last signed the whole series.

    Finishing a series and adopting its commits again, under any name, confirms nothing.
    """
    git, ledger = call.part(Git), call.part(Ledger)
    authored = {each.authored for each in commits_between(git, series.base, series.tip)}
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
            or (step.series not in settled and ledger.entry(step.id).known.authored in authored)
        ):
            subjects.append(step.title)
    return subjects[::-1]
