"""A long list as a message or a repr shows it."""

from collections.abc import Callable, Sequence
from typing import Any


def abridged(items: Sequence[Any], most: int, show: Callable[[Any], str] = str) -> str:
    """The first few items, as in "1, 2, 3, ..."."""
    shown = ", ".join(show(item) for item in items[:most])
    return f"{shown}, ..." if len(items) > most else shown
