"""What a run found, in sentences built from its numbers."""

import math
from collections.abc import Iterator

import pandas as pd
from scipy.special import stdtrit

from analysis.closeness import high_t_onset, learning_coefficient, rank_theories, series_column
from analysis.summary import leading
from simulate.experiment import Spec
from simulate.problem import AdaptiveProblem, FixedProblem, problem_of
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
    spec: Spec, samples: pd.DataFrame, summary: pd.DataFrame, tolerance: float
) -> list[str]:
    """Paragraphs, the most important first."""
    parts = [
        _closeness(summary, tolerance),
        _onsets(spec, summary, tolerance),
        _causes(spec, summary),
        _ranking(spec, samples, summary),
        _coefficient(spec, summary),
        _agreement(summary),
        _caveats(spec, summary),
    ]
    return [paragraph for part in parts if (paragraph := " ".join(part))]


def describe(spec: Spec) -> str:
    """The experiment, in a few sentences."""
    student, target, problem = spec.student, spec.target, problem_of(spec)
    size = f"{_count(student.units, 'unit')} in {_count(student.inputs, 'dimension')}"
    rule = "a linear rule" if target.kind == "linear" else _count(target.units, "unit")
    noise = f", with label noise {target.noise:g}" if target.noise else ""
    best = f"ε₀ = {problem.eps_0:.6g}" if problem.eps_0 else "It is realizable, so ε₀ = 0"
    if math.isnan(problem.eps_0):
        best = "ε₀ is unknown"
    elif isinstance(problem, AdaptiveProblem) and not problem.fit.realizable:
        best += " is the best found"
    start = " The chains started at the target." if spec.sampler.start == "target" else ""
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


def _onsets(spec: Spec, summary: pd.DataFrame, tolerance: float) -> Iterator[str]:
    column = series_column(spec)
    judged = leading(summary).dropna(subset="ratio")[column]
    for _, row in high_t_onset(spec, summary, tolerance).iterrows():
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


def _causes(spec: Spec, summary: pd.DataFrame) -> Iterator[str]:
    problem, rows = problem_of(spec), leading(summary, "quenched").dropna(subset="ratio")
    if not isinstance(problem, FixedProblem) or rows.empty:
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
        kappa, t_eff = scales(problem.basis)
    except NoAnswer:
        return
    heat = f" and T ≫ T_eff = {t_eff:.2g}" if t_eff else ""
    yield f"For this network eq. 18 needs P ≫ κ = {kappa:.3g}{heat}."


def _ranking(spec: Spec, samples: pd.DataFrame, summary: pd.DataFrame) -> Iterator[str]:
    ranks = rank_theories(spec, samples, summary)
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


def _coefficient(spec: Spec, summary: pd.DataFrame) -> Iterator[str]:
    problem = problem_of(spec)
    if not isinstance(problem, AdaptiveProblem):
        return
    if not problem.fit.realizable:
        yield "ε₀ is only the best found, so the excess and all that comes of it are lower bounds."
    for _, row in learning_coefficient(spec, summary).iterrows():
        z = (row["value"] - row["regular"]) / row["se"] if row["se"] > 0 else math.nan
        relation = f"{abs(z):.1f} standard errors {'below' if z < 0 else 'above'}"
        ensemble = row["ensemble"].replace("high_t", "high-T")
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


def _caveats(spec: Spec, summary: pd.DataFrame) -> Iterator[str]:
    problem, done = problem_of(spec), summary["training_sets"].min()
    if done < spec.sweep.training_sets:
        yield f"This run is partial: {done:,} of {spec.sweep.training_sets:,} sets are stored."
    if done == 1 and "quenched" in spec.sweep.ensembles:
        yield "One training set gives no quenched error bar: raise sweep.training_sets."
    if isinstance(problem, FixedProblem) and problem.basis.warning:
        yield f"Note that {problem.basis.warning}."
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
