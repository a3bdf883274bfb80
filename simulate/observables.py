"""The quantities that are averaged over training sets. Each is declared here, and only here.

An entry of OBSERVABLES gets its mean and error bar in the summary and over a study's draws, a
pilot to judge its tail, a label in figures, and a place in the report.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulate.models.adaptive.criteria import MOST_PARETO_K
from simulate.models.problem import Problem
from simulate.spec.experiment import Spec
from simulate.tasks.ensembles import Ensemble
from theory.arrays import Array
from theory.curves.high_temperature import high_t_prior
from theory.curves.node_error import NodeErrors

_FEWEST_ROUND_TRIPS = 2  # on a set, on average, for the rungs to be in equilibrium with each other


@dataclass(frozen=True)
class Measured:
    """Rows of samples or of paths, from one ensemble of one experiment.

    `rows["eps_t"]` is a column, which is NaN throughout if they lack it. Rows of paths also have
    `settled`, which is the same set's ε_g in equilibrium.

    Attributes:
        places: The index of the rows in each of the `columns`.
    """

    problem: Problem
    ensemble: Ensemble
    columns: Mapping[str, Array]
    places: Any = ...

    def __getitem__(self, name: str) -> Array:
        if name in self.columns:
            return self.columns[name][self.places]
        return np.full(len(self["P"]), math.nan)

    @property
    def eps_offset(self) -> float:
        """The constant under every generalisation error, as far as it is known."""
        model = self.problem.model
        if self.ensemble.holds_out:
            return 0.0
        return model.eps_offset if math.isnan(model.eps_0) else model.eps_0


class Observable:
    """A number that each training set gives. By default it is the column of its name.

    Attributes:
        name: Of its column in the summary, whose error bar is `<name>_se`.
        label: Its words, on an axis or in a sentence.
        symbol: In TeX, if it has one.
        in_equilibrium: Whether summary.csv has it.
        in_time: Whether dynamics.csv has it.
        quantiles: Whether its median and quantiles over single sets are given too.
        is_error: Whether it has a floor that `above_floor` is measured from, and so a log axis.
        unbounded: Whether rare sets can make its mean infinite, as they can that of ε_g.
        sets_with_spare_units: The fewest that give it an error bar where spare units can fit the
            labels' noise, at T ≥ s² and under it. `make calibrate` checks them.
        rare_draws: Whether rare draws of an unrealizable target can dominate its pooled mean.
        only_if_trusted: Whether a flagged row withholds its mean, and not only its error bar.
        shares_nodes_with: The field of `NodeErrors` that it takes, if not that of its own name.
        needs: The columns of samples or paths without which it cannot apply.
        note: The summary's column for its `objection`, if it can have one.
        question: What it answers. With one, the report gives it a sentence, a column and a figure.
        caption: Of that figure.
    """

    name: str
    label: str
    symbol = note = question = caption = shares_nodes_with = ""
    in_equilibrium = True
    in_time = quantiles = is_error = unbounded = only_if_trusted = rare_draws = False
    sets_with_spare_units = (0, 0)
    needs: tuple[str, ...] = ()

    def applies(self, experiment: Spec, columns: Collection[str]) -> bool:
        """Whether it can have a value for this experiment, whose rows have these columns."""
        return all(name in columns for name in self.needs)

    def values(self, rows: Measured) -> Array:
        """One for each row, or NaN where it does not apply."""
        return rows[self.name]

    def above_floor(self, rows: Measured) -> Array:
        """The values less any constant that would take digits from their scatter."""
        return self.values(rows)

    def own_errors(self, rows: Measured) -> Array:
        """The standard error of each value, from a chain's or a path's own noise."""
        return rows[f"{self.name}_se"]

    def step_biases(self, rows: Measured) -> Array:
        """How far the length of Langevin's step has moved each value."""
        return rows[f"{self.name}_step_bias"]

    def node_error(self, errors: NodeErrors) -> float:
        """Its part of the errors that all rows of a point share, where ε is a sum over nodes."""
        return getattr(errors, self.shares_nodes_with or self.name, 0.0)

    def objection(self, rows: Measured) -> str:
        """Why these rows of one point give no value at all, if that is so."""
        return ""

    def can_object(self, experiment: Spec) -> bool:
        """Whether it may have an `objection` for this experiment, and so a `note`."""
        return False


class Generalisation(Observable):
    """The row's `status` is the verdict on this one."""

    name = "eps_g"
    label = "generalisation error"
    symbol = r"\epsilon_g"
    in_time = quantiles = is_error = unbounded = True
    sets_with_spare_units = (20, 50)

    def above_floor(self, rows: Measured) -> Array:
        excess = EXCESS.values(rows)
        return np.where(np.isnan(excess), rows["eps_g"] - rows.eps_offset, excess)

    def own_errors(self, rows: Measured) -> Array:
        return rows["eps_g_se"]

    def step_biases(self, rows: Measured) -> Array:
        return rows["step_bias"]


