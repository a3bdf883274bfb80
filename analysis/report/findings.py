"""The pieces that a verdict is made of."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd


class Finding(NamedTuple):
    """A paragraph, and perhaps a table of text that it introduces."""

    text: str
    table: pd.DataFrame | None = None


def paragraph(sentences: Iterable[str]) -> list[Finding]:
    """One finding, or none if there is nothing to say."""
    return [Finding(text)] if (text := " ".join(sentences)) else []


def as_paragraphs(findings: list[Finding]) -> list[str]:
    """Plain text, in which a table is a paragraph of aligned lines."""
    paragraphs: list[str] = []
    for text, table in findings:
        paragraphs += [text] if table is None else [text, table.to_string(index=False)]
    return paragraphs
