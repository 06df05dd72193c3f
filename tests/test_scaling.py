"""Scale scores and cut scores."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import design, examinees

import evenscore as es


def test_halves_go_up_between_the_floor_and_the_ceiling():
    fit = es.equate(es.EG([1, 2, 3, 4], [2, 3, 3, 4], score_range=(0, 5)), method="mean")
    assert es.scale(fit, (1, -2), floor=-9, ceiling=9).table["reported"].tolist() == [
        -1,
        0,
        1,
        2,
        3,
        4,
    ]
    assert es.scale(fit, (0.1, 0.2), rounding=0.1).table["reported"].tolist() == [
        0.3,
        0.4,
        0.5,
        0.6,
        0.7,
        0.7,
    ]


def test_the_scale_see_is_that_of_the_bootstrap():
    fit = es.equate(design("EG", size=3000))
    table = es.scale(fit, lambda raw: 100 + raw + raw**2 / 10).table[4:17]
    replicates = es.bootstrap(fit, 1500).replicates[:, 4:17]
    assert table["scale"].to_numpy() == pytest.approx(
        100 + table["equated"] + table["equated"] ** 2 / 10, abs=0.03
    )
    assert table["scale_see"].to_numpy() == pytest.approx(
        (replicates + replicates**2 / 10).std(axis=0), rel=0.08
    )


def test_a_raw_cut_and_its_pass_rates():
    fit = es.equate(design("EG"))
    cut = es.cut_score(fit, 18).reporting["cut"]
    assert fit(cut["new_raw"] - 1) < 18 <= fit(cut["new_raw"])
    assert (cut["exact"], cut["see"]) == pytest.approx(
        (fit.inverse()(18), fit.inverse().see[18]), rel=0.02
    )
    assert cut["lowest"] <= cut["new_raw"] <= cut["highest"]
    assert cut["pass_rates"]["new"] == pytest.approx((examinees(0)["x"] >= cut["new_raw"]).mean())
    assert cut["pass_rates"]["old"] == pytest.approx((examinees(1000, 650)["y"] >= 18).mean())


@pytest.mark.parametrize("cut", range(215, 500, 23))
def test_a_scale_cut_passes_those_whose_reported_score_reaches_it(cut):
    fit = es.scale(
        es.equate(design("EG")), lambda raw: np.maximum(200, 180 + 12 * raw), rounding=10
    )
    passing = fit.table.query("reported >= @cut")["score"]
    assert es.cut_score(fit, cut, on_scale=True).reporting["cut"]["new_raw"] == passing.iloc[0]


def test_from_a_scale_table_to_a_scored_file(run):
    examinees(1).to_csv("p.csv", index=False)
    examinees(2).to_csv("q.csv", index=False)
    old = pd.DataFrame({"Score": range(21), "Scale": 50 + 2.5 * np.arange(21)})
    old[::-1].to_csv("scale.csv", sep=";", decimal=",", index=False)
    line = "equate eg p.csv q.csv --score x --range 0:20 --scale scale.csv"
    printed = run(f"{line} --scale-cut 80 --out a.json").stdout
    loaded = es.load("a.json")
    assert printed == f"{loaded}\n"
    assert loaded.table["scale"].to_numpy() == pytest.approx(50 + 2.5 * loaded.equated)
    run("convert a.json p.csv --score x --out scored.csv")
    scored = pd.read_csv("scored.csv")
    assert scored["reported"].tolist() == loaded.table["reported"][scored["x"]].tolist()
    assert (scored["reported"] >= 80).mean() == pytest.approx(
        loaded.reporting["cut"]["pass_rates"]["new"]
    )
    assert "one of the input files" in run(f"{line} --out scale.csv").stderr
    old.drop(index=7).to_csv("scale.csv", index=False)
    assert "Check 7" in run(line).stderr


def test_a_remote_noisy_row_does_not_set_the_cuts_limit():
    fit = es.equate(design("EG"))
    noisy = replace(fit, see=np.where(fit.scores == 2, 20, fit.see))
    assert es.cut_score(noisy, 18).reporting["cut"] == es.cut_score(fit, 18).reporting["cut"]
