"""dtschema's tools on a tree: its processed bindings, and validating blobs against them."""

import re
from collections.abc import Sequence
from pathlib import Path

from khtui.core.files import locked, write_atomically
from khtui.verify.checkers.checker import DRIVERS
from khtui.verify.host.bench import Bench
from khtui.verify.host.places import verify_dir
from khtui.verify.host.programs import Trouble, last_words
from khtui.verify.host.tools import Tool, identify

FOLDER = "Documentation/devicetree/bindings"
_KEPT = 4


def identify_dtschema(bench: Bench) -> None:
    identify(bench, "dt-validate")


def processed(bench: Bench, tree: str) -> tuple[Path, str]:
    """The file of all the tree's schemas, and what dtschema said as it made that."""
    tool = Tool(bench, "dt-validate")
    home = verify_dir(bench.call.project) / "schemas" / bench.key(tool.version())[:12]
    file = home / f"{bench.git.line('rev-parse', f'{tree}:{FOLDER}')}.json"
    said = file.with_suffix(".log")
    with bench.checkout.showing(tree) as source, locked(home / "lock", bench.call.cancel):
        if not said.exists():
            if not (home / "memo").exists():
                bench.call.progress("processing all the bindings, once")
            command: list[str | Path] = [
                tool.python,
                DRIVERS / "process_schemas.py",
                source / FOLDER,
                "memo",
                file,
            ]
            done = tool.run(command, home, [source, DRIVERS], writes=True)
            if done.status or not file.exists():
                raise Trouble("dtschema cannot process the bindings: {0}", last_words(done.output))
            write_atomically(said, done.output.replace(f"{source}/", "").encode())
        said.touch()
        for old in sorted(home.glob("*.log"), key=lambda each: each.stat().st_mtime)[:-_KEPT]:
            old.unlink()
            old.with_suffix(".json").unlink(missing_ok=True)
        return file, said.read_text()


def validated(
    bench: Bench, tree: str, folder: Path, blobs: Sequence[str], only: Sequence[str] = ()
) -> dict[str, list[str]]:
    """What dt-validate says of each blob in the folder: by all bindings, or `only` these."""
    tool, (schemas, _) = Tool(bench, "dt-validate"), processed(bench, tree)
    limit = ["-l", ":".join(each.removeprefix(f"{FOLDER}/") for each in only)] if only else ["-m"]
    found: dict[str, list[str]] = {name: [] for name in blobs}

    def validate(share: Sequence[str]) -> None:
        done = tool.run([tool.path, *limit, "-s", schemas, *share], folder, [schemas.parent])
        bench.call.log(done.output)
        if done.status:
            raise Trouble("dt-validate failed: {0}", last_words(done.output))
        for message in messages_in(done.output.replace(f"{folder}/", "")):
            name, _, rest = message.partition(": ")
            for blamed in [name] if name in found else share:
                found[blamed].append(rest if name in found else message)

    workers = min(bench.call.project.jobs.cpus, (len(blobs) + 3) // 4)
    bench.each(validate, [blobs[start::workers] for start in range(workers)])
    return found


def messages_in(output: str) -> list[str]:
    """Each on one line. dtschema indents a message's later lines."""
    return [" ".join(each.split()) for each in re.split(r"\n(?=\S)", output) if each.strip()]
