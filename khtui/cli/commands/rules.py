"""`khtui rules`"""

import argparse
from typing import get_args

from khtui import api
from khtui.cli.arguments import add_actions
from khtui.cli.common import confirmed, connect, respond
from khtui.core.errors import KhtuiError
from khtui.guards.verdicts import Forbids, Severity

_ACTIONS = {
    "approve": "run a rule as a guard",
    "dismiss": "stop or refuse a rule",
    "propose": "propose a rule of your own",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = add_actions(parser, _ACTIONS)
    for name in ("approve", "dismiss"):
        actions[name].add_argument("rule", help="such as R1")
    propose = actions["propose"]
    propose.add_argument("forbids", choices=get_args(Forbids))
    propose.add_argument("code", help="the tokens to look for, such as 'strcpy('")
    propose.add_argument("--reason", required=True, metavar="TEXT", help="why it is forbidden")
    propose.add_argument("--scope", default="", metavar="PATH", help="default: the whole tree")
    propose.add_argument(
        "--severity", default="reject", choices=get_args(Severity), help="default: reject"
    )


def run(options: argparse.Namespace) -> int:
    rules = connect().invoke(api.rule_list)
    if options.action == "propose":
        rules = [
            connect().invoke(
                api.rule_propose,
                options.forbids,
                options.code,
                options.reason,
                options.scope,
                options.severity,
            )
        ]
    elif options.action:
        rule = next((r for r in rules if str(r.id) == options.rule.upper().removeprefix("R")), None)
        if not rule:
            raise KhtuiError(f"There is no rule {options.rule}. `khtui rules` lists them.")
        client = connect(person=confirmed(f"{rule.render()}\n{options.action.title()} it?"))
        rules = [client.invoke(api.rule_decide, id=rule.id, approve=options.action == "approve")]
    text = "\n".join(rule.render() for rule in rules) or "The project has no rules yet."
    return respond(options, {"rules": rules}, text)
