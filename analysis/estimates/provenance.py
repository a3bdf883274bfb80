"""Whether samples can be summarised under an experiment, and whose they are in a study."""

import numpy as np
import pandas as pd

from simulate.models.problem import Problem
from simulate.study import Member, Study, in_words

KEYS = ["ensemble", "method", "P", "T"]


def require_own_samples(problem: Problem, samples: pd.DataFrame) -> None:
    """Raise ValueError if rows are repeated, or were made for another scenario or grid."""
    repeated = samples[samples.duplicated([*KEYS, "set", *samples.columns.intersection(["time"])])]
    if "draw" in samples and len(repeated):
        raise ValueError("these are the samples of a study, and the spec is a single experiment")
    if len(repeated):
        first = repeated.iloc[0]
        raise ValueError(
            f"the samples hold set {first['set']} more than once at P = {first['P']}, "
            f"T = {first['T']:g}, which would shrink the error bars. "
            "To pool runs of different seeds, give their sets different numbers"
        )
    points = set(samples[["P", "T"]].drop_duplicates().itertuples(index=False, name=None))
    if strangers := points - set(problem.experiment.grid):
        raise ValueError(f"the samples have (P, T) = {min(strangers)}, which the spec does not")
    if not _same_scenario(problem, samples):
        raise ValueError(
            "the samples were made with another student, target or prior than this spec's. "
            "`simulate.load_run` gives a folder's samples with their own spec"
        )


def split_samples(study: Study, samples: pd.DataFrame) -> list[tuple[Member, pd.DataFrame]]:
    """The experiments that have samples, each with its own. ValueError if some are nobody's."""
    labels = [*study.keys, "draw"]
    if missing := [name for name in labels if name not in samples]:
        raise ValueError(f"the samples have no column {missing[0]}, so they are not this study's")
    groups = dict(iter(samples.groupby(labels, sort=False, dropna=False)))
    parts = [
        (member, groups.pop(values).drop(columns=labels))
        for member in study.experiments
        if (values := tuple(member.labels.values())) in groups
    ]
    for values in groups:
        stranger = in_words(dict(zip(labels, values, strict=True)))
        raise ValueError(f"the samples have {stranger}, which the study does not")
    return parts


def _same_scenario(problem: Problem, samples: pd.DataFrame) -> bool:
    if "scenario" in samples:
        return bool((samples["scenario"].dropna() == problem.experiment.scenario.fingerprint).all())
    # Parts of format 1, read without `load_run`, name no scenario. They still imply their ε₀.
    eps_g, excess = samples["eps_g"], samples["excess"]
    known = np.isfinite(eps_g) & np.isfinite(excess)
    agrees = np.isclose(eps_g[known], excess[known] + problem.model.eps_0, rtol=1e-6, atol=0)
    return problem.model.eps_0_is_bound or bool(agrees.all())
