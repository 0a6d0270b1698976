import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

import pytest

from khtui.core.load_settings import load_settings
from khtui.engines.base import Engine
from khtui.engines.endpoint import open_engine, resolve_endpoint
from tests.engines.providers import Provider


@pytest.fixture
def stack() -> Iterator[ExitStack]:
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def engine_for(stack: ExitStack) -> Callable[..., Engine]:
    """Opens an engine on a loopback provider, and closes both afterwards."""

    def open_(server: Provider, thinker: bool = False, **settings: object) -> Engine:
        stack.enter_context(server)
        environ = os.environ | server.environ
        flags = {f"model.{name}": value for name, value in settings.items()}
        model = load_settings(None, environ, flags).model
        endpoint = resolve_endpoint(model, environ, thinker=thinker)
        return stack.enter_context(closing(open_engine(endpoint)))

    return open_
