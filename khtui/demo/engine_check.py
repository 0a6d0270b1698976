"""The engines' part of the self-test."""

from dataclasses import replace

from khtui.agent.setup.probe import probe
from khtui.core.call import Call
from khtui.core.load_settings import load_settings
from khtui.core.selfcheck import expect
from khtui.demo.server import Body, ScriptedServer, Step, calling


def check_probe(call: Call) -> None:
    """the probe speaks a dialect, passes a model that uses a tool, and fails one that will not"""
    for script, verdict in ((helpful, "pass"), (lambda _: Step("Hello there."), "fail")):
        with ScriptedServer(script) as server:
            environ = {**call.environ, **server.environ, "KH_ENGINE": "kimi"}
            report = probe(replace(call, environ=environ, settings=load_settings(None, environ)))
        expect(report.verdict == verdict, f"expected {verdict}, but:\n{report.render()}")
        expect("max_completion_tokens" in server.requests[0], "the dialect was not spoken")


def helpful(request: Body) -> Step:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return Step(last["content"])
    return calling("read_file", path="VERSION.txt") if "tools" in request else Step("Hello there.")
