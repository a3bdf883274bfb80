"""Which of a study's settings is best, and how far behind the others are."""

from collections.abc import Iterator

import pandas as pd

from analysis.estimates.rows import label_columns, matching
from analysis.questions.ranking import (
    best_row,
    choices,
    conditions,
    main_error,
    rank_settings,
)
from analysis.report.findings import Finding, paragraph
from analysis.report.wording import counted, with_error
from simulate.spec.study import as_written, in_words

_MEASURED_ON = {"held_out": " on held-out rows", "forward": " on later rows"}
_IN_WORDS = {"eps_bayes": "the mean predictor's error", "eps_g": "ε_g"}
_MOST_LINES = 40  # of a table


def best_settings(samples: pd.DataFrame, summary: pd.DataFrame) -> Iterator[Finding]:
    """The winners by error and by evidence, where the study leaves a modeller any choice."""
    keys = label_columns(summary)
    by = main_error(summary)
    tasks = [*conditions(keys), "P"]
    chosen = [key for key in choices(keys) if summary[key].nunique() > 1]
    if not chosen:
        return
    if summary.groupby([*tasks, *chosen])["T"].nunique().max() > 1:
        chosen.append("T")
    ranks = {name: rank_settings(samples, summary, name) for name in (by, "log_evidence")}
    ranks = {name: table for name, table in ranks.items() if table["behind"].notna().any()}
    is_pooled = summary["draws"].max() > 1
    if by not in ranks:
        yield Finding("No setting has an error bar, so none can be called the best.")
    else:
        yield from paragraph(
            _headline(ranks, best_row(summary)[tasks], chosen, is_pooled=is_pooled)
        )
    for name, table in ranks.items():
        winners = [_winner(rivals, name, tasks, chosen) for _, rivals in table.groupby(tasks)]
        if name == by:
            held_out = _MEASURED_ON.get(table["ensemble"].iloc[0], "")
            ties = " Ties are judged by the ratio of the errors in each draw." if is_pooled else ""
            text = (
                f"The best setting at each P, by {_IN_WORDS[by]}{held_out}.{ties} All settings "
                "train on the same sets, so the error of a difference is a paired one:"
            )
        else:
            text = "By the evidence, which needs only the training set, and takes T for its noise:"
        yield shortened(text, pd.DataFrame(winners), "`analysis.rank_settings` gives them all")


def _headline(
    ranks: dict[str, pd.DataFrame], task: pd.Series, chosen: list[str], *, is_pooled: bool
) -> Iterator[str]:
    (by, rivals), *others = ((name, matching(table, task)) for name, table in ranks.items())
    best = rivals.iloc[0]
    judged = rivals.dropna(subset="behind")
    if len(judged) == 1 < len(rivals):
        yield (
            f"At {in_words(task.to_dict())}, no setting can be called the best, since only "
            f"{_setting(best, chosen)} has an error bar. There {_IN_WORDS[by]} is "
            f"{with_error(best[by], best[f'{by}_se'])}."
        )
        return
    yield (
        f"At {in_words(task.to_dict())}, {_IN_WORDS[by]} is least with {_setting(best, chosen)}, "
        f"where it is {with_error(best[by], best[f'{by}_se'])}."
    )
    if unjudged := len(rivals) - len(judged):
        yield f"That leaves out {counted(unjudged, 'setting')} with no error bar."
    if len(judged) > 1:
        second = judged.iloc[1]
        margin = with_error(second["behind"], second["behind_se"])
        verdict = "no clear margin" if second["tied"] else "a clear margin"
        if is_pooled:
            statistic = second["t_statistic"]
            margin += f". Taken as a ratio in each draw, that is {statistic:.1f} standard errors"
        yield f"The runner-up, {_setting(second, chosen)}, is behind by {margin}, {verdict}."
    for _, by_evidence in others:
        if by_evidence["behind"].count() == len(rivals):
            picked = _setting(by_evidence.iloc[0], chosen)
            agrees = picked == _setting(best, chosen)
            yield f"The evidence picks {'the same' if agrees else picked}."
    for key in chosen:
        tried = rivals[key]
        ordered = pd.api.types.is_numeric_dtype(tried) and tried.nunique() > 2
        if ordered and best[key] in (tried.min(), tried.max()) and 0 < best[key] < float("inf"):
            yield f"The best {key} is at an end of those tried, so a better one may lie beyond."


def _winner(rivals: pd.DataFrame, by: str, tasks: list[str], chosen: list[str]) -> dict[str, str]:
    judged = rivals.dropna(subset="behind")
    line = {key: as_written(rivals[key].iloc[0]) for key in tasks}
    line |= dict.fromkeys([f"best {', '.join(chosen)}", by, "runner-up", "behind by"], "")
    line["within the errors"] = "no error bars"
    if len(judged):
        best = judged.iloc[0]
        ties = judged["tied"].sum() - 1
        line |= {
            f"best {', '.join(chosen)}": _values(best, chosen),
            by: with_error(best[by], best[f"{by}_se"]),
        }
        line["within the errors"] = counted(ties, "other") if ties else "no other"
        if unjudged := len(rivals) - len(judged):
            line["within the errors"] += f"; {unjudged} not judged"
    if len(judged) > 1:
        line |= {"runner-up": _values(judged.iloc[1], chosen), "behind by": behind(judged.iloc[1])}
    return line


def _setting(row: pd.Series, keys: list[str]) -> str:
    return in_words(row[keys].to_dict())


def _values(row: pd.Series, keys: list[str]) -> str:
    return ", ".join(as_written(row[key]) for key in keys)


def behind(row: pd.Series) -> str:
    """How far a row of `compare` is from the best."""
    return "" if pd.isna(row["behind"]) else with_error(row["behind"], row["behind_se"])


def shortened(text: str, table: pd.DataFrame, rest: str) -> Finding:
    """A table of no more lines than anyone reads, whose text says where the `rest` are."""
    if len(table) > _MOST_LINES:
        text = f"{text[:-1]}. These are {_MOST_LINES} of {len(table):,} lines, and {rest}:"
    return Finding(text, table.head(_MOST_LINES))
