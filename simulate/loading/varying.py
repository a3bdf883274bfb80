"""Expanding [cases], [vary] and `sweep.draws` into the experiments of a study."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from simulate.common.errors import SpecError
from simulate.common.limits import MAX_EXPERIMENTS
from simulate.loading.documents import CASES, VARY, of_a_study
from simulate.loading.resolving import portable, resolve
from simulate.loading.targets import before_followed_changes, changed, followed, unasked_move
from simulate.spec.experiment import Spec
from simulate.spec.resolution import Resolution, Unresolved
from simulate.spec.study import CASE, Member, Study, Value
from simulate.spec.table import nest
from simulate.spec.values import show

MAX_COORDINATES = 5 * 10**7  # experiments × units × inputs
_FAILURES_TOLD = 12  # settings, after which the rest are not tried


class _Setting(NamedTuple):
    """One case with one combination of the varied values, and its first draw.

    A value may be a list or a DataFrame, which cannot be hashed, so values are told apart by `id`.
    """

    case: str  # empty if the study has no cases
    values: dict[str, Any]  # of the case's keys and the varied ones
    spec: Resolution
    experiment: Spec

    @property
    def draws(self) -> int:
        return self.spec.written("sweep.draws")


def is_study(given: Mapping[str, Any]) -> bool:
    """Whether these keys ask for more than one experiment."""
    return given.get("sweep.draws", 1) != 1 or any(map(of_a_study, given))


def expand(written: Resolution) -> Study:
    """Resolve every experiment of a study, or raise a SpecError with what is wrong with any."""
    given = written.given
    varied = {key.removeprefix(VARY): given[key] for key in given if key.startswith(VARY)}
    cases = given.get(CASES, {"": {}})
    base = written.with_keys({key: given[key] for key in given if not of_a_study(key)})
    for name, keys in cases.items():
        if both := keys.keys() & varied.keys():
            raise SpecError(f"cases.{name}: {min(both)} is under [vary] too; keep one of them")
    _require_few(len(cases) * math.prod(map(len, varied.values())), "combinations of values")
    settings = list(_first_draws(base, cases, varied))
    count = sum(setting.draws for setting in settings)
    _require_few(count, "experiments, draws included")
    for setting in settings:
        _require_small(setting.experiment, count)
    _require_one_target(base, settings)
    if len({setting.experiment.student.tune for setting in settings}) > 1:
        raise SpecError(
            "student.tune: some experiments are tuned and some are not, and their results have "
            "different columns. Run them apart, or set student.tune for all"
        )

    columns = {key: _column(key, settings) for key in varied}
    if CASES in given:
        columns = {CASE: [setting.case for setting in settings], **columns}
    for key, values in varied.items():
        if len(set(columns[key])) < len(values):
            raise SpecError(f"{VARY}{key}: a value is repeated, or two of them mean the same")
    members = []
    any_is_drawn = False
    for index, setting in enumerate(settings):
        labels = {key: column[index] for key, column in columns.items()}
        members.append(Member(setting.experiment, labels, draw=0))
        for draw in range(1, setting.draws):
            experiment = resolve(changed(_in_draw(base, draw), setting.values))
            _require_one_grid(setting.experiment, experiment)
            members.append(Member(experiment, labels, draw))
            any_is_drawn |= experiment != setting.experiment
    if len(members) > len(settings) and not any_is_drawn:
        raise SpecError(
            "sweep.draws: nothing is drawn, since every centre and weight is given. For more "
            "training sets, raise sweep.training_sets"
        )
    return Study(tuple(members), _document(base, settings, varied), base.folder.resolve())


def _in_draw(base: Resolution, number: int) -> Resolution:
    return base.with_keys({**base.given, "origin.draw": base.written("origin.draw") + number})


def _first_draws(
    base: Resolution, cases: dict[str, dict[str, Any]], varied: dict[str, list[Any]]
) -> Iterator[_Setting]:
    combinations = list(itertools.product(cases, *varied.values()))
    where: dict[str, list[dict[str, Any]]] = {}  # the settings that have each problem
    tried = failed = 0
    for case, *combination in combinations:
        values = dict(zip(varied, combination, strict=True))
        spec = changed(base, cases[case] | values)
        tried += 1
        try:
            experiment = resolve(spec)
        except SpecError as error:
            for problem in error.problems:
                where.setdefault(problem, []).append({CASE: case, **values} if case else values)
            failed += 1
            if failed == _FAILURES_TOLD:
                break
        else:
            _require_small(experiment, len(combinations))
            yield _Setting(case, cases[case] | values, spec, experiment)
    if where:
        raise SpecError(*(_placed(problem, places, tried) for problem, places in where.items()))


def _placed(problem: str, settings: list[dict[str, Any]], tried: int) -> str:
    """Name the first setting that has a problem, unless all have it or it names its own value."""
    if len(settings) == tried or problem.partition(" = ")[0] in settings[0]:
        return problem
    shown = ", ".join(f"{key} = {show(value)}" for key, value in settings[0].items())
    return f"{problem} (where {shown})"


def _require_few(count: int, what: str) -> None:
    if count > MAX_EXPERIMENTS:
        raise SpecError(f"vary: {count:,} {what}; a study may have {MAX_EXPERIMENTS:,} experiments")


def _require_small(experiment: Spec, count: int) -> None:
    student = experiment.student
    if count * len(student.centres or ()) * student.inputs > MAX_COORDINATES:
        raise SpecError(
            f"vary: {count:,} experiments of up to {student.units:,} units of {student.inputs:,} "
            f"inputs; experiments × units × inputs may be at most {MAX_COORDINATES:,}"
        )


def _require_one_grid(first: Spec, other: Spec) -> None:
    if other.student.units != first.student.units and other.grid != first.grid:
        raise SpecError(
            f"sweep.draws: pivoting stops at {first.student.units} units in one draw and at "
            f"{other.student.units} in another, so α would be another P in each. Give "
            "sweep.examples and sweep.temperature, or fewer student.units"
        )


def _require_one_target(base: Resolution, settings: list[_Setting]) -> None:
    """Settings that give the target the same keys must share it, and with the spec as written."""
    if not any(followed(setting.values) for setting in settings):
        return
    first: dict[str, list[Resolution]] = {}
    for setting in settings:
        keys = sorted(key for key in setting.values if key.startswith(("seed", "target.")))
        task = repr([(key, setting.values[key]) for key in keys])
        if task not in first:
            first[task] = [before_followed_changes(base, setting.values), setting.spec]
        for before in first[task]:
            if move := unasked_move(before, setting.spec):
                varied = VARY + ", ".join(followed(setting.values))
                raise SpecError(f"{f'cases.{setting.case}' if setting.case else varied}: {move}")


def _column(key: str, settings: list[_Setting]) -> list[Value]:
    """Each setting's value of a key: numbers if all are single numbers, and otherwise text."""
    values = [_label(key, setting) for setting in settings]
    if key == "student.units" and math.inf in values:
        values = [float(value) for value in values]
    if len({type(value) for value in values}) > 1 or isinstance(values[0], tuple):
        values = [_as_text(value) for value in values]
    return values


