"""The pieces that a verdict is made of."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd


class Finding(NamedTuple):
    """A paragraph, and perhaps a table of text that it introduces.

    Attributes:
        warns: Whether it is about what cannot be trusted, and so must never be left out.
    """

    text: str
    table: pd.DataFrame | None = None
    warns: bool = False


def paragraph(sentences: Iterable[str], *, warns: bool = False) -> list[Finding]:
    """One finding, or none if there is nothing to say."""
    return [Finding(text, warns=warns)] if (text := " ".join(sentences)) else []


def as_paragraphs(findings: list[Finding]) -> list[str]:
    """Plain text, in which a table is a paragraph of aligned lines."""
    paragraphs: list[str] = []
    for text, table, _ in findings:
        paragraphs += [text] if table is None else [text, aligned(table)]
    return paragraphs


def aligned(table: pd.DataFrame) -> str:
    """A heading of several words gets a wider gap before it, or headings would run together."""
    widths = [len(name) + (" " in name) for name in table.columns]
    return table.to_string(index=False, col_space=widths)
