"""`python -m khtui.service ROOT`: what a client starts."""

import gc
import logging
import sys
from pathlib import Path

from khtui.core.errors import KhtuiError, explain
from khtui.core.location import locate
from khtui.service.build import build_id

if __name__ == "__main__":
    build = build_id()  # before the source is loaded, in case it is being replaced
    from khtui.service.server import serve

    logging.basicConfig()
    gc.set_threshold(100_000)  # a long transcript is many objects, and none of them is garbage
    try:
        serve(locate(Path(sys.argv[1])), build)
    except (KhtuiError, OSError) as error:
        sys.exit(explain(error))
