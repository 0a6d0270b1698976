"""What the context-firewall skill lets the model see of its own requests."""

from khtui.agent.requests.screening import chosen_exclusions
from khtui.core.call import Call
from khtui.core.operations import MODEL, Effect, operation


@operation(Effect.READS, MODEL)
def context_status(call: Call) -> str:
    """Show how many paths are withheld from you, and the firewall's latest decisions."""
    rows = call.project.store.query(
        "SELECT * FROM requests WHERE session = ? ORDER BY id DESC LIMIT 10", (call.session,)
    )
    return "\n".join(
        [
            f"firewall: {call.settings.context.firewall}",
            f"exclusions: {len(chosen_exclusions(call))}",
            *(f"request {r['id']}: {r['status']}, {r['tokens']:,} tokens" for r in rows),
        ]
    )
