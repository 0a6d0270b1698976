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
    firewall, exclusions = call.settings.context.firewall, len(chosen_exclusions(call))
    requests = (f"request {row['id']}: {row['status']}, {row['tokens']:,} tokens" for row in rows)
    return "\n".join([f"firewall: {firewall}", f"exclusions: {exclusions}", *requests])
