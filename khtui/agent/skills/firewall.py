"""What the context-firewall skill lets the model see of its own requests."""

from khtui.agent.requests.screening import chosen_exclusions
from khtui.core.call import Call
from khtui.core.operations import MODEL, Effect, operation
from khtui.core.phrases import joined, phrase


@operation(Effect.READS, MODEL)
def context_status(call: Call) -> str:
    """Show how many paths are withheld from you, and the firewall's latest decisions."""
    rows = call.project.store.query(
        "SELECT * FROM requests WHERE session = ? ORDER BY id DESC LIMIT 10", (call.session,)
    )
    return joined(
        "\n",
        [
            phrase("firewall: {0}", call.settings.context.firewall),
            phrase("exclusions: {0}", len(chosen_exclusions(call))),
            *(
                phrase("request {0}: {1}, {2:,} tokens", r["id"], r["status"], r["tokens"])
                for r in rows
            ),
        ],
    )
