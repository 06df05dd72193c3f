"""Differences between equatings, the global test, and subgroup invariance."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import counted, design, examinees, middle
from scipy.stats import chi2

import evenscore as es
from evenscore.inference.bands import by_normal_theory

FORMS = {"score": ("x", "y"), "score_range": ((0, 20), (0, 30))}
ANCHOR = {"anchor_range": (0, 8), "anchor_type": "external"}


def test_independent_errors_add():
    first, second = (es.equate(design("EG", seed)) for seed in (1, 2))
    result = es.compare(first, second)
    assert result.shared_samples == []
    assert result.seed == pytest.approx(np.hypot(first.see, second.see))


def test_against_the_identity_the_seed_is_the_see():
    data = design("external")
    fit = es.equate(data)
    assert es.compare(fit, es.equate(data, method="identity")).seed == pytest.approx(fit.see)


@pytest.mark.parametrize("method", ["kernel", "identity"])
def test_an_equating_does_not_differ_from_itself(method):
    result = es.compare(*(es.equate(design("SG"), method=method) for _ in range(2)))
    assert result.p_value == 1
    assert result.seed == pytest.approx(0, abs=1e-6)


def pairs():
    p, q = examinees(1, 3000, 0.2), examinees(2, 3000)
    neat, cb, eg = es.NEAT(p, q, **FORMS, **ANCHOR), es.CB(p, q, **FORMS), es.EG(p, q, **FORMS)
    other_anchor = es.NEAT(
        p.assign(anchor=p["y"] // 4), q.assign(anchor=q["x"] // 3), **FORMS, **ANCHOR
    )
    tallies = [counted(eg.counts_of(form)) for form in (0, 1)]
    smooth = {"presmooth": "4,4,2,2"}
    yield neat, smooth, neat, {"approach": "pse", "presmooth": "none"}
    yield neat, {"method": "linear"}, neat, {"method": "linear", "approach": "tucker"}
    yield cb, {"weight": 0.5, **smooth}, cb, smooth
    yield cb, {"approach": "pooled", **smooth}, cb, {"approach": "averaged", **smooth}
    yield eg, {"presmooth": 4}, eg, {"presmooth": 6, "kernel": "logistic"}
    yield eg, {"presmooth": 4}, neat, smooth
    yield (
        es.EG(*tallies, score_range=FORMS["score_range"], count="count"),
        {"presmooth": 4},
        neat,
        smooth,
    )
    yield neat, smooth, other_anchor, smooth
    yield es.SG(p, **FORMS), smooth, cb, smooth


@pytest.mark.parametrize("pair", list(pairs()))
def test_the_seed_is_that_of_shared_resamples(pair):
    fits = es.equate(pair[0], **pair[1]), es.equate(pair[2], **pair[3])
    analytic, resampled = es.compare(*fits), es.compare(*fits, bootstrap=600, rng=1)
    assert analytic.shared_samples
    rows = middle(pair[0], 0.9)
    assert analytic.seed[rows] == pytest.approx(resampled.seed[rows], rel=0.2)
    assert analytic.supremum.critical == pytest.approx(resampled.supremum.critical, rel=0.1)


def test_an_anchor_changes_the_seed_as_resampling_rows_shows():
    p, q = examinees(1, 1500), examinees(2, 1500)

    def fits(new, old):
        return [
            es.equate(d, method="mean")
            for d in (es.EG(new, old, **FORMS), es.NEAT(new, old, **FORMS, **ANCHOR))
        ]

    p.loc[:200, "anchor"] = np.nan
    rng = np.random.default_rng(0)
    with pytest.warns(es.EvenscoreWarning, match="Left out"):
        seed = es.compare(*fits(p, q)).seed[0]
        draws = [
            fits(*(f.sample(frac=1, replace=True, random_state=rng) for f in (p, q)))
            for _ in range(300)
        ]
    assert seed == pytest.approx(np.std([a.equated[0] - b.equated[0] for a, b in draws]), rel=0.12)


def test_the_largest_ratio_against_simulation():
    rng = np.random.default_rng(0)
    root = np.vander(np.linspace(-1, 1, 40), 5) @ rng.normal(size=(5, 5))
    covariance = root @ root.T
    largest = np.abs(rng.normal(size=(40_000, 5)) @ root.T / np.sqrt(np.diag(covariance))).max(
        axis=1
    )
    found = by_normal_theory(
        np.array([2.4]), covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    )
    assert (largest > found.critical).mean() == pytest.approx(0.05, abs=0.006)
    assert found.p_value == pytest.approx((largest > 2.4).mean(), rel=0.12)


def test_one_score_or_one_dimension_gives_the_normal_test():
    data = design("external")
    fits = [es.equate(data, method="mean", approach=name) for name in ("chained", "tucker")]
    for result in (es.compare(*fits, scores=(9, 9)), es.compare(*fits)):
        assert result.p_value == pytest.approx(
            chi2.sf((result.difference[9] / result.seed[9]) ** 2, 1), rel=0.1
        )


def test_a_real_difference_is_found_and_summarised():
    data = design("EG", size=5000)
    result = es.compare(es.equate(data), es.equate(data, method="identity"), scores=(5, 15))
    table, weights = result.table[5:16], data.counts_of(0)[5:16]
    assert result.p_value < 1e-6
    assert (table["band_upper"] < 0).any()
    assert (table["band_upper"] > table["upper"]).all()
    assert result.mean_difference == pytest.approx(np.average(table["difference"], weights=weights))
    assert result.rmsd**2 == pytest.approx(np.average(table["difference"] ** 2, weights=weights))
    assert result.rmse**2 == pytest.approx((table["difference"] ** 2).mean())


def test_other_ranges_and_directions_are_refused():
    p, q = examinees(1), examinees(2)
    fit, swapped = (
        es.equate(es.EG(*two, score="x", score_range=(0, 20))) for two in ((p, q), (q, p))
    )
    for other, reason in (
        (fit.inverse(), "opposite"),
        (swapped, "opposite"),
        (es.equate(design("EG")), "ranges"),
    ):
        with pytest.raises(es.DataError, match=reason):
            es.compare(fit, other)


def test_the_command_compares_saved_equatings_and_settings_alike(run):
    examinees(1).to_csv("p.csv")
    examinees(2).to_csv("q.csv")
    data = "eg p.csv q.csv --score x --range 0:20"
    run(f"equate {data} --out a.json")
    run(f"equate {data} --method linear --out b.json")
    saved = run("compare a.json b.json --scores 5:15 --json --out d.csv")
    direct = run(f"compare {data} --against '--method linear' --scores 5:15 --json")
    assert json.loads(saved.stdout) == json.loads(direct.stdout)
    assert pd.read_csv("d.csv")["tested"].sum() == 11
    assert "Global test" in run("compare a.json b.json --bootstrap 50").stdout
    assert run("compare a.json b.json --method linear").exit_code == 2


def grouped(shift, seed=0, size=2000):
    """Form X is `shift` points easier for group b."""
    frames = [
        examinees(seed + i, size).assign(group=np.resize(["a", "a", "b"], size)) for i in (1, 2)
    ]
    frames[0]["x"] = np.minimum(frames[0]["x"] + shift * (frames[0]["group"] == "b"), 20)
    return frames


def test_invariance_is_dorans_and_hollands_index():
    p, q = grouped(2)
    fit = es.equate(es.EG(p, q, **FORMS), method="linear")
    result = es.invariance(fit, "group", replicates=200)
    parts = [
        es.equate(es.EG(p[p["group"] == g], q[q["group"] == g], **FORMS), method="linear")
        for g in "ab"
    ]
    shares = p["group"].value_counts(normalize=True)[["a", "b"]]
    rmsd = np.sqrt(shares @ np.array([(part.equated - fit.equated) ** 2 for part in parts])) / q[
        "y"
    ].std(ddof=0)
    assert result.rmsd == pytest.approx(rmsd)
    assert result.remsd == pytest.approx(np.sqrt((rmsd[p["x"]] ** 2).mean()))
    assert result.p_value < 0.01
    others = [es.equate(es.EG(*grouped(2, 10 * s), **FORMS), method="linear") for s in range(1, 81)]
    spread = np.std([es.invariance(other, "group", replicates=2).remsd for other in others])
    assert result.remsd_se == pytest.approx(spread, rel=0.25)


def test_a_small_subgroup_is_named_and_left_out(run):
    p, q = grouped(0)
    p.loc[:9, "group"] = "rare"
    p.to_csv("p.csv")
    q.to_csv("q.csv")
    result = run(
        "invariance neat p.csv q.csv --score x --range 0:20 --anchor-range 0:8 --anchor-type external "
        "--by group --bootstrap 20 --out i.json"
    )
    assert "'rare' of p.csv has 10 examinees" in result.stdout
    assert "left out of the index: 'rare'" in result.stderr
    assert list(json.loads(Path("i.json").read_text())["shares"]) == ["a", "b"]


def test_dropping_a_few_rows_does_not_make_samples_independent():
    p, q = examinees(1, 2000, 0.3), examinees(2, 2000)
    chained = es.equate(es.NEAT(p, q, **FORMS, **ANCHOR))
    whole, fewer = (
        es.equate(es.NEAT(p[n:], q[n:], **FORMS, **ANCHOR), approach="pse") for n in (0, 3)
    )
    assert es.compare(chained, fewer).seed[5:18] == pytest.approx(
        es.compare(chained, whole).seed[5:18], rel=0.1
    )
