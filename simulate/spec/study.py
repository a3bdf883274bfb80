"""A study: the experiments that a spec's [cases], [vary] and `sweep.draws` expand into."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from simulate.spec.experiment import Spec
from simulate.tables.dataset import READING_KEYS, Dataset, stored_names

CASE = "case"  # the column that names one of [cases]
Value = bool | int | float | str  # of a varied key, as a column shows it


@dataclass(frozen=True, repr=False)
class Member:
    """One experiment of a study.

    Attributes:
        spec: The experiment, which `simulate.run` can also run alone.
        setting: Its `case`, if there are any, and its value of each varied key.
        draw: Which draw of the centres and the target it has, from 0. None outside a study.
        findings: The `Model.findings` that a run folder holds for it, if it came from one.
    """

    spec: Spec
    setting: Mapping[str, Value] = field(default_factory=dict)
    draw: int | None = None
    findings: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def labels(self) -> dict[str, Value]:
        """The columns that tell its rows from those of the study's other experiments."""
        return {**self.setting} | ({} if self.draw is None else {"draw": self.draw})

    def __repr__(self) -> str:
        return f"<{in_words(self.labels)}: {self.spec!r}>"


@dataclass(frozen=True, repr=False)
class Study:
    """What `simulate.load_spec` returns for a spec with [cases], [vary] or `sweep.draws`.

    Attributes:
        experiments: One for each case, combination of the varied values, and draw. Each has its
            `setting`, its `draw` and its resolved `spec`.

    Example:
        >>> import simulate
        >>> study = simulate.load_spec("linear", {"vary": {"student.widths": [1, 2]}})
        >>> study
        <Study: 2 experiments, over student.widths (2 values)>
        >>> study.experiments[1].setting, study.experiments[1].spec.student.widths[0]
        ({'student.widths': 2.0}, 2.0)
    """

    experiments: tuple[Member, ...]
    _document: Mapping[str, Any] = field(compare=False)  # its tables as they were written
    _folder: Path = field(compare=False)  # where the paths in those start

    @property
    def keys(self) -> list[str]:
        """The varied keys, by their dotted names, after "case" if it has cases."""
        return list(self.experiments[0].setting)

    @property
    def draws(self) -> int:
        """How many draws each setting has, at most."""
        return 1 + max(member.draw or 0 for member in self.experiments)

    @property
    def is_tuned(self) -> bool:
        """Whether its experiments are tuned tables. Either all are, or none."""
        return self.experiments[0].spec.student.tune

    def values(self, key: str) -> list[Value]:
        """Those of one varied key, in the order in which they were written."""
        return list(dict.fromkeys(member.setting[key] for member in self.experiments))

    def to_toml(self, *, data_file: str | None = None) -> str:
        """The text of a spec for this study.

        Data are named by their file. With `data_file` the text is for a run folder, and reads the
        copies there: that one if all experiments share it, or else those of `data.copies`. A
        DataFrame has no file but such a copy.
        """
        single = as_given(self)
        if isinstance(single, Spec):
            return single.to_toml(data_file=data_file)
        tables = {name: copy.copy(table) for name, table in self._document.items()}
        if "cases" in tables:
            tables["cases"] = {name: dict(keys) for name, keys in tables["cases"].items()}
        by_setting = [tables.get("vary", {}), *tables.get("cases", {}).values()]
        names = stored_names(datasets_of(self))

        def file_of(source: Any) -> Any:
            if isinstance(source, list):
                return [file_of(each) for each in source]
            if isinstance(source, Dataset):
                return names.get(source.checksum, "")
            path = self._folder / Path(source).expanduser()
            return str(path.resolve()) if path.is_file() and not data_file else source

        for keys, prefix in (tables.get("data", {}), ""), *((keys, "data.") for keys in by_setting):
            for key in keys.keys() & {f"{prefix}file", f"{prefix}table"}:
                keys[f"{prefix}file"] = file_of(keys.pop(key))

        read = [member.spec.data.table for member in self.experiments if member.spec.data]
        copies = {table.request: names[table.checksum] for table in read if table.request}
        if data_file and len(names) == 1 and not any("data.file" in keys for keys in by_setting):
            kept = {key: value for key, value in tables["data"].items() if key not in READING_KEYS}
            tables["data"] = kept | {"file": data_file}
        elif data_file and copies:
            tables.setdefault("data", {})["copies"] = list(copies.items())
        return tomli_w.dumps(tables)

    def __repr__(self) -> str:
        over = [f"{key} ({len(self.values(key))} values)" for key in self.keys]
        if self.draws > 1:
            over.append(f"{self.draws} draws")
        return f"<Study: {len(self.experiments):,} experiments, over {' × '.join(over)}>"


def as_study(spec: Spec | Study) -> Study:
    """Inside the package, a single experiment is a study of one member, which has no labels."""
    return spec if isinstance(spec, Study) else Study((Member(spec),), {}, Path())


def as_given(study: Study) -> Spec | Study:
    """The inverse of `as_study`, for what is handed to users."""
    first = study.experiments[0]
    return study if first.labels else first.spec


def datasets_of(study: Study) -> dict[str, Dataset]:
    """The different tables that it learns from, by their checksums."""
    every = (member.spec.data for member in study.experiments)
    return {data.table.checksum: data.table for data in every if data}


def in_words(labels: Mapping[str, Any]) -> str:
    """As in "student.units = 8, draw = 2"."""
    return ", ".join(f"{key} = {as_written(value)}" for key, value in labels.items())


def as_written(value: Any) -> str:
    """One value of a key, in no more than six digits."""
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def is_label(column: str) -> bool:
    """Whether a column says which experiment a row is of: by a key, case, draw or folder."""
    return "." in column or column in ("run", "seed", "draw", CASE)
