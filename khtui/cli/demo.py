"""`khtui --demo`: a throw-away project, and a script in place of a model."""

import os
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from khtui.demo import story
from khtui.demo.server import ScriptedServer
from khtui.service.client import Client
from khtui.tui.i18n import _


@contextmanager
def demo_client(flags: Mapping[str, Any]) -> Iterator[tuple[Client, str, str]]:
    """The client, the banner that labels the demo, and the task that the script knows."""
    signal.signal(signal.SIGHUP, signal.default_int_handler)  # clean up after a lost terminal too
    with (
        tempfile.TemporaryDirectory(prefix="khtui-demo-", ignore_cleanup_errors=True) as folder,
        ScriptedServer(story.script) as server,
    ):
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_CONFIG_HOME"] = f"{folder}/home"
        location = story.create_project(Path(folder, "ring"))
        own = {
            name: value
            for name, value in os.environ.items()
            if name == "KH_SANDBOX" or not name.startswith("KH_")
        }
        client = Client(location, person=True, environ=own | server.environ, flags=flags)
        banner = _(
            "Demo: the model is a script. The loop, the compiler and the panes are real.\n"
            "Press Enter to send the task below."
        )
        try:
            yield client, banner, story.TASK
        finally:
            client.stop()
