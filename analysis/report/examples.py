"""What was read from a table, and which of its inputs matter."""

import itertools
from collections.abc import Iterator

from analysis.report.wording import counted
from simulate.common.abridged import abridged
from simulate.fitted import FittedNetwork
from simulate.spec.data import Data
from simulate.spec.study import Study
from simulate.tables.likely_mistakes import likely_mistakes
from simulate.tables.selection import as_levels, lines_of, select
from simulate.tasks.folds import count_copies

_IDLE = 0.02  # of the largest effect
_NAMED = 12  # of a longer list, the rest are only counted


def warnings(study: Study) -> list[str]:
    """The `likely_mistakes` of any data in a study, each once."""
    given = {each.spec.data: each.spec.given for each in study.experiments if each.spec.data}
    mistakes = (mistake for data in given for mistake in likely_mistakes(data, given[data]))
    return list(dict.fromkeys(mistake.sentence for mistake in mistakes))


def notes(study: Study) -> list[str]:
    """The sentences of `what_was_read`, each once, for any data in a study."""
    specs = {each.spec.data: each.spec for each in study.experiments if each.spec.data}
    said = (what_was_read(data, is_tuned=spec.student.tune) for data, spec in specs.items())
    return list(dict.fromkeys(itertools.chain(*said)))


def what_was_read(data: Data, *, is_tuned: bool = False) -> Iterator[str]:
    """The rows, the inputs and the label, and all that was left out."""
    table = data.table
    selection = select(data)
    header = "" if table.named else ", with no header"
    shape = f"{counted(len(table.frame), 'row')} of {counted(len(table.names), 'column')}"
    yield f"Read from {table.source}: {shape}{header}."
    lags = selection.input_names[: len(data.lags or ())]
    inputs = [in_quotes(data, name) for name in (*lags, *data.inputs)]
    subject = "input is" if len(inputs) == 1 else f"{len(inputs):,} inputs are"
    yield f"The label is {in_quotes(data, data.label)}, and the {subject} {_some(inputs)}."
    if len(lags) == 1 and (lag := max(data.lags or ())) > 1:
        span = f'{{ from = 1, to = {lag}, points = {lag}, spacing = "linear" }}'
        yield f"That is lag {lag} alone: for every lag from 1 to {lag}, set data.lags = {span}."
    for name, levels in selection.levels.items():
        shown = _some([f'"{level}"' for level in levels])
        yield (
            f"The category {in_quotes(data, name)} is encoded as an input of 0 or 1 for each of "
            f"its {len(levels):,} levels: {shown}."
        )
    if data.standardise and not is_tuned:
        each = "Each other column" if selection.levels else "Each"
        yield f"{each} is standardised, and T, widths, the prior and every ε are in those units."
    if data.groups and selection.groups is not None:
        count = counted(selection.groups.max() + 1, "group")
        yield f"The column {in_quotes(data, data.groups)} makes {count}, which are held out whole."
    if data.time:
        step = selection.clock.step
        steps = f", and lags count steps of {step.words}" if step else ""
        first, last = as_levels(table.frame[data.time][lines_of(data)[[0, -1]]])
        order = f"in order of {in_quotes(data, data.time)}, from {first} to {last}"
        yield f"The examples are put {order}{steps}."
    if copies := count_copies(selection):
        yield f"Copies of other examples make up {copies:,} of them, and are held out with those."
    yield from _left_out(data)


def _left_out(data: Data) -> Iterator[str]:
    table = data.table
    selection = select(data)
    used = *data.inputs, data.label, data.groups, data.time
    if unused := [name for name in table.names if name not in used]:
        yield f"Not used: {_some([in_quotes(data, name) for name in unused])}."
    if table.aside:
        names = _some([in_quotes(data, name) for name in table.aside])
        yield f"Passed over as the table's index, unless a key names it: {names}."
    if table.passed_over:
        yield f"Passed over as titles, units or comments, or as asked: {_some(table.passed_over)}."
    lost = [f"the first {selection.unlagged:,} for want of a lag"] if data.lags else []
    if selection.incomplete:
        lost.append(f"{selection.incomplete:,} with a missing value")
    if lost:
        examples = counted(len(selection.labels), "example")
        yield f"That gives {examples}, having dropped {' and '.join(lost)}."


def what_matters(network: FittedNetwork) -> Iterator[str]:
    """The inputs that move the predictions most, and those that hardly do."""
    data, effects = network.data, network.importances
    if len(effects) > 1:
        first = ", ".join(
            f"{in_quotes(data, name)} ({size:.3g})" for name, size in effects[:3].items()
        )
        yield f"The inputs that move its predictions most, in the label's units, are {first}."
    if idle := [in_quotes(data, name) for name in effects.index[effects < _IDLE * effects.max()]]:
        yield f"It makes almost no use of {abridged(idle, 6)}."


def in_quotes(data: Data, name: str) -> str:
    """A column, as a sentence names it."""
    return f'"{name}"' if data.table.named else f"column {name}"


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(items[:_NAMED]) + more