class Excess(Generalisation):
    name = "excess"
    needs = ("excess",)
    label = "excess error"
    symbol = r"\epsilon_g - \epsilon_0"

    def values(self, rows: Measured) -> Array:
        """A search for ε₀ may have ended elsewhere when the rows were made."""
        if rows.problem.model.eps_0_is_bound and not rows.ensemble.holds_out:
            return rows["eps_g"] - rows.eps_offset
        return rows["excess"]


class Training(Observable):
    name = "eps_t"
    label = "training error"
    symbol = r"\epsilon_t"
    in_time = is_error = True


class MeanPredictor(Observable):
    name = "eps_bayes"
    needs = ("eps_bayes",)
    label = "error of the mean predictor"
    quantiles = is_error = unbounded = True
    sets_with_spare_units = (20, 50)

    def above_floor(self, rows: Measured) -> Array:
        return rows["eps_bayes"] - rows.eps_offset


class FreeEnergy(Observable):
    """-T ln Z, which at T = 0 is the least energy."""

    name = "free_energy"
    needs = ("log_z",)
    label = "free energy"
    symbol = "F"
    note = "free_energy_note"

    def values(self, rows: Measured) -> Array:
        frozen = np.where(np.isnan(rows["log_z"]), math.nan, rows["P"] * rows["eps_t"])
        return np.where(rows["T"] > 0, -rows["T"] * rows["log_z"], frozen)

    def own_errors(self, rows: Measured) -> Array:
        return rows["T"] * rows["log_z_se"]

    def can_object(self, experiment: Spec) -> bool:
        return experiment.student.adaptive

    def objection(self, rows: Measured) -> str:
        """Where units move, ln Z comes from a ladder of temperatures that ends at the prior."""
        experiment = rows.problem.experiment
        if not experiment.student.adaptive:
            return ""
        if not experiment.sampler.tempering:
            return "no ladder reaches the prior: set sampler.tempering = true"
        if rows["round_trips"].mean() < _FEWEST_ROUND_TRIPS:
            return "replicas seldom reach the prior: raise sampler.steps"
        return ""


class LogEvidence(FreeEnergy):
    """ln p(labels | inputs) = ln Z - (P/2) ln 2πT, for noise of variance T and a proper prior."""

    name = "log_evidence"
    label = "log evidence"
    symbol = ""

    def applies(self, experiment: Spec, columns: Collection[str]) -> bool:
        has_likelihood = experiment.draws_sets and experiment.is_warm
        is_proper = experiment.prior.weights < math.inf
        return has_likelihood and is_proper and super().applies(experiment, columns)

    def values(self, rows: Measured) -> Array:
        applies = rows.ensemble.draws_sets and rows.problem.experiment.prior.weights < math.inf
        return np.where(applies, log_evidence(rows), math.nan)

    def own_errors(self, rows: Measured) -> Array:
        return rows["log_z_se"]


class GapFromFewExamples(Observable):
    """From `high_t_prior` to these sets, labelled by the best student."""

    name = "gap_kappa"
    needs = ("excess_clean",)
    label = "gap from few examples"
    shares_nodes_with = "excess"
    unbounded = only_if_trusted = True

    def values(self, rows: Measured) -> Array:
        if not (basis := rows.problem.model.basis):
            return rows["excess_clean"]
        points, which = np.unique(rows["P"] + 1j * rows["T"], return_inverse=True)
        return rows["excess_clean"] - high_t_prior(basis, points.real, points.imag).excess[which]


class GapFromMisfit(Observable):
    """From the best student's labels to the real ones."""

    name = "gap_t_eff"
    needs = ("excess_clean",)
    label = "gap from noise and misfit"
    shares_nodes_with = "excess"
    unbounded = only_if_trusted = True

    def values(self, rows: Measured) -> Array:
        return rows["excess"] - rows["excess_clean"]


class Overlap(Observable):
    name = label = "overlap"
    needs = ("overlap",)
    question = "Have the units found the target's?"
    caption = "The overlap is the mean cosine of matched units."
    in_time = True
    sets_with_spare_units = (50, 50)


class Specialisation(Observable):
    name = label = "specialisation"
    needs = ("specialisation",)
    question = "Have the units specialised?"
    caption = "It is the overlap less that of unmatched units, and 0 if the units are all alike."
    in_time = True
    sets_with_spare_units = (200, 200)


class SpecificHeat(Observable):
    """Var(E)/T², which tends to q/2 for a regular network."""

    name = "specific_heat"
    needs = ("specific_heat",)
    label = "specific heat"
    symbol = "C"
    sets_with_spare_units = (200, 200)
    rare_draws = True  # those whose best weights lie far outside the prior


