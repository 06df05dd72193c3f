"""Other programs' files, and scoring a file of examinees."""

from pathlib import Path

import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import examinees

import evenscore as es
from evenscore.files.writing import table_bytes


def with_title(frame, path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame({"About": ["Spring form"]}).to_excel(book, sheet_name="Notes")
        frame.rename(columns={"x": " X "}).to_excel(
            book, sheet_name="Data", startrow=2, index=False
        )
        book.sheets["Data"].write(0, 0, "Results, 2026")


WRITERS = {
    "xlsx": with_title,
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": lambda frame, path: pyreadstat.write_sav(
        frame.fillna(99), path, missing_ranges={"x": [99]}
    ),
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_gives_the_table_of_the_csv(kind, run):
    frame = examinees(1)[["x", "y"]].astype(float)
    frame.loc[3, "x"] = None
    frame.to_csv("a.csv", index=False)
    WRITERS[kind](frame, f"a.{kind}")
    for source in ("csv", kind):
        result = run(f"equate sg a.{source} --range 0:20 --range 0:30 --out {source}.csv")
        assert "Left out 1 examinee" in result.stderr
    assert Path(f"{kind}.csv").read_text() == Path("csv.csv").read_text()
    Path(f"a.{kind}").write_bytes(Path(f"a.{kind}").read_bytes()[:300])
    assert f"cannot be read as a .{kind} file" in run(f"equate sg a.{kind} --range 0:30").stderr


def test_a_workbook_names_its_own_rows_and_asks_between_sheets(run):
    with_title(pd.DataFrame({"x": [1, 77], "y": [1, 2]}), "a.xlsx")
    assert "77 in row 5" in run("equate sg a.xlsx --range 0:30").stderr
    with pd.ExcelWriter("b.xlsx", engine="xlsxwriter") as book:
        for year in ("2025", "2026"):
            examinees(1).to_excel(book, sheet_name=year)
    assert "'2025', '2026' of b.xlsx could each be" in run("equate sg b.xlsx --range 0:30").stderr


def test_polars_frames():
    frame = examinees(1)
    tables = [
        es.equate(es.SG(f, score_range=(0, 30))).table for f in (frame, pl.from_pandas(frame))
    ]
    pd.testing.assert_frame_equal(*tables)


def test_names_stay_text_in_spreadsheets(tmp_path):
    table = pd.DataFrame({"item": ["=1+1"], "b": [-0.5]})
    assert table_bytes(table, "a.csv") == b"item,b\n'=1+1,-0.5\n"
    (tmp_path / "a.xlsx").write_bytes(table_bytes(table, "a.xlsx"))
    assert es.read_table(tmp_path / "a.xlsx").to_dict("list") == table.to_dict("list")


@pytest.fixture
def shifted(run):
    """A saved equating that adds 1.5 points."""
    es.equate(es.EG([1, 2, 3, 4], [3, 4, 4, 5], score_range=(0, 9)), method="mean").save("a.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_converting_keeps_every_other_byte(encoding, delimiter, mark, run, shifted):
    def text(*added):
        rows = ["id|Score|name", '007|4|"Bj\xf6rk|\r\n""B"""', "008|NA|=x", "009|0|"]
        lines = [
            row + (f"|{cell}" if cell is not None else "")
            for row, cell in zip(rows, added, strict=True)
        ]
        return (
            "\r\n".join(["Spring", *lines[:3], "", lines[3]])
            .replace("|", delimiter)
            .encode(encoding)
        )

    Path("in.csv").write_bytes(text(*[None] * 4))
    result = run("convert a.json in.csv --score score --out out.csv")
    assert Path("out.csv").read_bytes() == text("equated", f"5{mark}500000", "", f"1{mark}500000")
    assert (result.stdout, result.stderr[-3:]) == ("Converted 2 scores.\n", "1.\n")


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("id,score\n1,4\n2,10\n", "out.csv", "outside the range 0:9: '10' in line 3"),
        ("id,score\n1,4\n2,absent\n", "out.csv", "'absent' in line 3"),
        ("id,score\n1,4,5\n2,3\n", "out.csv", "Line 2"),
        ('id,score\n"1,4\n2,3\n', "out.csv", "quotes"),
        ("id,total\n1,4\n", "out.csv", "no column 'score'"),
        ("score,equated\n1,4\n", "out.csv", "already has"),
        ("id,score\n1,4\n", "in.csv", "one of the input files"),
        ("id,score\n1,4\n", "a.json", "one of the input files"),
    ],
)
def test_a_file_that_cannot_be_converted_leaves_nothing(content, out, message, run, shifted):
    Path("in.csv").write_text(content)
    result = run(f"convert a.json in.csv --score score --out {out}")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert {path.name for path in Path().iterdir()} == {"a.json", "in.csv"}
    assert Path("in.csv").read_text() == content
