"""Both forms in one file, and wide frequency tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import examinees

import evenscore as es

ANCHOR = "--range 0:20 --anchor-range 0:8 --anchor-type external"


@pytest.fixture
def table(run):
    for name, seed in (("p", 1), ("q", 2)):
        examinees(seed).rename(columns={"x": "score"}).to_csv(f"{name}.csv", index=False)

    def of(line):
        result = run(f"equate {line} --out table.csv")
        assert result.exit_code == 0, result.stderr
        return Path("table.csv").read_text()

    return of


def stacked(*labels):
    parts = [
        pd.read_csv(f"{name}.csv").assign(Form=v) for name, v in zip("pqq", labels, strict=False)
    ]
    return pd.concat(parts).sample(frac=1, random_state=1)


def test_a_form_column(table, run):
    expected = table(f"neat p.csv q.csv {ANCHOR}")
    stacked("New ", "old").to_csv("both.csv", index=False)
    assert table(f"neat both.csv --form form {ANCHOR}") == expected
    stacked(2, 1, 3).to_csv("both.csv", index=False)
    line = f"neat both.csv --form form {ANCHOR}"
    assert "has the values '1', '2', '3'" in run(f"equate {line}").stderr
    assert table(f"{line} --form-value 2 --form-value 1") == expected
    assert "Left out 600 rows" in run(f"equate {line} --form-value 2 --form-value 1").stderr
    assert "No row has the form '4'" in run(f"equate {line} --form-value 4 --form-value 1").stderr


def test_items_of_both_forms_in_one_file(table):
    rng = np.random.default_rng(0)
    x, y = (
        pd.DataFrame(1 * (rng.normal(size=(300, 1)) > rng.normal(size=(300, 9))), columns=names)
        for names in ([f"q{i}" for i in range(start, start + 9)] for start in (0, 6))
    )
    x.to_csv("x.csv", index=False)
    y.to_csv("y.csv", index=False)
    pd.concat([x.assign(form="X"), y.assign(form="Y")]).to_csv("both.csv", index=False)
    options = "--items 'q*' --anchor-type internal"
    assert table(f"neat both.csv --form form {options}") == table(f"neat x.csv y.csv {options}")


def test_a_column_of_counts_for_each_form(table):
    wide = pd.crosstab(*(stacked("B", "A")[name].to_numpy() for name in ("score", "Form")))
    wide.rename_axis("score").to_csv("wide.csv")
    expected = table("eg p.csv q.csv --range 0:20")
    assert table("eg wide.csv --count B --count A --range 0:20") == expected
    assert table("eg wide.csv --wide --form-value B --form-value A --range 0:20") == expected


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_totals_by_anchor_scores_with_margins_and_empty_cells(table, run, suffix):
    def write(name, slip=0):
        rows = pd.read_csv(f"{name}.csv")
        wide = pd.crosstab(rows["score"], rows["anchor"], margins=True, margins_name="Total")
        wide.iloc[5, 2] += slip
        wide = wide.replace(0, None).rename_axis(index=None, columns=None)
        wide.to_excel(f"{name}w.xlsx") if suffix == "xlsx" else wide.to_csv(f"{name}w.csv", sep=";")

    write("p")
    write("q")
    line = f"neat pw.{suffix} qw.{suffix} --wide {ANCHOR}"
    assert table(line) == table(f"neat p.csv q.csv {ANCHOR}")
    write("q", slip=1)
    assert "is not the sum" in run(f"equate {line}").stderr


def test_labels_that_look_like_numbers_are_told_apart(table):
    stacked("2024.1", "01", "2024.10").to_csv("both.csv", index=False)
    line = f"neat both.csv --form form --form-value 2024.1 --form-value 01 {ANCHOR}"
    assert table(line) == table(f"neat p.csv q.csv {ANCHOR}")


def test_a_crosstab_has_its_scores_in_the_index():
    rows = examinees(1)
    wide, expected = pd.crosstab(rows["x"], rows["y"]), es.SG(rows, score_range=(0, 30))
    for table in (wide, wide.rename_axis(index=None), wide.reset_index()):
        data = es.SG(es.from_wide(table, "x", "y"), count="count", score_range=(0, 30))
        assert np.array_equal(data.samples[0].counts, expected.samples[0].counts)
    with pytest.raises(es.DataError, match="repeats a value"):
        es.from_wide(wide.rename_axis(index=None).rename(columns=str), "x", "y")
