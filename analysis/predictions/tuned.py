"""A tuned table's learning curve: measured on its folds up to its own size, and forecast beyond."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import ndtri

from analysis.predictions.folds import BASELINES, errors_on, rise_of
from analysis.predictions.theory import labelled
from simulate.models.tuned import is_free, measured_sizes
from simulate.spec.experiment import Spec
from simulate.spec.study import Member, Study
from simulate.sweep.run import run
from simulate.tasks.ensembles import HELD_OUT

RETUNED = ["retuned_rmse", "retuned_rmse_low", "retuned_rmse_high"]
_COLUMNS = [
    *("ensemble", "P", "status"),
    *(name + suffix for name in ("rmse", "held_out_rmse") for suffix in ("", "_se")),
    *RETUNED,
    *(name + suffix for name in BASELINES for suffix in ("", "_se")),
    *("trained_on", "training_sets", "advice"),
]
_COVERED = 0.9  # by the range of `retuned_rmse`
# The doubt of a forecast in ln RMSE, chosen on the tables of `make forecast` that have no star. It
# is a share of the fall, and is larger downwards, since what looks like noise may be fine detail.
_DOUBT_UP, _DOUBT_DOWN = 0.3, 0.6
_HIDDEN_DETAIL = 0.04  # a further doubt downwards, for each factor of ten in the rows


class Forecast(NamedTuple):
    """The RMSE of networks that are tuned on more rows than those of the folds.

    Attributes:
        rmse: On the folds, whose networks had `rows` rows.
        unlearnt: The share of its square that is not noise.
        exponent: Of the power of the rows as which that share falls.
    """

    rmse: float
    rmse_se: float
    rows: float
    unlearnt: float
    exponent: float

    def likely(self, examples: float) -> float:
        """With so many rows."""
        fall = (examples / self.rows) ** -self.exponent
        return self.rmse * math.sqrt(1 - self.unlearnt * (1 - fall))

    def with_range(self, examples: float) -> tuple[float, float, float]:
        """The columns RETUNED."""
        likely = self.likely(examples)
        if not likely:
            return 0.0, 0.0, 0.0
        fall, reach = math.log(self.rmse / likely), ndtri((1 + _COVERED) / 2)
        now, hidden = self.rmse_se / self.rmse, _HIDDEN_DETAIL * math.log10(examples / self.rows)
        down = reach * math.hypot(now, _DOUBT_DOWN * fall, hidden)
        up = reach * math.hypot(now, _DOUBT_UP * fall)
        return likely, likely * math.exp(-down), likely * math.exp(up)


def why_no_forecast(spec: Spec) -> str:
    """Nothing, if a tuned table has one."""
    assert spec.data
    if spec.data.groups or spec.data.is_a_series:
        return "the rows of a group or a series are not independent"
    return "" if is_free(spec) else "the keys that are given keep the network from growing freely"


def forecast_of(spec: Spec, samples: pd.DataFrame) -> Forecast | None:
    """From one experiment's samples, unless `why_no_forecast` or the error now has no bar."""
    is_whole = (samples["P"] == measured_sizes(spec)[-1]) & (samples["ensemble"] == HELD_OUT.name)
    if why_no_forecast(spec) or not is_whole.any():
        return None
    found = errors_on(samples[is_whole])
    growth = samples.loc[is_whole, ["trained_on", "unlearnt", "exponent"]].mean()
    return Forecast(found["rmse"], found["rmse_se"], *growth) if found["status"] == "ok" else None


def reason_for_none(spec: Spec) -> str:
    """Why `forecast_of` gave none."""
    return why_no_forecast(spec) or "the error now has no error bar"


def as_measured(summary: pd.DataFrame) -> pd.Series:
    """`held_out_rmse`, but not carried into the future where the error rises with time."""
    return summary["held_out_rmse"].where(summary["status"] != "rising", summary["rmse"])


def summarise_tuned(study: Study, samples: pd.DataFrame) -> pd.DataFrame:
    """A row for each experiment that has samples, each ensemble, and each P or the table's size."""
    owners = list(with_their_samples(study, samples))
    rows = [
        row | {"member": place}
        for place, (member, own) in enumerate(owners)
        for row in _rows_of(member.spec, own)
    ]
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "member"])
    specs = [member.spec for member in study.experiments]
    if all(map(why_no_forecast, specs)):
        table = table.drop(columns=RETUNED)
    if not any(spec.data and spec.data.is_a_series for spec in specs):
        table = table.drop(columns=["last_value_rmse", "last_value_rmse_se"])
    return labelled(table, [member.setting for member, _ in owners])


def on_the_sweep(study: Study) -> pd.DataFrame:
    """Run the folds, and give the summary's rows at the P that the sweeps ask for."""
    summary = summarise_tuned(study, run(study))
    asked = {size for member in study.experiments for size in member.spec.sweep.examples or ()}
    return summary[summary["P"].isin(asked)].reset_index(drop=True)


def with_their_samples(
    study: Study, samples: pd.DataFrame
) -> Iterator[tuple[Member, pd.DataFrame]]:
    """Each experiment that has any.

    Raises:
        ValueError: Some are of another table or network.
    """
    if missing := {"prediction", *study.keys} - {*samples}:
        raise ValueError(f"the samples have no column {min(missing)}, so they are not this spec's")
    count = 0
    for member in study.experiments:
        is_own = samples["scenario"] == member.spec.scenario.fingerprint
        for key, value in member.setting.items():
            is_own &= samples[key] == value
        if is_own.any():
            count += is_own.sum()
            yield member, samples[is_own]
    if count < len(samples):
        raise ValueError(
            "the samples were made with another table or network than this spec's. "
            "`simulate.load_run` gives a folder's samples with their own spec"
        )


def _rows_of(spec: Spec, samples: pd.DataFrame) -> Iterator[dict[str, Any]]:
    count = measured_sizes(spec)[-1]
    forecast = forecast_of(spec, samples)
    for ensemble, own in samples.groupby("ensemble"):
        for size, rows in own.groupby("P"):
            row = {"ensemble": ensemble, "P": size} | errors_on(rows)
            gain = rise_of(rows) if (row["status"], size) == ("rising", count) else 1.0
            if forecast and forecast.rmse:  # a fold lacks a tenth of the rows
                gain = forecast.likely(size) / forecast.likely(row["trained_on"])
            row |= {"held_out_rmse": gain * row["rmse"], "held_out_rmse_se": gain * row["rmse_se"]}
            if forecast and size == count:
                row |= zip(RETUNED, forecast.with_range(size), strict=True)
            yield row
        shared = {name: row[name] for name in ("ensemble", "status", "training_sets", "advice")}
        for size in sorted(size for size in spec.sweep.examples or () if size > count):
            if forecast:
                values = dict(zip(RETUNED, forecast.with_range(size), strict=True))
                yield shared | {"P": size} | values
            else:
                advice = f"there is no forecast, as {reason_for_none(spec)}"
                yield shared | {"P": size, "status": "no_forecast", "advice": advice}
