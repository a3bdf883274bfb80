"""Finding a table's columns by name or position, and listing them in a message."""

from simulate.common.abridged import abridged
from simulate.tables.dataset import Dataset

NAMES_SHOWN = 12


def listed(dataset: Dataset) -> str:
    """Its columns, for a message."""
    if not dataset.named:
        return (
            f"No header was found, so the columns are 0 to {len(dataset.names) - 1}; "
            "data.header = true makes one of the first row"
        )
    return "The columns are " + abridged([f'"{name}"' for name in dataset.names], NAMES_SHOWN)


def find(wanted: str | int, names: list[str]) -> str | None:
    """The one of these names that is wanted, if there is one."""
    if isinstance(wanted, int):
        return names[wanted] if -len(names) <= wanted < len(names) else None
    alike = [name for name in names if folded(name) == folded(wanted)]
    return wanted if wanted in names else alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    """A name, but for its case and its spaces."""
    return " ".join(name.split()).casefold()
