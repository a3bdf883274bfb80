"""The samplers are an experiment: a fault in the exact solution cannot move their averages."""

import numpy as np
import pytest

import analysis
from analysis import validation
from analysis.cli import main
from simulate.models.fixed import batch, gaussian, model
from tests.support import SAMPLERS, case, pooled, reference_z, run, z_against

SOLVE = gaussian.solve


def wrong_prior(statistics, reference, *, temperature, prior):
    return SOLVE(statistics, reference, temperature=temperature, prior=prior / 3)


def wrong_temperature(statistics, reference, *, temperature, prior):
    return SOLVE(statistics, reference, temperature=1.3 * temperature, prior=prior)


def wrong_mean(statistics, reference, *, temperature, prior):
    right = SOLVE(statistics, reference, temperature=temperature, prior=prior)
    right.mean[:, : len(reference)] += 0.1
    return right


FAULTS = [wrong_prior, wrong_temperature, wrong_mean]


@pytest.mark.parametrize("fault", FAULTS)
def test_the_samplers_stay_right_when_exact_is_wrong(monkeypatch, fault):
    spec = case("noisy", sweep={"methods": ["exact", *SAMPLERS], "training_sets": 100})
    truth = run(case("noisy", sweep={"methods": "exact", "training_sets": 100}))
    monkeypatch.setattr(gaussian, "solve", fault)
    samples = run(spec)
    sampled = samples[samples["method"] != "exact"]
    assert set(sampled["status"]) == {"ok"}
    for column in "eps_g", "eps_t":
        assert reference_z("noisy", sampled, column).abs().max() < 4
        for _, rows in sampled.groupby("method"):
            assert abs(pooled(z_against(rows, truth[column], column))) < 4

    summary = analysis.summarise(spec, samples).query("method != 'exact'")
    assert (summary["z_exact"].abs() > 6).all()
    assert summary["advice"].str.contains("disagrees with exact").all()


@pytest.mark.parametrize("fault", FAULTS)
def test_plain_dynamics_stay_right_too(monkeypatch, fault):
    tables = {"prior": {"weights": 1}, "sampler": {"precondition": False}}
    sweep = {"examples": 40, "temperature": 1, "training_sets": 8}
    truth = run(case("unrealizable", sweep=sweep | {"methods": "exact"}, **tables))
    monkeypatch.setattr(gaussian, "solve", fault)
    sampled = run(case("unrealizable", sweep=sweep | {"methods": "langevin"}, **tables))
    assert set(sampled["status"]) == {"ok"}
    assert abs(pooled(z_against(sampled, truth["eps_g"]))) < 4


def test_coordinates_too_bad_to_mix_in_are_flagged(monkeypatch):
    def nearly_singular(statistics, reference, **given):
        right = SOLVE(statistics, reference, **given)
        right.root[:, :, 0] *= 1e-4
        return right

    monkeypatch.setattr(gaussian, "solve", nearly_singular)
    sweep = {"methods": SAMPLERS, "examples": 64, "training_sets": 1}
    assert set(run(case("noisy", sweep=sweep))["status"]) == {"unmixed"}


@pytest.mark.slow
def test_validate_passes(capsys):
    assert main(["validate"]) == 0
    assert "43 of 43" in capsys.readouterr().out


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_validate_fails_when_exact_is_wrong(monkeypatch, fault):
    monkeypatch.setattr(validation, "_TARGETS", [])
    monkeypatch.setattr(gaussian, "solve", fault)
    assert main(["validate"]) == 1


def test_only_the_raw_examples_show_a_fault_in_the_sufficient_statistics(monkeypatch):
    original = model.statistics_of_sets
    monkeypatch.setattr(model, "statistics_of_sets", lambda *given: 1.03 * original(*given))
    monkeypatch.setattr(validation, "_TARGETS", [])
    table = validation.validate()
    assert list(table["passed"]) == list(~table["check"].str.contains("raw examples"))


@pytest.mark.slow
def test_validate_fails_when_the_chains_are_too_hot(monkeypatch):
    original = batch.QuadraticPosterior

    def hotter(*given, temperature, **named):
        return original(*given, temperature=1.05 * temperature, **named)

    monkeypatch.setattr(batch, "QuadraticPosterior", hotter)
    monkeypatch.setattr(validation, "_TARGETS", ["realizable"])
    table = validation.validate()
    assert not table["passed"][table["check"].str.startswith(tuple(SAMPLERS))].any()
    assert np.all(table["passed"][table["check"].str.startswith("exact")])
