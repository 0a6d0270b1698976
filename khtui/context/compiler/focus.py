"""What the turn is about: the signs in the message, and the passages that they lead to."""

from collections.abc import Iterable

import numpy as np

from khtui.code.index.scanner import Numbers
from khtui.code.queries.symbols import Name
from khtui.context.compiler.in_play import InPlay
from khtui.context.compiler.leads import follow
from khtui.context.compiler.message import Message
from khtui.context.compiler.named import Named, look_inside, look_up_path, look_up_symbol
from khtui.context.compiler.passages import SourceText
from khtui.context.compiler.pointing import is_symbol, points_at_code
from khtui.context.compiler.ranking import NAMED, Ranked, rank_files, rank_passages
from khtui.context.compiler.shortlist import shortlist
from khtui.context.compiler.tree import Passage, TreeView
from khtui.context.manifest import Selection
from khtui.core.phrases import phrase
from khtui.ledger.entries import TaskType

# What a plain sign is worth, where everything that ranking finds is together worth 1.
_NAME_IN_SUBJECT = 0.2
_NAME_IN_QUESTION = 0.8
_FILE_IN_MESSAGE = 0.3
_LINE_IN_MESSAGE = 0.3
_INNERMOST_FRAME = 0.4
_AS_AN_ASIDE = 0.3
"""What is in play, when the message points at other code too."""
_MOST_NAMES = 6
_FEW_WORDS = 2
_MOST_FRAMES = 8
# These add to a file's score, so 3 makes it twenty times as likely.
_CHOSEN_FOLDER, _NAMED_FOLDER, _SUITS_THE_TASK, _IN_PLAY = 12, 2, 3, 4
_BESIDE_A_CHOICE = 0.1
"""What ranking is worth elsewhere, once a person has said what the turn is about."""
_UNLIKELY_FILE = 0.002
_MOST_REFUSED = 8
_LARGEST_CUT = 4 * 2**20


class Focus:
    def __init__(self, tree: TreeView, message: Message, selection: Selection) -> None:
        self._tree, self._message = tree, message
        self._in_play = InPlay(tree, message.excerpt, selection)
        self._folders: dict[str, float] = {}
        self._files: dict[SourceText, tuple[float, str]] = {}
        self._ranked: list[Ranked] = []

    def favour(self, named: Named, value: float, reason: str) -> None:
        """Give files and folders a `value` of their own, whatever their words."""
        for folder in named.folders:
            self._folders[folder] = max(self._folders.get(folder, 0), _CHOSEN_FOLDER * value)
        for text in named.files:
            known = self._files.get(text, (0, reason))
            self._files[text] = (known[0] + value / len(named.files), known[1])

    def find_files(self, task_type: TaskType) -> list[str]:
        """The paths that the turn is most likely about, the likeliest first."""
        tree, message = self._tree, self._message
        for written, _ in message.files:
            named = look_up_path(tree, written)
            self._folders = dict.fromkeys(named.folders, _NAMED_FOLDER) | self._folders
            self.favour(Named(files=named.files), _FILE_IN_MESSAGE, phrase("its file is named"))
        leads = follow(tree, message)
        if self._folders or points_at_code(tree, message) or any(map(any, leads)):
            listed = shortlist(tree, message, leads, self._favoured(task_type))
            self._ranked = rank_files(message, self._readable(listed))
        return [each.document.path for each in self._matches(1) if each.share > 0.05]

    def candidates(
        self, near: list[str], most_files: int, least: float, narrowed: bool
    ) -> list[Passage]:
        """The passages worth `least` or more. `narrowed` says that a person named the target."""
        weight = _BESIDE_A_CHOICE if narrowed and not self._folders else 1
        matches = self._matches(weight)[: max(most_files, len(self._files))]
        passages = [e for match in matches for e in rank_passages(self._message, match, least)]
        in_play = _worth(self._in_play.spoken_of, _AS_AN_ASIDE if self._ranked else 1)
        return [*in_play, *self._frames(near), *self._lines(), *self._names(near), *passages]

    def _readable(self, listed: dict[str, float]) -> dict[SourceText, float]:
        """The listed files that can be read. A hidden one is reported only if it ranks high."""
        tree, found = self._tree, {}
        for rank, (path, score) in enumerate(listed.items()):
            if rank >= _MOST_REFUSED and tree.call.hides(path):
                continue
            if (text := tree.read(path)) and text.path == path:
                found[text] = score
        return found

    def _favoured(self, task_type: TaskType) -> Numbers:
        paths = self._tree.paths
        favoured = np.zeros(len(paths.paths), np.float32)
        for folder, score in self._folders.items():
            favoured[paths.under(folder)] += score
        favoured[[paths.numbers[p] for p in self._in_play.paths if p in paths.numbers]] += _IN_PLAY
        if task_type == "docs":
            favoured[paths.under("Documentation")] += _SUITS_THE_TASK
        elif task_type == "test":
            favoured[paths.tests] += _SUITS_THE_TASK
        return favoured

    def _matches(self, weight: float) -> list[Ranked]:
        found = {e.document.path: e._replace(share=e.share * weight) for e in self._ranked}
        for text, (value, reason) in self._files.items():
            if known := found.get(text.path):
                found[text.path] = known._replace(share=known.share + value, reason=reason)
            elif len(text.data) <= _LARGEST_CUT:
                hits = self._message.vocabulary.hits_in(text.data)
                found[text.path] = Ranked(text, hits, value, reason)
        likely = (each for each in found.values() if each.share >= _UNLIKELY_FILE)
        return sorted(likely, key=lambda each: -each.share)

    def _frames(self, near: list[str]) -> Iterable[Passage]:
        for depth, name in enumerate(self._message.frames[:_MOST_FRAMES], 1):
            found = look_up_symbol(self._tree, Name(name), phrase("stack frame {0}", depth), near)
            yield from _worth(found, _INNERMOST_FRAME / depth)

    def _lines(self) -> Iterable[Passage]:
        places = [(written, line) for written, line in self._message.files if line]
        for rank, (written, line) in enumerate(places, 1):
            for text in look_up_path(self._tree, written).files:
                if len(text.data) <= _LARGEST_CUT:
                    found = look_inside(self._tree, text, str(line), phrase("holds line {0}", line))
                    yield from _worth(found, _LINE_IN_MESSAGE / rank)

    def _names(self, near: list[str]) -> Iterable[Passage]:
        """What the subject names. In a patch, unlike a question, that is often a bystander."""
        message = self._message
        is_question = not (message.topic or message.body.strip())
        words = [word for word in message.words if word.in_subject and word.is_specific]
        names = [word for word in words if word.is_code]
        if is_question and not names and len(words) <= _FEW_WORDS:
            names = [word for word in words if is_symbol(self._tree, word)]
        for word in names[:_MOST_NAMES]:
            found = look_up_symbol(self._tree, Name(word.text, tag=word.tag), NAMED, near)
            yield from _worth(found, _NAME_IN_QUESTION if is_question else _NAME_IN_SUBJECT)


def _worth(found: list[Passage], value: float) -> Iterable[Passage]:
    return (each._replace(value=each.value * value) for each in found)