def _label(key: str, setting: _Setting) -> Any:
    value = setting.spec.written(key)
    if isinstance(value, str | Path):  # which may stand for another number in every draw
        return str(value)
    if key == "student.units":  # which pivoting may not reach
        return value
    value = setting.experiment.in_columns().get(key, value)
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):
        items = [
            f"[{_as_text(item)}]" if isinstance(item, tuple) else _as_text(item) for item in value
        ]
        return ", ".join(items) or "none"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _document(
    base: Resolution, settings: list[_Setting], varied: dict[str, list[Any]]
) -> dict[str, Any]:
    """The study's tables as they were written, less what ties them to pandas or to other files."""
    keys = {}
    for key in base.given:
        users = (each.spec for each in settings if key in each.spec.given.keys() - each.values)
        with contextlib.suppress(Unresolved):  # a key that every setting replaces may be wrong
            keys[key] = _portable(next(users, base), key, by_path=False)
    cases = {}
    for setting in (setting for setting in settings if setting.case):
        own = [key for key in setting.values if key not in varied]
        cases[setting.case] = {key: _portable(setting.spec, key, by_path=False) for key in own}
    vary = {}
    for key, values in varied.items():
        specs = {id(setting.values[key]): setting.spec for setting in settings}
        vary[key] = [_portable(specs[id(value)], key, by_path=True) for value in values]
    return nest(keys) | {name: table for name, table in [(CASES, cases), ("vary", vary)] if table}


def _portable(spec: Resolution, key: str, *, by_path: bool) -> Any:
    """A key's value, with a table of centres written out unless it may be named `by_path`."""
    value = spec.written(key)
    if key == "data.table":
        return spec[key]
    if key == "data.file":
        return str(value)
    if isinstance(value, Path) and by_path:
        return str((spec.folder / value.expanduser()).resolve())
    return portable(spec, key)
