"""The IDE through a real OpenSSH server, which runs as ssh's proxy and so opens no port."""

import getpass
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from khtui.demo.server import Step, calling, in_order
from tests.support.agent import end_pause, processes_naming, wait_for
from tests.support.terminal import Terminal

SSHD = Path("/usr/sbin/sshd")
CAN_SERVE = SSHD.exists() and (os.getuid() != 0 or Path("/run/sshd").is_dir())
pytestmark = pytest.mark.skipif(not CAN_SERVE, reason="needs openssh-server")


@pytest.fixture
def ssh(tmp_path):
    key, config = tmp_path / "key", tmp_path / "sshd_config"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    config.write_text(f"HostKey {key}\nAuthorizedKeysFile {key}.pub\nStrictModes no\n")
    options = {
        "ProxyCommand": f"{SSHD} -i -f {config}",
        "UserKnownHostsFile": tmp_path / "known_hosts",
        "StrictHostKeyChecking": "accept-new",
    }
    flags = (f"-o{name}={value}" for name, value in options.items())
    return ["ssh", "-qt", "-F", os.devnull, "-i", str(key), *flags, f"{getpass.getuser()}@ide"]


def test_a_dropped_connection_stops_no_work_and_leaves_no_ide(project, server, ssh):
    waiting = "sleep 7412"
    server.script = in_order(calling("shell", command=waiting), Step("Still here."))
    passed = ("HOME", "PATH", "XDG_", "KH_", "GIT_")
    environ = {k: v for k, v in os.environ.items() if k.startswith(passed)} | server.environ
    environ |= {"KERNEL_SRC": str(project.root), "LANG": "C.UTF-8"}
    ide = [sys.executable, "-P", "-m", "khtui", "--max-turns", "7413"]
    remote = shlex.join(["env", *(f"{k}={v}" for k, v in environ.items()), *ide])
    with Terminal(project.root, {}, program=[*ssh, remote]) as terminal:
        terminal.expect("Describe a change")
        terminal.press("Wait", "Enter")
        wait_for(lambda: processes_naming(waiting))
    wait_for(lambda: not processes_naming("--max-turns 7413"))
    with Terminal(project.root, {}, program=[*ssh, remote]) as terminal:
        terminal.expect("Type to steer")
        end_pause(waiting)
        terminal.expect("Still here.")
