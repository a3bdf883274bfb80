"""The pieces that a verdict is made of, and the sections of the report that they belong in."""

import enum
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from analysis.report.wording import counted


class Topic(enum.Enum):
    """A section's heading, and the names of the figures that would suit it, the best first."""

    LIMIT = "How close is the high-temperature limit?", ("ratio", "gap-map", "generalisation")
    CAUSES = "Why is eq. 18 off?", ("causes", "gap-map")
    THEORIES = "Which theory is closest?", ("excess", "generalisation", "mean-predictor")
    EXPONENTS = "How fast does the error fall?", ("generalisation", "mean-predictor")
    SETTINGS = "Which setting is best?", ("mean-predictor-by-*", "generalisation-by-*", "map")
    COEFFICIENTS = "How many parameters count?", ("coefficients", "learning-coefficient")
    CRITERIA = "Can one training set tell its own error?", ("criteria",)
    DRAWS = "How much do the draws differ?", ("draws",)
    TIME = "How does the error change with time?", ("generalisation-in-time",)
    PREDICTION = "How well is the table predicted?", ("forward", "forecast", "held-out")
    INPUTS = "Which inputs matter?", ("inputs",)
    CHECKS = "What do the error bars cover?", ()
    READING = "What was read from the table?", ()

    def __init__(self, heading: str, figures: tuple[str, ...]) -> None:
        self.heading, self.figures = heading, figures


class Finding(NamedTuple):
    """A paragraph, and perhaps a table of text that it introduces.

    Attributes:
        warns: Whether it is about what cannot be trusted. It then stands beside the verdict.
    """

    text: str
    table: pd.DataFrame | None = None
    warns: bool = False
    topic: Topic = Topic.CHECKS


def paragraph(sentences: Iterable[str], *, warns: bool = False) -> list[Finding]:
    """One finding, or none if there is nothing to say."""
    return [Finding(text, warns=warns)] if (text := " ".join(sentences)) else []


def under(topic: Topic, findings: Iterable[Finding]) -> list[Finding]:
    """These findings, with this topic."""
    return [each._replace(topic=topic) for each in findings]


def the_verdict(findings: list[Finding]) -> list[Finding]:
    """The first finding, with any that go on from it in words alone."""
    claims = [each for each in findings if not each.warns]
    alike = [each for each in claims[1:] if each.topic is claims[0].topic and each.table is None]
    return claims[:1] + alike


def if_partial(done: int, wanted: int, what: str = "are stored") -> list[str]:
    """A sentence, if a run lacks some of its sets."""
    return [f"This run is partial: {done:,} of {counted(wanted, 'set')} {what}."] * (done < wanted)


def as_paragraphs(findings: list[Finding]) -> list[str]:
    """Plain text, in which a table is a paragraph of aligned lines."""
    paragraphs: list[str] = []
    for text, table, *_ in findings:
        paragraphs += [text] if table is None else [text, aligned(table)]
    return paragraphs


def aligned(table: pd.DataFrame) -> str:
    """A heading of several words gets a wider gap before it, or headings would run together."""
    widths = [len(name) + (" " in name) for name in table.columns]
    return table.to_string(index=False, col_space=widths)
