"""A table, with the part that each of its columns plays."""

from dataclasses import dataclass

from simulate.tables.dataset import Dataset


@dataclass(frozen=True, kw_only=True, repr=False)
class Roles:
    """All that decides a table's examples. Columns are given by name, as the keys of [data] are."""

    table: Dataset
    label: str
    inputs: tuple[str, ...]
    categories: tuple[str, ...] | None
    groups: str | None
    time: str | None
    day_first: bool | None
    lags: tuple[int, ...] | None
    missing: str
    missing_values: tuple[float | str, ...] | None
    standardise: bool

    @property
    def is_a_series(self) -> bool:
        """Whether its rows have one order in time. Lags alone take them as they stand."""
        return bool(self.time or (self.lags and not self.groups))
