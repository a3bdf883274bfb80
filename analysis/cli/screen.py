"""What a run prints: a screenful, with the verdict first. The report has the rest."""

import textwrap

from analysis.estimates.rows import is_frozen_limit, point_columns
from analysis.report.findings import Finding, aligned
from analysis.report.results import Results
from analysis.report.tables import short_table, theory_notes
from analysis.report.tuned import TunedResults, in_brief

_LINES, _WIDTH = 32, 100
_MOST_ROWS = 12  # of the summary


def screenful(findings: list[Finding], numbers: str) -> str:
    """The first finding and every warning, and then whichever others fit, in their own order."""
    blocks = [*map(as_text, findings), numbers]
    shown = {place for place, each in enumerate(findings) if place == 0 or each.warns}
    if findings and _height(blocks[0]) > _LINES / 2:
        blocks[0] = as_text(Finding(findings[0].text))
    for place in range(len(blocks)):
        if sum(_height(blocks[each]) for each in shown | {place}) <= _LINES:
            shown.add(place)
    return "".join(blocks[place] for place in sorted(shown))


def numbers_of(results: Results | TunedResults, *, brief: bool) -> str:
    """Nothing for many points, or for on-line learning, whose equilibrium is just ε₀.

    Args:
        brief: Whether a verdict is printed too, which has all the numbers that a tuned table needs.
    """
    summary = results.summary
    if isinstance(results, TunedResults):
        return "" if brief else as_text(Finding("The errors:", in_brief(summary)))
    points = summary.drop_duplicates(point_columns(summary))
    if len(points) > _MOST_ROWS or is_frozen_limit(summary).all():
        return ""
    notes = [f"* {note}." for note in theory_notes(summary, ("cavity", "held_out", "forward"))]
    table = Finding("The errors in equilibrium:", short_table(summary))
    return "".join(map(as_text, [table, *map(Finding, notes)]))


def as_text(finding: Finding) -> str:
    """Wrapped to the screen, with an empty line after it."""
    table = "" if finding.table is None else f"{aligned(finding.table)}\n\n"
    return f"{textwrap.fill(finding.text, _WIDTH)}\n\n{table}"


def _height(block: str) -> int:
    return block.count("\n")
