"""The names that a changed file has come to use, and under which #if lines."""

from khtui.kernel.conditions import ALWAYS, Condition, nested_c_conditions
from khtui.verify.change.csource import WORD, CSource, without_comments
from khtui.verify.change.files import ChangedFile


def words(text: str) -> set[str]:
    """Without the underscores that tell a function from the macro around it."""
    return {word.strip("_") for word in set(WORD.findall(text))}


class NewUses:
    def __init__(self, file: ChangedFile) -> None:
        self._source = CSource(file.new_text)
        self._added = {
            number: words(self._source.lines[number])
            for number in file.added
            if self._source.is_code(number)
        }
        self.present = words("\n".join(self._source.lines))
        self.first = self.present - words(without_comments(file.old_text))
        """The words that the old code had nowhere."""
        self.added = self.first.union(*self._added.values())

    def made_when(self, word: str) -> set[Condition]:
        """One for each arm in which an added line has it."""
        arms = {self._source.branches[n] for n, found in self._added.items() if word in found}
        return {nested_c_conditions(arm.conditions()) for arm in arms} or {ALWAYS}
