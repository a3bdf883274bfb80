"""What a run found, in sentences built from its numbers."""

import math
from collections.abc import Iterator

import pandas as pd
from scipy.special import stdtrit

from analysis.estimates.closeness import (
    high_t_onset,
    learning_coefficient,
    rank_theories,
    series_column,
)
from analysis.estimates.summary import leading
from simulate.ensembles import ENSEMBLES
from simulate.models.problem import Problem
from theory.curves.asymptotic import scales
from theory.curves.prediction import NoAnswer

CAUSES = {
    "gap_prior": "the dropped prior",
    "gap_t_eff": "T against T_eff",
    "gap_kappa": "P against κ",
}
_AGREES = 4.0  # standard errors, for the largest of many z
_FEW_SETS = 20


def verdict(
    problem: Problem, samples: pd.DataFrame, summary: pd.DataFrame, tolerance: float
) -> list[str]:
    """Paragraphs, the most important first."""
    parts = [
        _closeness(summary, tolerance),
        _onsets(problem, summary, tolerance),
        _causes(problem, summary),
        _ranking(problem, samples, summary),
        _coefficient(problem, summary),
        _agreement(summary),
        _caveats(problem, summary),
    ]
    return [paragraph for part in parts if (paragraph := " ".join(part))]


def describe(problem: Problem) -> str:
    """The experiment, in a few sentences."""
    experiment, model = problem
    student, target = experiment.student, experiment.target
    size = f"{_count(student.units, 'unit')} in {_count(student.inputs, 'dimension')}"
    rule = _count(target.units, "unit") if target.units else "a linear rule"
    noise = f", with label noise {target.noise:g}" if target.noise else ""
    best = f"ε₀ = {model.eps_0:.6g}" if model.eps_0 else "It is realizable, so ε₀ = 0"
    if math.isnan(model.eps_0):
        best = "ε₀ is unknown"
    elif model.eps_0_is_bound:
        best += " is the best found"
    start = " The chains started at the target." if experiment.sampler.start == "target" else ""
    return (
        f"The student has {size}, and adapts its {', '.join(student.adapt)} "
        f"(q = {student.parameters}). The target is {rule}{noise}. {best}.{start}"
    )


def with_error(value: float, error: float) -> str:
    """value ± error, rounded to two digits of the error."""
    if not math.inf > error > 1e-9 * abs(value):
        return f"{value:.4g}"
    exponent = math.floor(math.log10(error)) - 1
    if -9 <= exponent <= 2:
        decimals = max(-exponent, 0)
        return f"{value:.{decimals}f} ± {error:.{decimals}f}"
    digits = max(math.floor(math.log10(abs(value) or error)) - exponent, 0)
    return f"{value:.{digits}e} ± {error:.1e}"


def _closeness(summary: pd.DataFrame, tolerance: float) -> Iterator[str]:
    points = leading(summary)
    rows = points.dropna(subset="ratio")
    if rows.empty:
        yield "No point can be compared with eq. 18, which needs T > 0, ε₀ and the status ok."
        return
    quenched = rows["ensemble"].iloc[0] == "quenched"
    if not quenched:
        yield "No training set was drawn, so this compares eq. 18 only with the high-T ensemble."
    close, worst = ((rows["ratio"] - 1).abs() <= tolerance).sum(), _furthest(rows)
    others = f" ({len(points) - len(rows)} more cannot be judged)" * (len(rows) < len(points))
    yield (
        f"Eq. 18 is within {100 * tolerance:.3g}% of the excess error "
        f"at {close} of {_count(len(rows), 'point')}{others}."
    )
    yield (
        f"It is furthest off at {_place(worst)}, where the measured excess is "
        f"{with_error(worst['ratio'], worst['ratio_se'])} times what it predicts."
    )
    if quenched and 1 < (sets := rows["training_sets"].min()) < _FEW_SETS:
        yield (
            f"With only {sets} sets the error bars are rough: "
            f"a 95% interval is at least ±{stdtrit(sets - 1, 0.975):.1f} of them."
        )


def _onsets(problem: Problem, summary: pd.DataFrame, tolerance: float) -> Iterator[str]:
    column = series_column(problem.experiment)
    judged = leading(summary).dropna(subset="ratio")[column]
    for _, row in high_t_onset(problem, summary, tolerance).iterrows():
        if not (judged == row[column]).any():
            continue
        low, size, high = row["measured_low"], row["measured"], row["measured_high"]
        found = (
            f"it holds from P = {size:,.0f}"
            if size < math.inf
            else "the sweep never gets that close"
        )
        if low < size:
            found += f" (perhaps from {low:,.0f}, within the errors)"
        elif high > size:
            found += " (but only within the errors)"
        if row["predicted"] == math.inf:
            found += f"; the {row['theory']} theory finds no P up to 10¹² that does"
        elif row["predicted"] > 0:
            found += (
                f"; the {row['theory']} theory predicts P = {float(f'{row.predicted:.3g}'):,.0f}"
            )
        elif row["theory"]:
            found += f"; the {row['theory']} theory gives no onset ({row['note']})"
        yield f"At {'T' if column == 'T' else 'αβ'} = {row[column]:g} {found}."


