"""Choosing a process for a table's rows: its kernel and lengths, and which logarithms to take.

Each freedom is kept only if it clearly pays, since a short table can be fitted by any of them.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simulate.tuning.process import MOST_ROWS, Process, Sample, climb, left_out, log_evidence
from simulate.tuning.scaling import RootScaling, Scaling, has_logs, may_take_logs
from theory.arrays import Array

ITSELF, ROOT, LOGARITHM = "itself", "square root", "logarithm"  # the forms of a label
FIRST_ROWS = 400  # on which the search is made. Only its best find is fitted to more
_FIRST_LENGTHS = (0.03, 0.1, 0.3, 1.0, 3.0)  # times √p
_FIRST_RIDGES = (0.03, 1.0)
_GAIN_OF_LOGS = 3.0  # in the log evidence, for the logarithms of the inputs
_GAIN_OF_A_LENGTH = 1.0  # likewise for each length that is set free, as Akaike would charge
_BETTER_LABEL = 0.95  # the mean miss with another form of the label, over that with itself


class Choices(NamedTuple):
    """All that a search finds. From these and the rows, the network follows with no search.

    Attributes:
        transformed: For each input, whether its logarithm is taken, or its root if the label's is.
        label_form: What is fitted: the label "itself", its "square root" or its "logarithm".
    """

    transformed: Array
    label_form: str
    process: Process

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Choices":
        """The inverse of `to_json`."""
        process = Process(
            **{**stored["process"], "lengths": np.array(stored["process"]["lengths"])}
        )
        return cls(np.array(stored["transformed"]), stored["label_form"], process)

    def to_json(self) -> dict[str, Any]:
        """As plain lists and numbers."""
        process = self.process._asdict() | {"lengths": self.process.lengths.tolist()}
        return self._asdict() | {"transformed": self.transformed.tolist(), "process": process}

    def scalings(self, rows: Sample) -> tuple[Scaling, Scaling]:
        """Those of the inputs, and of the labels as a column."""
        kind = RootScaling if self.label_form == ROOT else Scaling
        of_labels = kind(rows.labels[:, None], np.array([self.label_form != ITSELF]))
        return kind(rows.inputs, self.transformed), of_labels

    def scaled(self, rows: Sample, count: int) -> Sample:
        """The first so many rows, as the process sees them."""
        of_inputs, of_labels = self.scalings(rows)
        inputs, labels, groups = rows.at(slice(count))
        return Sample(of_inputs(inputs), of_labels(labels[:, None])[:, 0], groups)


class Search(NamedTuple):
    """What may be chosen.

    Attributes:
        kernels: The first is used until the lengths are roughly known.
        ties: For each input, a number from 0. Those with one number share a length.
        lengths: In the inputs' own units, if they are given.
        stretches: Whether given lengths may all be multiplied by one factor.
        takes_logs: Whether the inputs may be changed for their logarithms.
    """

    kernels: Sequence[str]
    ties: Array
    lengths: Array | None = None
    stretches: bool = False
    takes_logs: bool = True

    def choose(self, rows: Sample) -> Choices:
        """The label's form is judged by the error in its own units, and the rest by evidence.

        The evidence judges misses in proportion, so it can favour a logarithm that spoils the RMSE.
        The sizes of the misses are compared, since one or two rows would decide their squares.
        """
        best, alike = self._on_few_rows(rows, ITSELF)
        if may_take_logs(rows.labels[:, None]).all():
            others = [self._on_few_rows(rows, form) for form in (ROOT, LOGARITHM)]
            misses = [_mean_miss(choices, rows) for choices, _ in others]
            if min(misses) < _BETTER_LABEL * _mean_miss(best, rows):
                best, alike = others[np.argmin(misses)]
        if len(rows.labels) <= FIRST_ROWS:
            return best
        # More rows can show detail that few take for noise, so their peak is not the only start.
        many, found = best.scaled(rows, MOST_ROWS), best.process
        if self.lengths is None and np.ptp(found.lengths):  # so freeing them has paid already
            return best._replace(process=self._best_from(many, [alike, found], self.ties))
        return best._replace(process=self._freed(many, alike, found))

    def _on_few_rows(self, rows: Sample, label_form: str) -> tuple[Choices, Process]:
        """The best choices, and the best process whose lengths are all alike."""
        best = self._with_one_length(rows, np.zeros(len(self.ties), bool), label_form)
        # A power law, or a series and its lags, needs one form on both sides, skewed or not.
        logs = (may_take_logs if label_form == ITSELF else has_logs)(rows.inputs)
        if self.takes_logs and logs.any():
            other = self._with_one_length(rows, logs, label_form)
            if other.process.score > best.process.score + _GAIN_OF_LOGS:
                best = other
        # Where most inputs are idle, one length for all may have found nothing to start from.
        usual = Process(self.kernels[0], self._usual_lengths)
        freed = self._freed(best.scaled(rows, FIRST_ROWS), best.process, usual)
        return best._replace(process=freed), best.process

    def _freed(self, sample: Sample, alike: Process, other_start: Process) -> Process:
        """With a length for each input, if that clearly pays."""
        best = self._best_from(sample, [alike], self._together)
        if self.lengths is not None or (count := self.ties.max() + 1) == 1:
            return best
        free = self._best_from(sample, [best._replace(kernel=alike.kernel), other_start], self.ties)
        return free if free.score > best.score + _GAIN_OF_A_LENGTH * count else best

    def _best_from(self, sample: Sample, starts: list[Process], ties: Array | None) -> Process:
        """The highest peak near any of these, or near that with a kernel which none of them has."""
        best = _best([climb(sample, start, ties) for start in starts])
        untried = [each for each in self.kernels if all(each != start.kernel for start in starts)]
        return _best([best, *(climb(sample, best._replace(kernel=each), ties) for each in untried)])

    @property
    def _usual_lengths(self) -> Array:
        return np.full(len(self.ties), math.sqrt(self.ties.max() + 1))

    @property
    def _together(self) -> Array | None:
        """The ties that leave one length free, if any is."""
        return np.zeros_like(self.ties) if self.lengths is None or self.stretches else None

    def _with_one_length(self, rows: Sample, logs: Array, label_form: str) -> Choices:
        """From the best of several starts, since fine detail looks like noise to a long length."""
        lengths = self._usual_lengths
        if self.lengths is not None:
            lengths = self.lengths / Scaling(rows.inputs, logs).units
        choices = Choices(logs, label_form, Process(self.kernels[0], lengths))
        few = choices.scaled(rows, FIRST_ROWS)
        factors = (1.0,) if self._together is None else _FIRST_LENGTHS
        starts = [
            Process(self.kernels[0], factor * lengths, ridge)
            for factor, ridge in itertools.product(factors, _FIRST_RIDGES)
        ]
        start = max(starts, key=lambda each: log_evidence(few, each))
        return choices._replace(process=climb(few, start, self._together))


def _best(processes: list[Process]) -> Process:
    return max(processes, key=lambda each: each.score)


def _mean_miss(choices: Choices, rows: Sample) -> float:
    """In the label's own units, with each row left out in turn."""
    sample = choices.scaled(rows, MOST_ROWS)
    misses, variances = left_out(sample, choices.process)
    variances *= np.mean(misses**2 / variances)
    predictions, _ = choices.scalings(rows)[1].moments(sample.labels - misses, variances)
    return float(np.mean(np.abs(predictions - rows.labels[:MOST_ROWS])))
