"""The rules that come to bind a task while it runs: new ones, and those on code that it meets."""

from collections.abc import Sequence

from msgspec.structs import replace

from khtui.agent.records import ContextChosen
from khtui.agent.requests.footprint import Footprint
from khtui.agent.requests.injection import choices_of, latest_message, still_sent
from khtui.agent.session import Session
from khtui.context.compiler.packing import Packer
from khtui.context.graph.binding import rules_in, rules_in_force, rules_over
from khtui.context.graph.model import TARGET_PREFIX, target_of
from khtui.context.graph.selection import wording_of
from khtui.context.graph.store import GraphStore
from khtui.context.manifest import LATE_RULES, Selection, Snapshot, tokens_by_source
from khtui.context.reader import clean
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain

_SHARE_OF_WINDOW = 16


def add_due_rules(call: Call, session: Session, window: int) -> None:
    """Append them to the history, which leaves the provider's prompt cache whole."""
    graph = call.part(GraphStore).saved()
    try:
        snapshot = due_rules(call, session, still_sent(session), window)
    except (KhtuiError, OSError) as error:
        call.cancel.check()
        session.add_note("No context was added: {0}", explain(error))
        return
    if snapshot.included:
        last = next(session.latest(ContextChosen), None)
        choices = last.choices if last else choices_of(graph, session)
        message, wording = latest_message(session)[0], wording_of(graph, snapshot)
        session.add(ContextChosen(message, snapshot, choices=choices, wording=wording))


def due_rules(call: Call, session: Session, sent: Sequence[Snapshot], window: int) -> Snapshot:
    """The rules that bind the functions which the task has touched, and that `sent` lacks."""
    settings, config = call.settings.context, session.config
    budget = config.budget or settings.budget
    budget = min(budget, window // _SHARE_OF_WINDOW) if window else budget
    held = tokens_by_source(sent)
    missing = {TARGET_PREFIX + each.id for each in rules_in_force(call)} - {*held, *config.dropped}
    target = latest_message(session)[1].target or config.target
    if not (missing and (settings.auto_inject or target)):
        return Snapshot(budget=budget)
    footprint = Footprint(call, session, sent)
    functions = footprint.ranked()
    paths = list(dict.fromkeys(each.path for each in functions))
    nodes = map(target_of, (target or "", *held))
    packer = Packer(Selection(budget=budget), {})
    for rule in (*rules_in(call, footprint.code_of(functions)), *rules_over(call, paths, nodes)):
        if rule.source in missing:
            packer.add_remark(rule)
    snapshot = packer.snapshot(LATE_RULES, [])
    return replace(snapshot, text=clean(call, snapshot.text))