def _causes(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    basis, rows = problem.model.basis, leading(summary, "quenched").dropna(subset="ratio")
    if not basis or rows.empty:
        return
    worst = _furthest(rows)
    if math.isnan(worst["gap_kappa"]):
        yield "Splitting the gap needs the method exact, and optimal weights that float64 can hold."
    else:
        limit = worst["excess"] / worst["ratio"]
        shares = [
            f"{_rough(worst[name] / limit, worst.get(f'{name}_se', 0) / limit)} from {CAUSES[name]}"
            for name in sorted(CAUSES, key=lambda name: -abs(worst[name]))
        ]
        yield f"The gap at {_place(worst)}, in units of eq. 18's excess, is {'; '.join(shares)}."
    try:
        kappa, t_eff = scales(basis)
    except NoAnswer:
        return
    temperature = f" and T ≫ T_eff = {t_eff:.2g}" if t_eff else ""
    yield f"For this network eq. 18 needs P ≫ κ = {kappa:.3g}{temperature}."


def _ranking(problem: Problem, samples: pd.DataFrame, summary: pd.DataFrame) -> Iterator[str]:
    ranks = rank_theories(problem, samples, summary)
    if len(ranks) < 2 or summary["training_sets"].min() < _FEW_SETS:
        return
    best = ranks.iloc[0]
    tied = ranks["theory"][ranks["error"] <= best["error"] + max(best["noise"], 1e-4)].tolist()
    if len(tied) == 1:
        yield f"The closest theory here is {tied[0]}."
    else:
        yield f"The closest theories here, too near to tell apart, are {', '.join(tied)}."
    errors = [f"{r.theory} {_rough(100 * r.error, 100 * r.error_se)}" for r in ranks.itertuples()]
    yield f"Mean errors in the excess, in per cent: {', '.join(errors)}."
    yield f"Sampling noise alone would give {100 * best['noise']:.2g}."


def _coefficient(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    if not problem.experiment.student.adaptive:
        return
    if problem.model.eps_0_is_bound:
        yield "ε₀ is only the best found, so the excess and all that comes of it are lower bounds."
    for _, row in learning_coefficient(problem, summary).iterrows():
        z = (row["value"] - row["regular"]) / row["se"] if row["se"] > 0 else math.nan
        relation = f"{abs(z):.1f} standard errors {'below' if z < 0 else 'above'}"
        ensemble = ENSEMBLES[row["ensemble"]].label
        yield (
            f"In the {ensemble} ensemble at {_place(row)}, (P/T)(ε_g - ε₀) is "
            f"{with_error(row['value'], row['se'])}, "
            f"{'against' if math.isnan(z) else relation} q/2 = {row['regular']:g}."
        )
        if abs(row["drift"]) < 0.05 * row["value"]:
            moved = f"{row['drift']:+.2g} from the point before"
            yield f"It has nearly settled ({moved}), so it estimates the learning coefficient."
        else:
            yield "It is the learning coefficient only once it stops moving as P/T grows."


def _agreement(summary: pd.DataFrame) -> Iterator[str]:
    for method, rows in summary.dropna(subset="z_exact").groupby("method", sort=False):
        largest, unmixed = rows["z_exact"].abs().max(), (rows["status"] == "unmixed").sum()
        points = _count(len(rows), "point")
        if unmixed:
            yield f"The sampler {method} is unmixed at {unmixed} of {points}."
        else:
            relation = "agrees with" if largest < _AGREES else "departs from"
            yield f"The sampler {method} {relation} exact (largest |z| {largest:.1f} in {points})."
    biased = summary.dropna(subset="step_bias")
    if len(biased):
        bound = ((biased["step_bias"].abs() + 2 * biased["step_bias_se"]) / biased["excess"]).max()
        yield f"Langevin's step bias is at most {100 * bound:.2g}% of the excess error."
    tempered = summary.dropna(subset="swap_rate")
    if len(tempered):
        yield (
            f"Replica exchange used {_span(tempered['rungs'].round())} rungs, "
            f"with swap rates of {_span(tempered['swap_rate'].round(2))} "
            f"and {_span(tempered['round_trips'].round())} round trips a set."
        )
        if tempered["round_trips"].min() < 1:
            yield "Where replicas make no round trip, a mode that no chain began in can be missed."


def _caveats(problem: Problem, summary: pd.DataFrame) -> Iterator[str]:
    sweep, done = problem.experiment.sweep, summary["training_sets"].min()
    if done < sweep.training_sets:
        yield f"This run is partial: {done:,} of {sweep.training_sets:,} sets are stored."
    if done == 1 and "quenched" in sweep.ensembles:
        yield "One training set gives no quenched error bar: raise sweep.training_sets."
    if problem.model.warning:
        yield f"Note that {problem.model.warning}."
    flagged = summary[summary["status"] != "ok"]
    for (status, advice), rows in flagged.groupby(["status", "advice"]):
        verb = "is" if len(rows) == 1 else "are"
        yield f"{len(rows)} of {_count(len(summary), 'row')} {verb} {status}: {advice}."


def _rough(value: float, error: float) -> str:
    """For a sentence: no more than three decimals or four digits."""
    if error >= max(5e-4, 1e-4 * abs(value)):
        return with_error(value, error)
    return f"{round(value, 3) + 0:.4g}"


def _furthest(rows: pd.DataFrame) -> pd.Series:
    return rows.loc[rows["ratio"].combine(1 / rows["ratio"], max).idxmax()]


def _place(row: pd.Series) -> str:
    return f"P = {row['P']:,}, T = {row['T']:.4g}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _span(values: pd.Series) -> str:
    return " to ".join(f"{value:g}" for value in sorted({values.min(), values.max()}))
