"""Finding the Rust toolchain. rustup's programs work only with the whole home folder."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

from khtui.core.call import Call
from khtui.verify.host.programs import installed


def with_rust(call: Call) -> Call:
    """The call, with the folder of the toolchain that rustup would choose first on its PATH."""
    rustc = installed(call, "rustc")
    if not (rustc and Path(rustc).with_name("rustup").exists()):
        return call
    env = {**call.environ, "RUSTUP_AUTO_INSTALL": "0"}
    asked: list[str | Path] = [Path(rustc).with_name("rustup"), "which", "rustc"]
    # Not in the tree, whose rust-toolchain file could name any program.
    done = subprocess.run(asked, cwd="/", env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        return call
    path = os.pathsep.join([str(Path(done.stdout.strip()).parent), call.environ["PATH"]])
    return replace(call, environ={**call.environ, "PATH": path})
