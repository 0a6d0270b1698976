"""`khtui rules`"""

import argparse
from typing import get_args

from khtui.cli.common import PASSED, add_json_flag, confirmed, connect, show, show_json
from khtui.core.errors import KhtuiError
from khtui.patches.verdicts import Forbids, Rule, Severity


def configure(parser: argparse.ArgumentParser) -> None:
    add_json_flag(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    for name, text in (("approve", "run a rule as a guard"), ("dismiss", "stop or refuse a rule")):
        actions.add_parser(name, help=text).add_argument("rule", help="such as R1")
    propose = actions.add_parser("propose", help="propose a rule of your own")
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
        names = ("forbids", "code", "reason", "scope", "severity")
        rules = [connect().call("rule_propose", Rule, **{n: getattr(options, n) for n in names})]
    elif options.action:
        rule = next((r for r in rules if str(r.id) == options.rule.upper().removeprefix("R")), None)
        if not rule:
            raise KhtuiError(f"There is no rule {options.rule}. `khtui rules` lists them.")
        client = connect(person=confirmed(f"{rule.render()}\n{options.action.title()} it?"))
        rules = [client.call("rule_decide", Rule, id=rule.id, approve=options.action == "approve")]
    if options.json:
        show_json({"rules": rules})
    else:
        show("\n".join(rule.render() for rule in rules) or "The project has no rules yet.")
    return PASSED
