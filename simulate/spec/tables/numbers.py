"""From text cells to numbers, with the decimal mark that the table as a whole uses."""

import pandas as pd

from simulate.spec.tables.cells import MISSING, Ambiguous

_OTHER_MARK = {".": ",", ",": "."}
_GROUPING = " '’\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_SPELT = {"true": "1", "false": "0", "inf": "inf", "+inf": "inf", "-inf": "-inf"}


def to_numbers(
    cells: pd.DataFrame, decimal: str | None, row_word: str
) -> tuple[list[pd.Series], list[int | None]]:
    """Each column as floats, or else as it was, with the number of its first row of text."""
    columns = [column.str.replace("−", "-").str.replace("–", "-") for _, column in cells.items()]
    decimal = decimal or _decimal_mark(columns, row_word)
    converted, first_text = [], []
    for (_, written), column in zip(cells.items(), columns, strict=True):
        plain = column.str.fullmatch(_plain(decimal))
        if not plain.all():
            column = _tidy(column, decimal)
        text = column.isna() & ~written.str.fullmatch(MISSING) if not plain.all() else ~plain
        first_text.append(int(text.idxmax()) if text.any() else None)
        converted.append(written if text.any() else _floats(column.str.replace(decimal, ".")))
    return converted, first_text


def _plain(mark: str) -> str:
    return rf"[-+]?(?:[0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


def _grouped(mark: str) -> str:
    return (
        rf"[-+]?[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_GROUPING}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
    )


def _tidy(column: pd.Series, decimal: str) -> pd.Series:
    """Plain numbers in place of grouped and spelt ones, and NaN in place of all else."""
    ungrouped = column.str.replace(f"[{_OTHER_MARK[decimal]}{_GROUPING}]", "", regex=True)
    column = column.mask(column.str.fullmatch(_grouped(decimal)), ungrouped)
    spelt = column.str.lower().map(_SPELT).astype("str")
    return column.where(column.str.fullmatch(_plain(decimal)), spelt)


def _floats(column: pd.Series) -> pd.Series:
    """Arrow's parser rounds correctly, and is quick."""
    return column.astype("double[pyarrow]").astype(float)


def _decimal_mark(columns: list[pd.Series], row_word: str) -> str:
    """The mark that most cells need. A cell like 1,234 needs neither, and may be a thousand."""
    if not any(column.str.contains(",", regex=False).any() for column in columns):
        return "."
    cells = pd.concat(columns)
    cells = cells[cells.str.contains("[.,]")]
    reads = {mark: cells.str.fullmatch(f"{_plain(mark)}|{_grouped(mark)}") for mark in ".,"}
    needing = {mark: cells[reads[mark] & ~reads[_OTHER_MARK[mark]]] for mark in ".,"}
    decimal = "," if len(needing[","]) > len(needing["."]) else "."
    other, either = _OTHER_MARK[decimal], cells[reads["."] & reads[","]]
    doubtful = either[either.str.contains(other, regex=False)]
    groups_for_sure = needing[decimal].str.contains(other, regex=False).any()
    if len(doubtful) and not groups_for_sure:
        cell = f'{row_word} {doubtful.index[0]}: "{doubtful.iloc[0]}"'
        if len(needing[decimal]) or len(doubtful) < len(either):
            has, rest = ("comma", "points") if other == "," else ("point", "commas")
            question = (
                f"{cell} has a {has}, in a file with decimal {rest}: does it group thousands?"
            )
            raise Ambiguous(question, "both marks")
        raise Ambiguous(f"{cell}: is that a decimal comma, or thousands?", "thousands")
    return decimal
