"""Progress bars, on stderr."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool = True, **options: Any) -> tqdm:
    """An embedded interpreter may have no stderr, or one that can do nothing but write."""
    interactive = getattr(sys.stderr, "isatty", lambda: False)()
    return tqdm(
        items,
        disable=not shown or sys.stderr is None,
        mininterval=0.2 if interactive else 30,  # spare the logs of batch jobs
        maxinterval=300,
        **options,
    )


def if_slow(items: Iterable[Any], doing: str, unit: str) -> Iterable[Any]:
    """The items, with a bar once they have taken two seconds."""
    return progress_bar(items, desc=doing, unit=unit, delay=2)