class Rlct(Observable):
    """The learning coefficient L, by Watanabe's equations of state for a realizable target:

        P ε_g = L T + ν s²,    P ε_t - E₀ = L T - ν s²,

    where E₀ is the target's own energy. On one set their sum scatters far less than either.
    """

    name = "rlct"
    needs = ("eps_t_target",)
    label = "learning coefficient"
    symbol = r"\lambda"
    note = "rlct_note"
    unbounded = only_if_trusted = True
    sets_with_spare_units = (0, 200)

    def applies(self, experiment: Spec, columns: Collection[str]) -> bool:
        return experiment.is_warm and super().applies(experiment, columns)

    def values(self, rows: Measured) -> Array:
        target = rows.problem.experiment.target
        of_target = (
            rows["eps_t_target"] if target and target.noise and rows.ensemble.draws_sets else 0
        )
        return self.load(rows) * (rows["excess"] + rows["eps_t"] - of_target) / 2

    def own_errors(self, rows: Measured) -> Array:
        """Where it is ε itself that is trained on, the two errors are one."""
        errors = rows["eps_g_se"], rows["eps_t_se"]
        return self.load(rows) * (np.hypot(*errors) / 2 if rows.ensemble.draws_sets else errors[0])

    def step_biases(self, rows: Measured) -> Array:
        return self.load(rows) * rows["step_bias"]

    def can_object(self, experiment: Spec) -> bool:
        return not experiment.realizable

    def objection(self, rows: Measured) -> str:
        if rows.problem.model.realizable:
            return ""
        return "no student is known to copy the target, so there is no such coefficient"

    def load(self, rows: Measured) -> Array:
        """P/T, where the equations apply."""
        applies = rows.problem.model.realizable & (rows["T"] > 0)
        return rows["P"] / np.where(applies, rows["T"], math.nan)


class SingularFluctuation(Rlct):
    """Watanabe's ν, by P (ε_g - ε_bayes) = ν T, which needs no noise in the labels."""

    name = "singular_fluctuation"
    label = "singular fluctuation"
    symbol = r"\nu"

    def values(self, rows: Measured) -> Array:
        return self.load(rows) * (rows["eps_g"] - rows["eps_bayes"])

    def own_errors(self, rows: Measured) -> Array:
        return np.full(len(rows["P"]), math.nan)


class Waic(Observable):
    """ε_t + mean Var(e_i)/T. Like leave-one-out, it estimates ε_g + s²/2 from one set alone."""

    name = "eps_waic"
    needs = ("eps_waic",)
    label = "WAIC"
    is_error = True

    def own_errors(self, rows: Measured) -> Array:
        return np.where(np.isnan(rows[self.name]), math.nan, rows["eps_t_se"])


class LeaveOneOut(Waic):
    name = "eps_loo"
    label = "leave-one-out error"
    note = "eps_loo_note"
    unbounded = True

    def can_object(self, experiment: Spec) -> bool:
        return experiment.sweep.criteria

    def objection(self, rows: Measured) -> str:
        experiment = rows.problem.experiment
        lacking = (np.isnan(rows["eps_loo"]) & np.isfinite(rows["eps_g"])).sum()
        if not (lacking and experiment.sweep.criteria and rows.ensemble.draws_sets):
            return ""
        cause = "some weights are free, or are fixed by one example that cannot be left out"
        if experiment.student.adaptive:
            cause = (
                f"one example moves the units too far to be left out (Pareto's k̂ > {MOST_PARETO_K})"
            )
        return (
            f"on {lacking:,} of {len(rows['P']):,} sets {cause}: raise P, or T with a finite prior"
        )


class Gain(Observable):
    """How far the error at a time lies under that of the same set in equilibrium."""

    name = "gain"
    label = "gain from stopping"
    shares_nodes_with = "excess"
    in_equilibrium = False
    in_time = unbounded = only_if_trusted = True

    def applies(self, experiment: Spec, columns: Collection[str]) -> bool:
        return not experiment.student.adaptive or experiment.is_warm

    def values(self, rows: Measured) -> Array:
        return rows["settled"] - rows["eps_g"]

    def step_biases(self, rows: Measured) -> Array:
        return -rows["step_bias"]


def log_evidence(rows: Any) -> Array:
    """`LogEvidence.values`, of any table of samples to which it applies."""
    temperature = np.where(rows["T"] > 0, rows["T"], math.nan)
    return rows["log_z"] - rows["P"] / 2 * np.log(2 * math.pi * temperature)


def observables_of(*, in_time: bool) -> list[Observable]:
    """Those of dynamics.csv, or else of summary.csv. The first is ε_g."""
    every = OBSERVABLES.values()
    return [each for each in every if (each.in_time if in_time else each.in_equilibrium)]


EPS_G = Generalisation()
EXCESS = Excess()
RLCT = Rlct()
OBSERVABLES: dict[str, Observable] = {
    observable.name: observable
    for observable in (
        EPS_G,
        EXCESS,
        Training(),
        MeanPredictor(),
        GapFromFewExamples(),
        GapFromMisfit(),
        FreeEnergy(),
        LogEvidence(),
        Overlap(),
        Specialisation(),
        Gain(),
        LeaveOneOut(),
        Waic(),
        SpecificHeat(),
        RLCT,
        SingularFluctuation(),
    )
}
