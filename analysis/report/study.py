"""What is particular to a study: what it varies, whether its tasks differ, and its draws."""

from collections.abc import Iterator

from scipy.special import stdtrit

from analysis.questions.ranking import conditions, contenders
from analysis.report.results import Results
from analysis.report.wording import counted
from simulate.spec.study import CASE, Study, in_words

_FEW_DRAWS = 10
_ONE_NETWORK = (
    "The error bars are for this network only. Where centres or weights are drawn at random, "
    "other draws can differ by far more, and sweep.draws averages over them."
)


def introduction(results: Results) -> str:
    """What is varied, if anything is, and which experiment is the focus."""
    if not results.focus.labels:
        return ""
    study = results.study
    over = []
    for key in study.keys:
        count = len(study.values(key))
        over.append(
            counted(count, "case") if key == CASE else f"{counted(count, 'value')} of {key}"
        )
    if study.draws > 1:
        over.append(counted(study.draws, "draw"))
    labels = results.focus.labels if study.draws > 1 else results.focus.setting
    return (
        f"The study has {counted(len(study.experiments), 'experiment')}: {' × '.join(over)}. "
        f"This is the one with {in_words(labels)}. "
    )


def different_tasks(study: Study) -> Iterator[str]:
    """A warning, if settings that are ranked together do not learn the same labels."""
    tasks: dict[tuple[object, ...], set[object]] = {}
    for member in (member for member in study.experiments if not member.draw):
        rivals = tuple(member.setting[key] for key in conditions(study.keys))
        data = member.spec.data
        tasks.setdefault(rivals, set()).add(
            (data.table, data.label) if data else (member.spec.inputs, member.spec.target)
        )
    if any(len(own) > 1 for own in tasks.values()):
        cause = (
            "The cases change the task" if CASE in study.keys else "The target follows the student"
        )
        yield (
            f"{cause}, so each setting has a task of its own: the least error marks the easiest "
            "task as much as the best student."
        )


def on_draws(results: Results) -> Iterator[str]:
    """What the error bars cover, and what would shrink them."""
    rows = contenders(results.summary)
    if (draws := rows["draws"].max()) == 1:
        student, target = results.focus.spec.student, results.focus.spec.target
        if student.centres or (target and (target.units or target.gamma)):
            yield _ONE_NETWORK
        return
    yield f"Each point is a mean over {draws:,} draws, and its error bar includes their scatter."
    if len(shares := rows["draw_share"].dropna()):
        ends = f" ({shares.min():.0%} to {shares.max():.0%})" if len(shares) > 1 else ""
        remedy = "sweep.draws" if shares.median() > 0.5 else "sweep.training_sets"
        yield (
            f"The draws make {shares.median():.0%}{ends} of the variance of ε_g at a typical "
            f"point, and the sets the rest. So for smaller error bars, raise {remedy}."
        )
    if draws < _FEW_DRAWS:
        yield (
            "With so few draws the error bars are rough: "
            f"a 95% interval is up to ±{stdtrit(draws - 1, 0.975):.1f} of them."
        )
