"""Holding a series' patches to the evidence that `series.require` asks for."""

from khtui.core.call import Call
from khtui.core.phrases import phrase
from khtui.ledger.entries import Entry
from khtui.ledger.standing import shortfall, standing
from khtui.ledger.store import Ledger
from khtui.series.model import Series


def lacking(call: Call, record: Entry | None) -> str:
    """Return why a standing record is short of the required evidence; "" if it is not."""
    if not (wanted := call.settings.series.require):
        return ""
    if not record:
        why = phrase("It was not verified in this form.")
    elif record.verdict != "pass" or not record.report:
        why = phrase("Its verdict is {0}.", phrase(record.verdict))
    else:
        why = shortfall(record.report, wanted)
    return why and phrase("The evidence `{0}` is required. {1}", wanted, why)


def held_to_it(call: Call, series: Series) -> Series:
    """Mark each patch that passes short of the required evidence as incomplete, and say why."""
    ledger = call.part(Ledger)
    for number, patch in enumerate(series.patches, 1):
        if call.settings.series.require and patch.entry and patch.verdict == "pass":
            entry = ledger.entry(patch.entry)
            if why := lacking(call, standing(ledger, entry.base, entry.tree)):
                patch.verdict, patch.rests_on = "incomplete", None
                series.notes.append(phrase("Patch {0}: {1}", number, why))
    return series
