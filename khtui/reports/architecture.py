"""Which architecture a report is from, by how its kernel prints registers and stacks."""

import re

from khtui.kernel.arch import arch_of

# In the order in which they are tried: what one architecture alone prints comes first.
_SIGNS = (
    # User-mode Linux runs its own functions in the host's user segment.
    ("um", r"^(?:RIP: 0033|EIP: 00[27]3):(?:\[<\w+>\] )?[\w.]+\+0x"),
    ("i386", r"^EIP: |^EAX: "),
    ("x86_64", r"^RIP:? |^RAX: |^</?(?:TASK|NMI)>"),
    ("arm", r"^PC is at |^(?:\[<\w+>\] \()?[\w.]+(?: \[\w+\])?\)? from \S.*\+0x"),
    ("riscv", r"^s?epc ?: (?!\w{8} \S+\+0x)|^status: \w+ badaddr: "),
    ("mips", r"^epc +: \w{8} |^\$ 0 +: "),
    ("arm64", r"^pstate: |^pc : [A-Za-z_0]|^ESR = 0x"),
    ("powerpc", r"^NIP[: ]|^\[[0-9a-f]{8,16}\] \[[0-9a-f]{8,16}\] "),
    ("s390", r"^Krnl PSW|^\(\[<[0-9a-f]{16}>\] | ilc:\d+ \[#|^Last Breaking-Event"),
    ("loongarch", r"^ERA: "),
    # Without registers, only the address that it is linked at tells.
    ("um", r"^\[<(?:0{8})?60[0-9a-f]{6}>\] "),
    # 32-bit arm spells it so too, and was told by its frames above.
    ("arm64", r"^Call trace:"),
)
_ROBOT_CONFIGURATION = re.compile(r"^[> ]*config: ([a-z\d_]+)-\S", re.M)


def architecture_of_splat(lines: list[str]) -> str:
    """Return the ARCH whose kernel prints such lines; empty if they do not tell."""
    text = "\n".join(line.strip() for line in lines)
    return next((arch for arch, sign in _SIGNS if re.search(sign, text, re.M)), "")


def architecture_of_build(body: str) -> str:
    found = _ROBOT_CONFIGURATION.search(body)
    return re.sub(r"(?<=powerpc)64", "", found[1]) if found else ""


def architecture_of_files(choices: list[list[str]]) -> str:
    """Return the one architecture that the frames point to, given each frame's possible files."""
    owners = [{arch_of(path) for path in paths} for paths in choices if paths]
    telling = [each for each in owners if None not in each]
    shared = set.intersection(*telling) if telling else set()
    return shared.pop() or "" if len(shared) == 1 else ""
