"""report.html: the verdict beside its figure, a section for each topic, and the rest folded."""

import base64
import fnmatch
import tomllib
from collections.abc import Mapping
from typing import NamedTuple

import jinja2
import pandas as pd

from analysis.report.entries import Entry
from analysis.report.findings import Finding, Topic, the_verdict
from simulate.spec.table import unnest
from simulate.spec.values import show

MOST_ROWS = 200  # of the summary, to show on the page


class Contents(NamedTuple):
    """All that a report says.

    Attributes:
        findings: The most important first.
        description: Of the experiment.
        numbers: The main columns of the summary's first rows, as text.
        notes: On those numbers.
    """

    findings: list[Finding]
    figures: list[Entry]
    description: Finding
    numbers: pd.DataFrame
    notes: list[str]


class _Picture(NamedTuple):
    entry: Entry
    image: str


class _Section(NamedTuple):
    heading: str
    findings: list[Finding]
    picture: _Picture | None


def page(name: str, contents: Contents, files: Mapping[str, bytes], spec: str, rows: int) -> str:
    """The whole page, which needs no other file.

    Args:
        files: Among which are the figures that could be drawn.
        spec: The text of the run's spec.
        rows: How many the summary has.
    """
    pictures = {
        entry.name: _Picture(entry, base64.b64encode(png).decode())
        for entry in contents.figures
        if entry.telling and (png := files.get(f"figures/{entry.name}.png"))
    }
    verdict = the_verdict(contents.findings)
    claims = [each for each in contents.findings if not each.warns]
    sections = [
        _Section(
            topic.heading,
            [
                each
                for each in claims
                if each.topic is topic and all(each is not v for v in verdict)
            ],
            _taken(pictures, topic, or_any=topic is claims[0].topic),
        )
        for topic in dict.fromkeys(each.topic for each in claims)
    ]
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return pages.get_template("report.html.jinja").render(
        name=name,
        verdict=verdict,
        warnings=[each for each in contents.findings if each.warns],
        first=sections[0] if sections else _Section("", [], None),
        sections=sections[1:],
        others=pictures.values(),
        contents=contents,
        rows=rows,
        spec=_in_brief(spec),
    )


def _taken(pictures: dict[str, _Picture], topic: Topic, *, or_any: bool) -> _Picture | None:
    """The one that best suits a topic. No other section can then have it."""
    names = [name for pattern in topic.figures for name in fnmatch.filter(pictures, pattern)]
    name = next(iter([*names, *(pictures if or_any else ())]), None)
    return pictures.pop(name) if name else None


def _in_brief(spec: str) -> str:
    """A line for each key, with long lists cut short."""
    values = unnest({name: own for name, own in tomllib.loads(spec).items() if name != "origin"})
    return "\n".join(f"{key} = {show(value)}" for key, value in values.items())
