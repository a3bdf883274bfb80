"""The theories on a table, its forecast, and what is planned from that."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import analysis
import simulate
from tests.support import EXPECTED, case, features_of


def test_the_theories_of_the_reference_table():
    found = analysis.theory_table(case("table")).set_index(["P", "T"])
    wanted = EXPECTED[(EXPECTED["case"] == "table") & EXPECTED["column"].isin(found.columns)]
    assert set(wanted["column"]) == {"eps_0", "high_t_prior", "cavity", "held_out", "held_out_se"}
    for row in wanted.itertuples():
        allowed = 1e-8 * row.value if math.isnan(row.se) else 4 * row.se
        assert found.loc[(row.P, row.T), row.column] == pytest.approx(row.value, abs=allowed)


@pytest.mark.parametrize(("temperature", "prior"), [(0.01, 10), (0.3, 1), (0.1, math.inf), (0, 10)])
def test_at_the_size_of_the_table_it_is_leave_one_out(temperature, prior):
    sweep = {"examples": 400, "temperature": temperature, "ensembles": "quenched"}
    spec = case("table", prior={"weights": prior}, sweep=sweep)
    (features, labels), misses, leverages = features_of(spec), [], []
    for row in range(400):
        rest, wanted = np.delete(features, row, axis=0), np.delete(labels, row)
        precision = rest.T @ rest + temperature / prior**2 * np.eye(14)
        response = np.linalg.solve(precision, features[row])
        misses.append((response @ rest.T @ wanted - labels[row]) ** 2)
        leverages.append(response @ features[row])
    of_mean = np.array(misses) / 2
    drawn = of_mean + temperature * np.array(leverages) / 2

    found = analysis.theory_table(spec).iloc[0]
    for name, by_row in ("held_out", drawn), ("held_out_eps_bayes", of_mean):
        assert found[name] == pytest.approx(by_row.mean(), rel=1e-7)
        assert found[f"{name}_se"] == pytest.approx(stats.sem(by_row), rel=1e-7)


def test_the_forecast_has_no_bias_where_the_error_at_hand_has():
    """With twenty pilots of 150 rows, against ridge regression on 1,500 fresh ones."""
    pilots, size = 20, 150
    population = simulate.make_table(
        lambda x: np.sin(2 * x[:, 0]) * x[:, 1], [stats.uniform(-2, 4)] * 2, 60_000, noise=0.5
    )
    data = {"label": "y", "standardise": False}
    whole = simulate.load_spec(
        {
            "data": data | {"table": population},
            "student": {"units": 25, "centres": "grid"},
            "sweep": {"examples": 10 * size, "temperature": 0.01, "ensembles": "held_out"},
        }
    )
    (features, labels), errors = features_of(whole), []
    for rows in np.arange(len(labels)).reshape(-1, 10 * size):
        precision = features[rows].T @ features[rows] + 0.01 / 10**2 * np.eye(25)
        weights = np.linalg.solve(precision, features[rows].T @ labels[rows])
        errors.append(np.mean(np.delete(features @ weights - labels, rows) ** 2) / 2)

    sweep = {"examples": [size, 10 * size], "ensembles": "quenched"}
    tables = (population[first : first + size] for first in range(0, pilots * size, size))
    specs = (simulate.load_spec(whole, {"data.table": each, "sweep": sweep}) for each in tables)
    at_hand, forecast = np.transpose(
        [analysis.theory_table(s)["held_out_eps_bayes"] for s in specs]
    )
    assert abs(stats.ttest_ind(forecast, errors, equal_var=False).statistic) < 4
    assert stats.ttest_ind(at_hand, errors, equal_var=False).statistic > 4


def test_an_error_that_one_row_makes_has_a_note():
    spec = case("table", sweep={"examples": 1600, "temperature": 0.3, "ensembles": "quenched"})
    assert analysis.theory_table(spec)["theory_note"].item() == ""
    table = spec.data.table.frame.copy()
    table.loc[table.index[0], "yield"] += 20 * table["yield"].std()
    with_outlier = analysis.theory_table(simulate.load_spec(spec, {"data.table": table}))
    assert "held_out: one row makes" in with_outlier["theory_note"].item()


def test_least_squares_has_no_leave_one_out_for_a_row_alone_under_its_unit():
    table = pd.DataFrame({"x": [-0.5, 0.1, 0.3, 0.8, 50], "y": [1, 2, 0.5, 1.5, 3]})
    spec = {
        "data": {"table": table, "label": "y", "standardise": False},
        "student": {"centres": [[0], [50]]},
        "sweep": {"examples": 5, "temperature": [0, 1]},
    }
    frozen, warm = analysis.theory_table(spec).itertuples()
    assert math.isnan(frozen.held_out)
    assert "one row alone fixes" in frozen.theory_note
    assert warm.held_out > 0


def test_a_plan_goes_beyond_the_table_and_says_what_is_never_reached():
    spec = case("table", sweep={"temperature": 0.3})
    at_1600 = EXPECTED.query("case == 'table' and column == 'held_out' and P == 1600 and T == 0.3")
    plan = analysis.examples_needed(spec, at_1600["value"].item()).set_index("theory")
    assert plan.loc["held_out", "examples"] == pytest.approx(1600, rel=0.01)
    assert "within one standard error" in plan.loc["held_out", "note"]
    assert "optimistic" in plan.loc["cavity", "note"]

    never = analysis.examples_needed(spec, 0.05).set_index("theory").loc["held_out"]
    assert never["examples"] == math.inf
    assert "levels off" in never["note"]
