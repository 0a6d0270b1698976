"""`khtui backport`"""

import argparse
import shutil
from contextlib import suppress
from pathlib import Path

from khtui import api
from khtui.backport.model import Backport, Backported
from khtui.cli.arguments import as_file
from khtui.cli.commands.guest_flags import add_guest_flags, guest_flags
from khtui.cli.common import FAILED, connect, exit_status, note, respond
from khtui.core.errors import KhtuiError, explain
from khtui.kernel.side_by_side import as_text, side_by_side
from khtui.service.client import Client

_BY_HAND = "To resolve it yourself: khtui backport --edit"
_THEN = "Resolve it in your files. Then: khtui backport --continue --note TEXT, or --abort"


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("what", nargs="?", metavar="COMMIT|MBOX", help="a commit, a range, a mail, or - for stdin")
    what("--edit", action="store_true", help="write the last conflict into your files")
    what("--continue", dest="go_on", action="store_true", help="verify and commit the resolution")
    what("--abort", action="store_true", help="put the files back")
    what("--show", action="store_true", help="show the last backport beside its original")
    add = parser.add_argument
    add("--note", default="", metavar="TEXT", help="with --continue: what you adapted")
    add("--upstream", default="", metavar="COMMIT", help="a mailed patch's commit in mainline")
    add("--anyway", action="store_true", help="even if its Fixes: commit is not in the branch")
    add("--no-model", dest="model", action="store_false", help="stop at a conflict")
    add("--no-verify", dest="verify", action="store_false", help="commit without building")
    add_guest_flags(parser, without=("command", "kunit", "kselftests", "runner"))


def run(options: argparse.Namespace) -> int:
    client = connect(guest_flags(options))
    if options.abort:
        said = client.invoke(api.backport_abort)
        return respond(options, {"text": said}, said)
    if options.edit:
        patch = client.invoke(api.backport_edit)
        hunks = (f"{each.path}:\n{each.hunk}" for each in patch.misfits)
        return respond(options, Backport.of([patch]), "\n".join([*hunks, patch.render(), _THEN]))
    if options.show:
        if not (landed := [each for each in client.invoke(api.backport_list) if each.commit]):
            raise KhtuiError("Nothing was backported to this branch.")
        return respond(options, Backport.of(landed[:1]), _compared(landed[0]))
    if options.go_on:
        result = client.invoke(api.backport_continue, options.note, options.verify)
    else:
        result = _started(client, options)
    last = result.patches[-1]
    parts = [_compared(each) for each in result.patches if each.state == "adapted"]
    parts.append(result.render())
    if last.can_resolve:
        parts.append(_THEN if last.files_before or options.go_on else _BY_HAND)
    status = exit_status(each.verdict for each in result.patches if each.verdict)
    return respond(
        options, result, "\n".join(parts), FAILED if last.state == "conflict" else status
    )


def _started(client: Client, asked: argparse.Namespace) -> Backport:
    how = asked.upstream, asked.verify, asked.anyway
    if asked.what == "-" or Path(asked.what).is_file() or asked.what.startswith("/dev/"):
        with as_file(asked.what) as file:
            result = client.invoke(api.backport_apply, "", "", file, *how)
    else:
        result = client.invoke(api.backport_apply, asked.what, "", "", *how)
    stuck = result.patches[-1]
    if stuck.can_resolve and asked.model and not client.invoke(api.agent_setup).engine_problem:
        note(stuck.render())
        try:
            stuck = _by_the_agent(client, asked.verify)
        except KhtuiError as error:
            stuck = client.invoke(api.backport_list, 1)[0]
            stuck.notes.append(explain(error))
    return Backport.of([*result.patches[:-1], stuck], result.not_tried)


def _by_the_agent(client: Client, verify: bool) -> Backported:
    from khtui.agent.records import ModelSaid, Stopped
    from khtui.service.following import follow

    view, said = client.invoke(api.session_new), ""
    client.invoke(api.backport_address, view.id)
    try:
        for record in follow(client, view):
            if isinstance(record, ModelSaid):
                said = record.reply.text.strip()
                note("\n".join(filter(None, [said, *(f"→ {c.name}" for c in record.reply.calls)])))
    except KeyboardInterrupt:
        with suppress(KhtuiError):
            client.invoke(api.session_interrupt, view.id)
        raise
    assert isinstance(record, Stopped)
    client.invoke(api.session_end, view.id)
    if record.outcome != "done":
        raise KhtuiError("The agent did not resolve it: {0}", record.summary)
    return client.invoke(api.backport_continue, "", verify).patches[0]


def _compared(patch: Backported) -> str:
    columns = shutil.get_terminal_size((163, 24)).columns
    return as_text(("upstream", "the backport"), side_by_side(*patch.sides), columns) + "\n"
