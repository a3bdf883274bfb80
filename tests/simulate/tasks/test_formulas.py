"""A formula means what Python's mathematics would, in NumPy and in compiled code alike."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulate
from simulate.tasks.rule import RuleExamples
from simulate.tasks.task import Task
from tests.support import case, run
from theory.formula import FUNCTIONS
from theory.inputs import GaussianInputs
from theory.networks import FormulaTarget

IN_PYTHON = vars(math) | {"abs": abs, "sign": lambda x: float((x > 0) - (x < 0))}
INPUTS = GaussianInputs(2)
FORMULAS = st.recursive(
    st.sampled_from(["x1", "x2", "z", "pi", "2", "0.5", "3e-1"]),
    lambda part: (
        st.builds("({} {} {})".format, part, st.sampled_from("+-*/"), part)
        | st.builds("{}({})".format, st.sampled_from([*FUNCTIONS]), part)
        | st.builds("({})**{}".format, part, st.sampled_from(["2", "3", "-1", "0.5", "x2"]))
        | st.builds("-{}".format, part)
    ),
    max_leaves=6,
)


def by_python(text, x1, x2):
    """NaN where it has no real value."""
    try:
        value = eval(text, IN_PYTHON | {"x1": x1, "x2": x2, "z": (3 * x1 - x2) / 2**0.5})
        return float(value)
    except (ArithmeticError, TypeError, ValueError):
        return math.nan


def assert_means_the_same(text):
    rule = FormulaTarget(text, [3, -1])
    with np.errstate(all="ignore"):
        population = RuleExamples(INPUTS, rule, 0.0, 2**10)
    inputs, labels = Task(population).examples(0, 0, 150)  # more than one stretch
    wanted = np.array([by_python(text, *x) for x in inputs.tolist()])
    is_tame = np.abs(wanted) < 1e6
    for found in labels, rule(inputs):
        assert found[is_tame] == pytest.approx(wanted[is_tame], rel=1e-7, abs=1e-9)
    return is_tame.mean()


@given(FORMULAS)
def test_any_formula(text):
    try:
        assert_means_the_same(text)
    except ValueError as error:
        assert "is not finite" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(x1 + 1) - x2" for name in FUNCTIONS),
        *(
            "-x1**2",
            "2**-x1",
            "x1 - x2 - z",
            "x1 / x2 / 3",
            "2**x1**2",
            "+x2",
            "7",
            "exp(-400 * x1)",
        ),
    ],
)
def test_every_word_and_the_order_of_operations(text):
    assert assert_means_the_same(text) > 0.4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x1 + x3", '"x3" at character 6 is unknown; the words are x1, x2, z, pi, sin'),
        ("x0", '"x0" at character 1 is unknown'),
        ("2 * tan(x1)", '"tan" at character 5 is unknown'),
        ("__import__('os').getcwd()", '"__import__" at character 1 is unknown'),
        ("x1.real", '"real" at character 4 is unknown'),
        ("x1^2", "character 3 has no meaning; write a power with **"),
        ("sin(x1, x2)", '"," at character 7'),
        ("x1 x2", "at character 4: is a bracket, a sign such as * or a term missing?"),
        ("x1 // 2", 'cannot read "x1 // 2" at character 1'),
        ("2 * x1(2)", 'cannot read "x1(2)" at character 5'),
        ("", "cannot read it"),
        ("x1 + 9**9**9", '"9**9**9" at character 6 is not finite'),
        ("x2 + log(x1)", '"log(x1)" at character 6 is not finite at x1 = -'),
        ("exp(x1**2)", "the limit is 1e+30"),
        ("1 / x1", "of its mean square. So that is infinite"),
        ("(" * 500 + "x1" + ")" * 500, "too many brackets"),
        ("x1 + " * 500 + "1", "2,501 characters; the limit is 2,000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_formula_is_refused_with_its_place(text, message):
    with pytest.raises(simulate.SpecError) as refusal:
        case("correlated-tanh", target={"formula": text}, inputs={"nodes": 2**16})
    (problem,) = refusal.value.problems
    assert problem.startswith("target.formula = ")
    assert message in problem


def test_a_formula_is_judged_on_its_own_inputs():
    spec = case(
        "uniform-matern", target={"formula": "LOG(x1)\n+ sqrt(x2)"}, inputs={"nodes": 2**14}
    )
    assert simulate.fixed_basis(spec).population.power == pytest.approx(2 - 4 / 3 + 1 / 2, rel=1e-2)


def test_a_stored_formula_is_never_run(tmp_path):
    sweep = {"methods": "exact", "training_sets": 1, "examples": 30}
    run(case("correlated-tanh", sweep=sweep, inputs={"nodes": 2**10}), tmp_path / "run")
    trap = f"open('{tmp_path / 'ran'}', 'w')"
    for path in tmp_path / "run" / "spec.toml", tmp_path / "run" / "run.json":
        path.write_text(path.read_text().replace("tanh(x1 - 2 * x2)", trap, 1))
    with pytest.raises(simulate.SpecError, match='"open" at character 1 is unknown'):
        simulate.load_spec(tmp_path / "run" / "spec.toml")
    with pytest.raises(simulate.RunFolderError):
        simulate.load_run(tmp_path / "run")
    assert not (tmp_path / "ran").exists()
