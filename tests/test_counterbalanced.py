"""The order effect, Qu's treatments of the data, and weights chosen from it."""

import numpy as np
import pandas as pd
import pytest
from helpers import examinees, field_study, needs_shared
from scipy import stats
from test_derivatives import assert_derivatives_hold

import evenscore as es

FORMS = {"score": ("x", "y"), "score_range": ((0, 20), (0, 30))}


def orders(effect, seed=0, size=800):
    """X is `effect` points easier when it is taken second."""
    second = examinees(seed + 500, size + 100)
    return examinees(seed, size), second.assign(x=np.minimum(second["x"] + effect, 20))


def test_the_order_effect_is_scipys_t_test_and_levenes_test():
    frames = orders(1)
    sums = [frame["x"] + frame["y"] for frame in frames]
    effect = es.equate(es.CB(*frames, **FORMS)).diagnostics["order_effect"]
    assert (effect["t"], effect["p"]) == pytest.approx(stats.ttest_ind(*sums)[:2])
    assert (effect["levene_f"], effect["levene_p"]) == pytest.approx(
        stats.levene(*sums, center="mean")
    )


@needs_shared
def test_the_field_studys_order_effect():
    effect = es.equate(field_study()).diagnostics["order_effect"]
    published = {"estimate": 2.034, "t": 0.713, "df": 281, "p": 0.476, "effect_size": 0.085}
    assert effect == pytest.approx({**published, "levene_f": 1.674, "levene_p": 0.197}, abs=6e-4)


@needs_shared
@pytest.mark.parametrize(
    ("weight", "linear", "kernel", "delta"),
    [
        ((0.5, 0.5), 0.663, 0.692, 0.71),
        ((0.5, 0.75), 0.839, 0.833, 0.87),
        ((0.75, 0.5), 0.884, 0.846, 0.85),
        ((0.75, 0.75), 1.252, 1.147, 1.21),
        ((1, 1), 2.381, 2.196, 2.35),
    ],
)
def test_the_field_studys_mean_see(weight, linear, kernel, delta):
    for method, published in (("linear", linear), ("kernel", kernel)):
        fit = es.equate(field_study(), method=method, weight=weight, presmooth="2,2,1,1")
        assert es.bootstrap(fit, 1000).see.mean() == pytest.approx(published, rel=0.1)
    assert fit.see.mean() == pytest.approx(delta, abs=0.02)


@pytest.mark.parametrize("method", ["kernel", "equipercentile", "linear"])
def test_the_seven_treatments(method):
    one, two = orders(1)
    settings = {"method": method, "presmooth": "none"}
    first, second = (
        es.equate(es.EG(*pair, **FORMS), **settings) for pair in ((one, two), (two, one))
    )
    expected = {
        "weighted": first.equated,
        "first": first.equated,
        "second": second.equated,
        "averaged": (first.equated + second.equated) / 2,
        "x-first": es.equate(es.SG(one, **FORMS), **settings).equated,
        "y-first": es.equate(es.SG(two, **FORMS), **settings).equated,
        "pooled": es.equate(es.SG(pd.concat([one, two]), **FORMS), **settings).equated,
    }
    for approach, equated in expected.items():
        fit = es.equate(es.CB(one, two, **FORMS), approach=approach, **settings)
        assert fit.equated == pytest.approx(equated, abs=1e-8)


@pytest.mark.parametrize("approach", ["pooled", "averaged"])
def test_derivatives_of_the_other_treatments(approach):
    assert_derivatives_hold(
        es.equate(es.CB(*orders(1), **FORMS), approach=approach, presmooth=3, bandwidth=1)
    )


@pytest.mark.parametrize("rule", ["auto", "order-test", "seed-test", "rmse"])
def test_a_large_order_effect_is_not_pooled(rule, tmp_path):
    data = es.CB(*orders(3, size=5000), **FORMS)
    fit, unbiased = es.equate(data, weight=rule), es.equate(data)
    assert fit.diagnostics["weights"]["x"] > 0.95
    assert fit.diagnostics["weights"]["reason"][:30] in " ".join(str(fit).split())
    assert (fit.see >= unbiased.see - 1e-9).all()
    fit.save(tmp_path / "a.json")
    assert es.compare(es.load(tmp_path / "a.json"), unbiased, bootstrap=4).rmsd < 0.2


def test_the_default_is_unbiased_and_pooling_is_flagged():
    data = es.CB(*orders(3), **FORMS)
    assert es.equate(data).settings["weight"] == [1, 1]
    assert "order effect is significant" in es.equate(data, weight=0.5).notes[0]


def test_without_an_order_effect_auto_beats_the_forms_taken_first():
    truth = es.equate(es.SG(examinees(9, 200_000), **FORMS), method="linear").equated
    errors = {"auto": [], 1: []}
    for seed in range(60):
        data = es.CB(*orders(0, seed, 200), **FORMS)
        for weight, found in errors.items():
            found.append(es.equate(data, weight=weight, method="linear").equated - truth)
    assert np.square(errors["auto"]).mean() < 0.7 * np.square(errors[1]).mean()


def test_the_rmse_rule_finds_the_weights_of_its_criterion():
    data = es.CB(*orders(1), **FORMS)
    weights = es.equate(
        data, weight="rmse", criterion=es.equate(data, weight=(0.75, 0.5))
    ).diagnostics["weights"]
    assert (weights["x"], weights["y"], len(weights["grid"])) == (0.75, 0.5, 9)
