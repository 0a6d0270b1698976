"""Operations that check and choose an engine."""

from typing import Annotated

import msgspec

from khtui.agent.setup.probe import probe
from khtui.agent.setup.results import EngineChoice, ProbeReport
from khtui.core.call import Call
from khtui.core.operations import OPERATORS, PEOPLE, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.engines.endpoint import host_of, usable_endpoint
from khtui.engines.keys import saved_keys
from khtui.engines.registry import dialects


@operation(Effect.RUNS, OPERATORS)
def engine_probe(
    call: Call, thinker: Annotated[bool, doc("Check the thinker model instead.")] = False
) -> ProbeReport:
    """Check that the model can chat and use a tool; report streaming, reasoning and caching."""
    return probe(call, thinker=thinker)


@operation(Effect.READS, OPERATORS)
def engine_list(call: Call) -> list[EngineChoice]:
    """List the engines, each with its address, its model and where its key was found."""
    saved = saved_keys(call.environ)
    # A missing key must not hide the rest of the settings.
    with_key = msgspec.structs.replace(call.settings.model, api_key="-")
    current = usable_endpoint(with_key, call.environ)
    choices = []
    for name, each in dialects().items():
        url, model = next(iter(each.urls), ""), each.loop_model
        sources = [variable for variable in each.key_variables if call.environ.get(variable)]
        chosen = current is not None and current.engine.name == name
        if current and chosen:
            url, model = current.base_url, current.settings.loop_model or model
            if call.settings.model.api_key:
                sources.insert(0, phrase("the settings"))
        if host_of(url) in saved:
            sources.append(phrase("the saved keys"))
        choices.append(EngineChoice(name, each.title, url, model, next(iter(sources), ""), chosen))
    return choices


@operation(Effect.WRITES, PEOPLE)
def engine_choose(
    call: Call, engine: str, base_url: str = "", model: str = "", api_key: str = ""
) -> ProbeReport:
    """Probe an engine, and save it as the one to use if it passes."""
    from khtui.agent.setup.choice import chosen_settings, save_choice  # imports tomlkit

    given = {"engine": engine, "base_url": base_url, "loop_model": model, "api_key": api_key}
    choice = {name: value.strip() for name, value in given.items()}
    report = probe(call, chosen_settings(call, choice))
    if report.verdict == "pass":
        save_choice(call, choice)
    return report
