"""khtui's verdict on seeded mutations of real files, against a real build and link of each.

    python -m benchmarks.verify_mutations TREE --count 50 --results FOLDER

The judge is plain `make vmlinux modules` on a copy of TREE, and shares no code with khtui. Its
kernel is a small core with a seeded draw of drivers and file systems as modules; a dropped `select`
is judged in that core with the one option. TREE must be clean, and is left so. FOLDER keeps each
verdict, so a run can be resumed.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

CORE = """EXPERT 64BIT MODULES PRINTK BUG SMP SYSFS PROC_FS BLOCK OF I2C SPI GPIOLIB HWMON INPUT
INPUT_KEYBOARD INPUT_MISC NEW_LEDS LEDS_CLASS RTC_CLASS REGULATOR WATCHDOG POWER_SUPPLY IIO
MISC_FILESYSTEMS COMPILE_TEST"""
FOLDERS = """drivers/hwmon drivers/rtc drivers/leds drivers/gpio drivers/regulator drivers/watchdog
drivers/iio/* drivers/input/keyboard drivers/input/misc drivers/power/supply drivers/mfd drivers/w1
drivers/w1/* fs/fat fs/isofs fs/udf fs/minix fs/hfsplus fs/squashfs fs/exfat"""
DRAWN = 90
ENTRY = re.compile(r"^(?:menu)?config (\w+)\n(?:[\t ].*\n|\n)*", re.M)
FUNCTION = r"^(?!static|extern)[a-z][^;={}()\n]*\([^;{}]*\)\n\{\n(?:.*\n)*?\}\n"
VARIABLE = r"^(?:DEFINE_\w+\(.*\)|(?!static|extern|typedef)[a-z][\w *]+ \**\w+(?: = [^{\n]*)?);\n"
Mutation = dict[str, str | int]


class Judge:
    def __init__(self, tree: Path, folder: Path) -> None:
        self.source, self._folder = folder / "source", folder
        if not self.source.exists():
            self.source.mkdir(parents=True)
            archive = f"git archive HEAD | tar -x -C '{self.source}'"
            subprocess.run(archive, shell=True, cwd=tree, check=True)

    def configure(self, name: str, modules: list[str]) -> set[str]:
        """Returns the options that came out as modules."""
        wishes = self._folder / "wishes"
        rows = [*(f"{each}=y" for each in CORE.split()), *(f"{each}=m" for each in modules)]
        wishes.write_text("".join(f"CONFIG_{row}\n" for row in rows))
        self._make(name, f"KCONFIG_ALLCONFIG={wishes}", "allnoconfig")
        return set(re.findall(r"CONFIG_(\w+)=m", (self._folder / name / ".config").read_text()))

    def builds(self, name: str) -> bool:
        return not self._make(name, "vmlinux", "modules").returncode

    def sources(self, name: str) -> list[str]:
        """The C files and private headers that this kernel was built from."""
        records = (each.read_text() for each in (self._folder / name).rglob(".*.o.cmd"))
        pattern = re.compile(rf"{re.escape(str(self.source))}/(\S+\.[ch])\b")
        found = {os.path.normpath(path) for text in records for path in pattern.findall(text)}
        return sorted(p for p in found if not re.match(r"tools/|scripts/|(.*/)?include/", p))

    def _make(self, name: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = ["make", "-s", f"-j{os.cpu_count()}", f"O={self._folder / name}", *arguments]
        return subprocess.run(command, cwd=self.source, capture_output=True, check=False)


@contextmanager
def mutated(root: Path, mutation: Mutation) -> Iterator[None]:
    file = root / str(mutation["path"])
    text = file.read_text()
    file.write_text(f"{text[: mutation['start']]}{mutation['new']}{text[mutation['end'] :]}")
    try:
        yield
    finally:
        file.write_text(text)


def draw(judge: Judge, count: int, chance: random.Random) -> tuple[list[str], list[Mutation]]:
    """The modules of the judge's kernel, and an equal share of each kind of mutation."""
    files = [file for each in FOLDERS.split() for file in judge.source.glob(f"{each}/Kconfig")]
    entries = {
        entry[1]: (str(file.relative_to(judge.source)), entry)
        for file in sorted(files)
        for entry in ENTRY.finditer(file.read_text())
        if "tristate " in entry[0] and entry[1] not in CORE.split()
    }
    wanted = chance.sample(sorted(entries), DRAWN)
    modules = sorted(judge.configure("drawn", wanted).intersection(wanted))
    if not judge.builds("drawn"):
        sys.exit("The unchanged tree does not build.")
    sources = judge.sources("drawn")

    def in_source(pattern: str, new: Callable[[str], str] = lambda _: "") -> Mutation | None:
        path = chance.choice(sources)
        if found := list(re.finditer(pattern, (judge.source / path).read_text(), re.M)):
            at = chance.choice(found)
            return {"path": path, "start": at.start(), "end": at.end(), "new": new(at[0])}
        return None

    def garble(line: str) -> str:
        gap = chance.choice([*re.finditer(r"(?<=\S) ", line)] or [re.search(r"(?=\S)", line)])
        return f"{line[: gap.end()]}1 2 {line[gap.end() :]}"

    def select() -> Mutation | None:
        path, entry = entries[option := chance.choice(modules)]
        if found := list(re.finditer(r"^\tselect .*\n", entry[0], re.M)):
            start, end = (entry.start() + at for at in chance.choice(found).span())
            return {"path": path, "start": start, "end": end, "new": "", "option": option}
        return None

    kinds = {
        "syntax": lambda: in_source(r"^(?!\s*(?:/?\*|//))[ \t]*\S.*", garble),
        "definition": lambda: in_source(chance.choice([FUNCTION, VARIABLE])),
        "export": lambda: in_source(r"^EXPORT_\w+\(.*\);\n"),
        "include": lambda: in_source(r"^#include .*\n"),
        "select": select,
    }
    mutations: list[Mutation] = []
    while len(mutations) < count:
        kind = list(kinds)[len(mutations) % len(kinds)]
        if (mutation := kinds[kind]()) and mutation | {"kind": kind} not in mutations:
            mutations.append(mutation | {"kind": kind})
    return modules, mutations


def really_builds(judge: Judge, mutation: Mutation) -> bool:
    with mutated(judge.source, mutation):
        if "option" not in mutation:
            return judge.builds("drawn")
        judge.configure("alone", [str(mutation["option"])])
        return judge.builds("alone")


def khtui_says(options: argparse.Namespace, mutation: Mutation) -> dict:
    """L3 alone, so that checkpatch or sparse cannot answer for the build."""
    command = [sys.executable, "-m", "khtui", "verify", "--json", "--levels", "L3"]
    command += ["--budget", str(options.budget)]
    with mutated(options.tree, mutation):
        done = subprocess.run(command, cwd=options.tree, capture_output=True, check=False)
    result = json.loads(done.stdout)
    return sys.exit(result["error"]) if "error" in result else result


def kept(file: Path, compute: Callable, *arguments: object):
    if not file.exists():
        file.write_text(json.dumps(compute(*arguments)))
    return json.loads(file.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--results", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--budget", type=float, default=900)
    parser.add_argument("--judge-only", action="store_true", help="do the real builds, and stop")
    options = parser.parse_args()
    folder, chance = options.results, random.Random(options.seed)
    judge = Judge(options.tree, folder / "judge")
    _, mutations = kept(folder / "drawn.json", draw, judge, options.count, chance)
    tally: Counter[tuple[str, str]] = Counter()
    for number, mutation in enumerate(mutations, 1):
        builds = kept(folder / f"{number}.real.json", really_builds, judge, mutation)
        real = "builds" if builds else "breaks"
        row = f"{number:3} {mutation['kind']:10} {mutation['path']}: really {real}"
        if not options.judge_only:
            report = kept(folder / f"{number}.khtui.json", khtui_says, options, mutation)
            tally[real, report["verdict"]] += 1
            why = [each["message"] for each in report["findings"] if each["fails"]]
            why += [*report["gaps"], *(each["reason"] for each in report["not_compiled"]), ""]
            row += f"; {report['verdict']} in {report['seconds']:.0f} s {why[0][:160]}"
        print(row, flush=True)
    for (real, verdict), number in sorted(tally.items()):
        print(f"really {real}, and khtui says {verdict}: {number}")
    if tally:
        incomplete = tally["builds", "incomplete"] + tally["breaks", "incomplete"]
        print(f"false passes: {tally['breaks', 'pass']}; incomplete: {incomplete}")


if __name__ == "__main__":
    main()
