"""What a tuned table's report says: its error, the baselines, a forecast, and what was chosen."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from analysis.estimates.rows import label_columns, matching
from analysis.figures.fitted import plot_predictions
from analysis.figures.tuned import plot_tuned_curve
from analysis.predictions.tuned import (
    as_measured,
    forecast_of,
    reason_for_none,
    summarise_tuned,
    with_their_samples,
)
from analysis.questions.ranking import conditions
from analysis.report import examples
from analysis.report.entries import Entry, inputs_figure
from analysis.report.examples import in_quotes
from analysis.report.findings import Finding, Topic, if_partial, paragraph, under
from analysis.report.layout import MOST_ROWS, Contents
from analysis.report.tables import as_csv
from analysis.report.wording import about, counted, number, with_error
from simulate.fitted import FittedNetwork
from simulate.models.tuned import measured_sizes
from simulate.spec.data import Data
from simulate.spec.study import Member, Study, as_written, in_words
from simulate.tasks.ensembles import FORWARD

# A share of the rows. A fold has nine tenths, and a series is cut at about three quarters.
_MUCH_FEWER = 0.7
_BASELINES = {
    "last_value_rmse": "repeating the last value",
    "linear_rmse": "linear regression",
    "mean_rmse": "always giving the mean",
}


@dataclass(frozen=True)
class TunedResults:
    """All that the report of a tuned table, or of a study of such, is written from."""

    study: Study
    samples: pd.DataFrame

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The table of summary.csv."""
        return summarise_tuned(self.study, self.samples)

    def files(self) -> dict[str, bytes]:
        """The CSV files, by name."""
        return {"summary.csv": as_csv(self.summary).encode()}

    def contents(self) -> Contents:
        """All that its report says."""
        doubts = [*examples.warnings(self.study), *self._network.doubts()]
        wanted = sum(member.spec.sweep.training_sets for member in self.study.experiments)
        done = len(self.samples.drop_duplicates([*self.study.keys, "set"]))
        findings = [
            *under(Topic.SETTINGS, self._ranking()),
            *under(Topic.PREDICTION, [*paragraph(self._errors()), *paragraph(self._forecast())]),
            *under(Topic.INPUTS, paragraph(examples.what_matters(self._network))),
            *paragraph(doubts, warns=True),
            *paragraph(if_partial(done, wanted), warns=True),
            *under(Topic.READING, paragraph(examples.what_was_read(self._data, is_tuned=True))),
        ]
        numbers = in_brief(self.summary.head(MOST_ROWS))
        return Contents(findings, list(self._figures()), self._choices(), numbers, notes=[])

    def _choices(self) -> Finding:
        """What was chosen for the network that is trained on all the rows."""
        regressor, data = self._network.regressor, self._data
        choices, process = regressor.choices_, regressor.choices_.process
        label = (
            "the label"
            if choices.label_form == "itself"
            else f"the {choices.label_form} of the label"
        )
        noise = "varies with the inputs" if regressor.uneven_noise_ else "is taken to be even"
        units = counted(regressor.n_units_, f"{process.kernel} unit")
        text = (
            f"The network has {units} beside a linear part, and fits {label} with a ridge of "
            f"{regressor.ridge_:.3g}. The noise {noise}. "
            "These are the lengths of its units, in standard deviations of each input:"
        )
        table = self._network.choices
        shown = {
            "input": [in_quotes(data, name) for name in table.index],
            "used as its": table["form"].replace("itself", "").to_numpy(),
            "length": [f"{each:.3g}" for each in table["length"]],
        }
        return Finding(text, pd.DataFrame(shown).loc[:, lambda cells: (cells != "").any()])

    def _figures(self) -> Iterator[Entry]:
        """Those of the first experiment in the ranking."""
        member, samples = self._focus
        rows = matching(self.summary, member.setting)
        which = f" For {in_words(member.setting)}." if member.setting else ""
        has_forecast = forecast_of(member.spec, samples)
        yield Entry(
            "forward" if self._data.is_a_series else "forecast",
            "What would more data buy?"
            if has_forecast
            else "How does the error fall with the rows?",
            "Each point is the error of networks that were made from P rows, and tested on others. "
            f"Its bar is the table's own sampling error, which the points share.{which}",
            partial(plot_tuned_curve, member.spec, rows),
        )
        ensemble, size = self._now(member).iloc[0][["ensemble", "P"]]
        tested = samples[(samples["ensemble"] == ensemble) & (samples["P"] == size)]
        yield Entry(
            "predictions",
            "How close are its predictions?",
            f"Each label against the prediction of a network that it had no part in.{which}",
            partial(plot_predictions, tested.drop_duplicates("row"), self._data.label),
        )
        yield inputs_figure(self._network, which)

    @cached_property
    def _in_order(self) -> list[tuple[Member, pd.DataFrame]]:
        """The experiments and their samples, with the least error first within each task."""
        rivals: dict[str, list[tuple[Member, pd.DataFrame]]] = {}
        for member, samples in with_their_samples(self.study, self.samples):
            task = self._task_of(member)
            rivals.setdefault(in_words(task), []).append((member, samples))
        return [
            owner
            for owners in rivals.values()
            for owner in sorted(owners, key=lambda owner: self._now(owner[0])["shown"].iloc[0])
        ]

    def _task_of(self, member: Member) -> dict[str, Any]:
        """What settings must share to be compared. A case may name a label of its own."""
        assert member.spec.data
        task = {key: member.setting[key] for key in conditions(self.study.keys)}
        return task | {"data.label": member.spec.data.label}

    @property
    def _focus(self) -> tuple[Member, pd.DataFrame]:
        return self._in_order[0]

    @cached_property
    def _network(self) -> FittedNetwork:
        member, _ = self._focus
        return FittedNetwork(member.spec, findings=member.findings)

    @property
    def _data(self) -> Data:
        return self._network.data

    def _now(self, member: Member) -> pd.DataFrame:
        """Its rows at the table's own size, with any that is measured forward first."""
        rows = matching(self.summary, member.setting)
        rows = rows[rows["P"] == measured_sizes(member.spec)[-1]].sort_values("ensemble")
        return rows.assign(shown=as_measured(rows), shown_se=rows["held_out_rmse_se"])

    def _ranking(self) -> Iterator[Finding]:
        if not self.study.keys:
            return
        rows = pd.concat([self._now(member).head(1) for member, _ in self._in_order])
        table = rows[self.study.keys].map(as_written)
        own = pd.DataFrame([self._task_of(member) for member, _ in self._in_order], table.index)
        differing = own.columns[own.nunique() > 1]
        table = table.assign(**own[differing.difference(table.columns)])
        table["RMSE"] = [_rmse(row, "shown") for _, row in rows.iterrows()]
        tasks = " and ".join(differing)
        text = (
            "This is the error of each setting's network on rows that had no part in it. "
            + f"Only those with the same {tasks} can be compared. " * bool(tasks)
            + "Settings whose errors are well within each other's bars may be in either order:"
        )
        yield Finding(text, table)

    def _errors(self) -> Iterator[str]:
        member, data = self._focus[0], self._data
        if member.setting:
            yield f"What follows is for the first of these, with {in_words(member.setting)}."
        for _, row in self._now(member).iterrows():
            rows = "new groups" if data.groups else "fresh rows"
            yield (
                f"Tuned on {row['P']:,} examples, a network predicts {in_quotes(data, data.label)} "
                f"with an RMSE of {_rmse(row, 'shown')} on "
                f"{'later rows' if row['ensemble'] == FORWARD.name else rows}."
            )
            if row["trained_on"] < _MUCH_FEWER * row["P"]:
                yield (
                    "That may be too high, as the networks that were tested could have only "
                    f"{row['trained_on']:,.0f} examples on average."
                )
            if row["advice"]:
                yield f"It has no error bar, as {row['advice']}."
            if row["status"] == "rising":
                later = float(f"{row['held_out_rmse']:.2g}")
                yield f"At that rate it will be about {later:g} on the next fifth of the series."
            rivals = [
                f"{words} has {row[name]:.4g}{', which is better' * bool(row[name] < row['shown'])}"
                for name, words in _BASELINES.items()
                if math.isfinite(row.get(name, math.nan))
            ]
            yield f"By the same test, {'; '.join(rivals)}."

    def _forecast(self) -> Iterator[str]:
        member, samples = self._focus
        if not (forecast := forecast_of(member.spec, samples)):
            yield f"There is no forecast for more rows, as {reason_for_none(member.spec)}."
            return
        count = measured_sizes(member.spec)[-1]
        twice, most = (
            "{} (from {} to {})".format(*map(_three_digits, forecast.with_range(times * count)))
            for times in (2, 10)
        )
        yield (
            f"Tuned again on twice the rows, it would have about {twice}, and on ten times the "
            f"rows {most}. Those ranges hold about nine times in ten."
        )


def in_brief(summary: pd.DataFrame) -> pd.DataFrame:
    """The main columns of a tuned table's summary, as text."""
    table = summary[[*label_columns(summary), "ensemble", "P", "status"]].map(as_written)
    table["held_out_rmse"] = [_rmse(row, "held_out_rmse") for _, row in summary.iterrows()]
    return table.join(summary.filter(regex="^retuned|^(linear|last_value)_rmse$").map(number))


def _three_digits(value: float) -> str:
    return about(value) if value >= 100 else f"{value:#.3g}"


def _rmse(row: pd.Series, name: str) -> str:
    return "" if math.isnan(row[name]) else with_error(row[name], row[f"{name}_se"])
