"""`khtui rules`"""

import argparse
from typing import get_args

from khtui.cli.arguments import (
    add_actions,
    given,
)
from khtui.cli.common import (
    PASSED,
    confirmed,
    connect,
    respond,
)
from khtui.core.errors import KhtuiError
from khtui.guards.verdicts import Forbids, Rule, Severity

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
    rules = connect().call("rule_list", list[Rule])
    if options.action == "propose":
        arguments = given(options, "forbids", "code", "reason", "scope", "severity")
        rules = [connect().call("rule_propose", Rule, **arguments)]
    elif options.action:
        rule = next((r for r in rules if str(r.id) == options.rule.upper().removeprefix("R")), None)
        if not rule:
            raise KhtuiError(f"There is no rule {options.rule}. `khtui rules` lists them.")
        client = connect(person=confirmed(f"{rule.render()}\n{options.action.title()} it?"))
        rules = [client.call("rule_decide", Rule, id=rule.id, approve=options.action == "approve")]
    text = "\n".join(rule.render() for rule in rules) or "The project has no rules yet."
    respond(options, {"rules": rules}, text)
    return PASSED
