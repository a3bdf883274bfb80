"""Why a theory gives no number, or a doubtful one. Notes are records, and are worded last."""

from collections.abc import Iterable
from typing import NamedTuple


class Note(NamedTuple):
    """A reason, and the name of the theory that it is about, or no name if it is about them all."""

    theory: str
    reason: str


Notes = tuple[Note, ...]  # a cell of the column "notes"


def together(cells: Iterable[Notes]) -> Notes:
    """The notes of several cells, each once."""
    return tuple(dict.fromkeys(note for notes in cells for note in notes))


def phrases(notes: Iterable[Note]) -> list[str]:
    """Each reason once, after the names of the theories that it is about."""
    theories: dict[str, list[str]] = {}
    for theory, reason in notes:
        theories.setdefault(reason, []).extend(filter(None, [theory]))
    return [
        f"{', '.join(names)}: {reason}" if names else reason for reason, names in theories.items()
    ]


def worded(notes: Notes) -> str:
    """A cell of the column `theory_note`."""
    return "; ".join(phrases(notes))


def naming(theory: str) -> str:
    """A regular expression that finds a note about this theory in the column `theory_note`."""
    return rf"(?:^|; )(?:\w+, )*{theory}(?:, \w+)*: "
