"""Percentile ranks, arcs and splines against values worked out by hand or by SciPy."""

import numpy as np
import pytest
from helpers import design, examinees, from_counts
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import brentq

import evenscore as es
from evenscore.equating.postsmoothing import Splines
from evenscore.equating.splines import smoothed

RANKS = {"method": "equipercentile", "presmooth": "none"}


def test_a_gap_in_the_old_form_gives_its_midpoint():
    fit = es.equate(from_counts([1, 2, 1], [2, 0, 0, 2]), **RANKS)
    assert fit.equated == pytest.approx([-0.25, 1.5, 3.25])
    assert np.isfinite(fit.see).all()


def test_ranks_of_0_and_100_go_half_a_step_outside_the_range():
    fit = es.equate(from_counts([0, 0, 3, 7, 0, 0], [0, 0, 1, 2, 1, 0, 0]), **RANKS)
    assert fit.equated[[0, 1, 4, 5]].tolist() == [-0.5, -0.5, 6.5, 6.5]


def test_a_circle_arc_on_equal_means_is_the_identity():
    fit = es.equate(from_counts([1, 5, 9, 5, 1], [4, 4, 5, 4, 4]), method="circle-arc")
    assert fit.equated == pytest.approx(np.arange(5), abs=1e-12)


def test_a_circle_arc_lies_on_the_circle_through_its_three_points():
    x, y = examinees(1)["x"], examinees(2)["y"]
    fit = es.equate(es.EG(x, y, score_range=((0, 20), (0, 30))), method="circle-arc")
    points = np.array([[0, 0], [x.mean(), y.mean() - 1.5 * x.mean()], [20, 0]])
    a, b, c = np.linalg.solve(np.c_[points, np.ones(3)], (points**2).sum(axis=1))
    curve = fit.equated - 1.5 * fit.scores
    assert fit.scores**2 + curve**2 == pytest.approx(a * fit.scores + b * curve + c, abs=1e-8)


def test_an_arc_that_would_fall_is_refused():
    with pytest.raises(es.FitError, match="too far apart for a circle arc"):
        es.equate(from_counts([9, 9, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 9, 9]), method="circle-arc")


def test_the_identity_joins_the_ends_of_the_ranges_without_error():
    fit = es.equate(design("EG"), method="identity")
    assert fit.equated == pytest.approx(1.5 * fit.scores)
    assert not fit.see.any()
    assert not es.bootstrap(fit, 10).see.any()


def test_levine_with_an_external_anchor():
    new, old = examinees(1, ability=0.3), examinees(2)
    forms = {"score": ("x", "y"), "score_range": ((0, 20), (0, 30))}
    data = es.NEAT(new, old, anchor_range=(0, 8), anchor_type="external", **forms)
    p, q = np.cov(new["x"], new["anchor"], ddof=0), np.cov(old["y"], old["anchor"], ddof=0)
    first, second = ((c[0, 0] + c[0, 1]) / (c[1, 1] + c[0, 1]) for c in (p, q))
    apart = new["anchor"].mean() - old["anchor"].mean()
    line = second / first * (np.arange(21) - new["x"].mean()) + old["y"].mean() + second * apart
    assert es.equate(data, method="linear", approach="levine-true").equated == pytest.approx(line)


def test_levine_refuses_an_anchor_that_runs_against_the_total():
    frames = [examinees(seed).assign(anchor=lambda d: 8 - d["anchor"]) for seed in (1, 2)]
    data = es.NEAT(
        *frames, score="x", score_range=(0, 20), anchor_range=(0, 8), anchor_type="external"
    )
    with pytest.raises(es.FitError, match="correlates positively"):
        es.equate(data, method="linear", approach="levine")


def test_the_linear_see_does_not_assume_normal_scores():
    rng = np.random.default_rng(0)
    x, y = (rng.binomial(40, rng.beta(0.7, 6, 3000)) for _ in "xy")
    fit = es.equate(es.EG(x, y, score_range=(0, 40)), method="linear", presmooth=2)
    assert fit.see == pytest.approx(es.bootstrap(fit, 2000).see, rel=0.06)


def test_the_spline_is_scipys_at_the_penalty_that_meets_the_constraint():
    rng = np.random.default_rng(0)
    knots, errors = np.arange(25.0), rng.uniform(0.1, 0.4, 25)
    values = knots + np.sin(knots / 4) + errors * rng.normal(size=25)

    def spline(log_penalty):
        return make_smoothing_spline(knots, values, errors**-2, np.exp(log_penalty))(knots)

    penalty = brentq(lambda p: np.mean(((spline(p) - values) / errors) ** 2) - 0.5, -9, 15)
    # The second member has knots on both sides that are not its own.
    both, spreads = (
        np.array([np.pad(a, (0, 5), "edge"), np.pad(a, (2, 3), "edge")]) for a in (values, errors)
    )
    covered = np.array([np.pad(errors > 0, (0, 5)), np.pad(errors > 0, (2, 3))])
    found = smoothed(both, spreads, covered, 0.5)[covered]
    assert found == pytest.approx(np.tile(spline(penalty), 2), abs=1e-7)


@pytest.mark.parametrize("name", ["EG", "internal"])
def test_postsmoothing_is_smoother_and_takes_its_see_from_the_bootstrap(name):
    data = design(name, size=3000)
    rough, smooth = (
        es.equate(data, **RANKS),
        es.equate(data, method="equipercentile", postsmooth=0.5),
    )
    inner = slice(4, -4)
    assert (
        np.abs(np.diff(smooth.equated, 2)[inner]).sum()
        < np.abs(np.diff(rough.equated, 2)[inner]).sum() / 2
    )
    assert (np.abs(smooth.equated - rough.equated) < 3 * rough.see)[inner].all()
    assert smooth.see_method == "bootstrap"
    assert "from the bootstrap standard error" in str(smooth)
    assert smooth.see[inner].mean() < rough.see[inner].mean()
    assert smooth.conversion.inverse()(smooth.equated[None])[0] == pytest.approx(
        smooth.scores, abs=1e-6
    )


def test_a_spline_that_falls_is_refused():
    x, y = [100] * 12, [300, 300, *[0] * 30, 300, 300, 1, 1, 1, 1]
    with pytest.raises(es.FitError, match="not increasing"):
        es.equate(from_counts(x, y), method="equipercentile", postsmooth=0)


def test_a_spline_is_scipys_between_its_knots_and_straight_beyond():
    values, scores = np.array([2.0, 3.5, 4.0, 6.0, 6.5]), np.linspace(3, 7, 41)
    spline = Splines(es.ScoreRange(0, 9), es.ScoreRange(0, 8), np.array([3]), [values])
    assert spline(scores[None])[0] == pytest.approx(
        CubicSpline(range(3, 8), values, bc_type="natural")(scores)
    )
    assert spline(np.array([[-0.5, 1.25, 8.25, 9.5]]))[0] == pytest.approx([-0.5, 0.75, 7.5, 8.5])
