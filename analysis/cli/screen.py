"""What a run prints: its verdict and any warning. The report has the rest."""

import textwrap

from analysis.estimates.rows import is_frozen_limit, point_columns
from analysis.report.findings import Finding, aligned, the_verdict
from analysis.report.results import Results
from analysis.report.tables import short_table, theory_notes
from analysis.report.tuned import TunedResults, in_brief

_WIDTH = 100
_MOST_ROWS = 12  # of a table


def verdict_and_warnings(findings: list[Finding]) -> str:
    """As text. A long table is left to the report."""
    shown = [*the_verdict(findings), *(each for each in findings if each.warns)]
    return "".join(
        as_text(each if each.table is None or len(each.table) <= _MOST_ROWS else Finding(each.text))
        for each in shown
    )


def numbers_of(results: Results | TunedResults) -> str:
    """Nothing for many points, or for on-line learning, whose equilibrium is just ε₀."""
    summary = results.summary
    if isinstance(results, TunedResults):
        return as_text(Finding("The errors:", in_brief(summary)))
    points = summary.drop_duplicates(point_columns(summary))
    if len(points) > _MOST_ROWS or is_frozen_limit(summary).all():
        return ""
    notes = [f"* {note}." for note in theory_notes(summary, ("cavity", "held_out", "forward"))]
    table = Finding(
        "The errors in equilibrium, by the best method at each point:", short_table(summary)
    )
    return "".join(map(as_text, [table, *map(Finding, notes)]))


def as_text(finding: Finding) -> str:
    """Wrapped to the screen, with an empty line after it."""
    table = "" if finding.table is None else f"{aligned(finding.table)}\n\n"
    return f"{textwrap.fill(finding.text, _WIDTH)}\n\n{table}"
