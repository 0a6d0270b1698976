import random
import subprocess

import pytest

from khtui.code.impact import files_including, files_naming
from khtui.code.parsing.parse import definitions
from khtui.kernel.maintainers import subsystems_of

pytestmark = pytest.mark.kernel


@pytest.mark.every_kernel
def test_the_questions_of_a_kernel_developer(kernel):
    def rows(*words):
        status, answer = kernel.khtui_json("code", *words)
        assert status == 0
        return [(each["name"], each["kind"], each["path"]) for each in answer["results"]]

    assert kernel.khtui_json("index")[1]["disk_bytes"] < 500e6
    name, kind, path = rows("def", "kfree")[0]
    assert (name, kind, path[:5]) == ("kfree", "function", "mm/sl")
    assert rows("def", "sys_openat")[0] == ("sys_openat", "function", "fs/open.c")
    assert ("registration", "net/ipv4/af_inet.c") in [
        row[1:] for row in rows("callers", "tcp_v4_rcv")
    ]
    assert ("rw_verify_area", "call", "fs/read_write.c") in rows("callees", "vfs_read")
    opens = rows("def", "file_operations.open", "--path", "fs/ext4")
    assert ("ext4_file_open", "implementation", "fs/ext4/file.c") in opens
    assert len(rows("callers", "kfree")) == 50
    assert "EXPORT_SYMBOL(kfree)" in kernel.khtui("code", "interface", "kfree").stdout
    kernel.write("fs/fat/new.c", "void brand_new(void)\n{\n\ttcp_v4_rcv(NULL);\n}\n")
    assert ("brand_new", "call", "fs/fat/new.c") in rows("callers", "tcp_v4_rcv")


def test_the_index_hides_no_definition_that_the_parser_finds(kernel, asker):
    ask, chance = asker(kernel), random.Random(1)
    for path in chance.sample(kernel.git("ls-files", "*.[ch]").split(), 300):
        found = definitions((kernel.root / path).read_bytes()[:500_000], path)
        strong = [each for each in found[:-1] if each.kind not in ("member", "declaration")]
        for each in chance.sample(strong, min(2, len(strong))):
            page = ask("code_definition", name=each.name, path=path)
            assert each.line in [hit.line for hit in page.results], (path, each)


def test_users_agree_with_git_grep(kernel, call_in):
    call = call_in(kernel)
    words = kernel.git("grep", "-lw", "skb_queue_purge", "--", "*.[chS]", "*.py").split()
    assert files_naming(call, ["skb_queue_purge"]) == sorted(words)
    direct = kernel.git("grep", "-l", '#include "fat.h"', "fs/fat").split()
    assert files_including(call, "fs/fat/fat.h") == sorted(direct)
    assert "net/ipv4/tcp.c" in files_including(call, "include/linux/skbuff.h")
    amd = "drivers/gpu/drm/amd"
    users = files_including(call, f"{amd}/amdgpu/amdgpu_ring.h")
    assert f"{amd}/display/amdgpu_dm/amdgpu_dm.c" in users


def test_maintainers_agree_with_the_trees_own_script(kernel):
    for path in random.Random(1).sample(kernel.git("ls-files").split("\n"), 25):
        options = ["--nogit", "--nogit-fallback", "--nokeywords", "--nofile-emails", "--noemail"]
        options += ["--nol", "--nom", "--nor"]
        command = ["perl", "scripts/get_maintainer.pl", *options, "--subsystem", "-f", path]
        expected = subprocess.check_output(command, cwd=kernel.root, text=True).splitlines()
        assert {each.name for each in subsystems_of(kernel.root, path)} == set(expected), path
