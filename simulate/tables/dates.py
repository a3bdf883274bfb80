"""A column of times, written as people write them."""

import warnings

import numpy as np
import pandas as pd

from simulate.tables.dataset import MISSING

_DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d{1,2})[./-] ?(\d{1,2})[./-] ?(?:\d{4}|\d\d)\b"
# A year or a whole date, without which a parser would fill in today's.
_HAS_A_YEAR = r"(?:\b|\d[A-Za-z]{3})[12]\d{3}(?:\b|[QM]\d|\d{4})|\b\d{1,2}[./ -]\w+[./ -]\d\d\b"
_IN_DIGITS = {"%Y%m%d": (18_000_101, 22_001_231), "%Y%m": (180_001, 220_012)}
_RESPELT = {
    r"^(Q\d)[ -]?(\d{4})$": r"\2\1",
    r"^(\d{4})M(\d\d?)$": r"\1-\2",
    # After the name of a zone, dateutil would reverse the offset's sign, as POSIX does.
    r"(:[\d.]+(?: ?[AaPp][Mm])?) ?[A-Z]{3,5} ?([-+]\d)": r"\1 \2",
}
_SAMPLE = 50


class DayOrMonth(ValueError):
    """Dates such as 03/04/2020 can be read in two ways, and none of them shows which."""


def looks_like_dates(column: pd.Series) -> bool:
    """Whether it is text, and its first values are dates."""
    if column.dtype == float:
        return False
    first = column.head(10 * _SAMPLE)
    first = first[first.notna() & ~first.str.fullmatch(MISSING)].head(_SAMPLE)
    is_written_so = first.str.contains(_HAS_A_YEAR) & ~first.str.fullmatch(r"\d*\.?\d*")
    return bool(len(first) and is_written_so.all() and _parsed(first, True).notna().all())


def as_dates(column: pd.Series, *, day_first: bool | None, row_word: str) -> pd.Series | None:
    """The dates of a column with no missing value, in UTC. It is None for plain numbers.

    Numbers such as 20200131 or 202001 are dates too.

    Raises:
        ValueError: With the row of the first value that is no date.
    """
    if column.dtype == float:
        for form, limits in _IN_DIGITS.items():
            if column.between(*limits).all() and (column % 1 == 0).all():
                dates = pd.to_datetime(
                    column.astype(int).astype(str), format=form, errors="coerce", utc=True
                )
                return dates if dates.notna().all() else None
        return None

    written = column.drop_duplicates()
    dates = _parsed(written, is_day_first(written, day_first, row_word))
    if (wrong := dates.isna() | ~written.str.contains(_HAS_A_YEAR)).any():
        cell = f'{row_word} {wrong.idxmax()}: "{written[wrong.idxmax()]}"'
        raise ValueError(
            f"{cell} is neither a number nor a date with its year, as 2020-01-31 is. "
            "Any zone must be UTC or an offset, such as -05:00"
        )
    if not written.str.contains(r"\d{4}").any() and _is_year_in_doubt(written, dates):
        first = f'{row_word} {written.index[0]}: "{written.iloc[0]}"'
        raise ValueError(f"{first}: with two digits these years are in doubt. Write them in full")
    return column.map(dates.set_axis(written))


def _is_year_in_doubt(written: pd.Series, dates: pd.Series) -> bool:
    """Whether they span half a century, or would lie closer together with the year first."""
    start = written.str.extract(r"^(\d\d[./-]\d\d[./-]\d\d)")[0].str.replace(r"\D", "", regex=True)
    year_first = pd.to_datetime(start, format="%y%m%d", errors="coerce")
    span = in_days(dates).max()
    return span > 50 * 365 or (year_first.notna().all() and in_days(year_first).max() < span - 1)


def is_day_first(written: pd.Series, asked: bool | None, row_word: str) -> bool:
    """As was asked, or as the dates show. ValueError names one that does not allow it."""
    parts = written.str.extract(_DAY_AND_MONTH).dropna().astype(int)
    day_first, month_first = parts[0] > 12, parts[1] > 12

    def first_of(rows: pd.Series) -> str:
        return f'{row_word} {rows.idxmax()}: "{written[rows.idxmax()]}"'

    if asked is None and not (day_first | month_first).any() and (parts[0] != parts[1]).any():
        raise DayOrMonth(
            f"{first_of(parts[0] != parts[1])}: does the day come first, or the month?"
        )
    answer = bool(day_first.any()) if asked is None else asked
    if (against := month_first if answer else day_first).any():
        first = "day" if answer else "month"
        why = "as other dates do" if asked is None else "as data.day_first says"
        raise ValueError(f"{first_of(against)} cannot have its {first} first, {why}")
    return answer


def _parsed(written: pd.Series, day_first: bool) -> pd.Series:
    """By the form of the first, which is quick, and one by one for those that differ from it."""
    written = written.replace(_RESPELT, regex=True)
    has_year_first = written.str.match(r"\d{4}")  # which pandas would read as year, day, month
    dates = pd.Series(pd.NaT, written.index, "datetime64[us, UTC]")
    with warnings.catch_warnings(action="ignore"):  # that it has to parse them one by one
        for form in "ISO8601", None, "mixed":
            for rows, swaps in (has_year_first, False), (~has_year_first, day_first):
                left = written[rows & dates.isna()]
                found = pd.to_datetime(left, format=form, dayfirst=swaps, errors="coerce", utc=True)
                dates[left.index] = found.dt.as_unit("us")
    return dates


def in_days(dates: pd.Series, origin: pd.Timestamp | None = None) -> pd.Series:
    """Since the origin, or else since the first of them."""
    return (dates - (origin or dates.min())) / np.timedelta64(1, "D")
