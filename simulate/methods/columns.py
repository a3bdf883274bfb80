"""Which columns of the samples and paths can apply to an experiment. The others are left out."""

from simulate.spec.experiment import Spec
from simulate.tasks.ensembles import ENSEMBLES

ORDER_PARAMETERS = ("overlap", "specialisation")


def inapplicable_columns(experiment: Spec) -> set[str]:
    """Those that no method could fill for this experiment, whatever its training sets."""
    student, target, sweep = experiment.student, experiment.target, experiment.sweep
    has_floor = not all(ENSEMBLES[name].holds_out for name in sweep.ensembles)
    has_target_units = bool(target and target.units)
    has_ladder = experiment.sampler.tempering
    is_matched = student.adaptive and has_target_units
    applies = {
        ("excess", "excess_clean", "excess_single"): has_floor,
        ("excess_clean", "specific_heat"): not student.endless,
        ("eps_bayes_se",): student.endless,
        ("eps_t_target",): experiment.realizable,
        ("eps_loo", "eps_waic"): sweep.criteria,
        ("pareto_k",): sweep.criteria and student.adaptive,
        ("overlap", "overlap_step_bias"): is_matched,
        ("specialisation", "specialisation_step_bias"): is_matched and student.units > 1,
        ("log_z",): has_ladder or not student.adaptive,
        ("log_z_se", "rungs", "swap_rate", "swap_rate_min", "round_trips"): has_ladder,
        ("rate_limit",): not student.adaptive,
    }
    return {name for names in applies if not applies[names] for name in names}
