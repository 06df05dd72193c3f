"""Other programs' files, and scoring a file of examinees."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import examinees, needs_shared, shared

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
        ("id,score\n1,4\n2,10\n", "out.csv", "outside the range 0:9: 10 in line 3"),
        ("id,score\n1,4\n2,absent\n", "out.csv", "'absent' in line 3"),
        ("id,score\n1,4,5\n2,3\n", "out.csv", "Line 2"),
        ('id,score\n"1,4\n2,3\n', "out.csv", "never closed"),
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


@pytest.fixture
def roster(run):
    """A saved equating, examinees with awkward cells, and their equated scores."""
    fit = es.scale(es.equate(es.SG(examinees(1), score_range=(0, 30))), (2, 100))
    fit.save("a.json")
    cells = {"id": ["007", "NA", "=1+1"], "x": [3, 99, 20], "n": [1.5, None, 2]}
    return pd.DataFrame(cells), pytest.approx([fit(3), np.nan, fit(20)], abs=1e-6, nan_ok=True)


def test_a_workbook_keeps_its_title_formats_and_other_sheets(run, roster):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Data")
    for row in (["Spring"], [], ["id", "x"], [7, 3], ["NA", None], ["=A4+1", 20]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    sheet.merge_cells("A1:H1")
    book.save("in.xlsx")
    assert run("convert a.json in.xlsx --score x --out out.xlsx").exit_code == 0
    scored = openpyxl.load_workbook("out.xlsx")
    rows = list(scored["Data"].values)
    assert (scored.sheetnames, scored["Data"]["A4"].number_format) == (["Sheet", "Data"], "000")
    assert [row[:2] for row in rows] == [row[:2] for row in sheet.values]
    assert rows[2][2:5] == ("equated", "scale", "reported")
    assert np.array([row[2] for row in rows[3:]], float) == roster[1]


def test_spss_keeps_its_labels_and_missing_codes(run, roster):
    labels = {"missing_ranges": {"x": [99]}, "variable_value_labels": {"x": {99: "absent"}}}
    dated = roster[0].assign(day=pd.Timestamp("2026-05-04").date())
    pyreadstat.write_sav(dated, "in.sav", column_labels={"x": "Total"}, **labels)
    for out in ("out.sav", "out.csv"):
        assert "no equated score: 1" in run(f"convert a.json in.sav --score x --out {out}").stderr
    (before, was), (after, now) = (
        pyreadstat.read_sav(name, user_missing=True) for name in ("in.sav", "out.sav")
    )
    pd.testing.assert_frame_equal(after[before.columns], before)
    assert (now.missing_ranges, now.value_labels) == (was.missing_ranges, was.value_labels)
    assert now.column_names_to_labels["x"] == "Total"
    assert after["equated"].to_numpy() == roster[1]
    written = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert written[["id", "x"]].to_numpy().tolist() == [["007", "3"], ["NA", "99"], ["'=1+1", "20"]]


@pytest.mark.parametrize("kind", ["parquet", "dta"])
def test_other_formats_are_scored_as_themselves(kind, run, roster):
    read = pd.read_parquet if kind == "parquet" else lambda name: pyreadstat.read_dta(name)[0]
    WRITERS[kind](roster[0], f"in.{kind}")
    line = f"convert a.json in.{kind} --score x --out out.{kind}"
    assert "99 in row 2" in run(line).stderr
    assert not list(Path().glob("*out*"))
    WRITERS[kind](roster[0].replace(99, np.nan), f"in.{kind}")
    assert run(line).exit_code == 0
    pd.testing.assert_frame_equal(read(f"out.{kind}").iloc[:, :3], read(f"in.{kind}"))
    assert read(f"out.{kind}")["equated"].to_numpy() == roster[1]


@needs_shared
def test_the_whole_job_from_three_kinds_of_file(run):
    def titled(frame, path):
        Path(path).write_text("Form results;;\n" + frame.to_csv(sep=";", index=False))

    options = "--score total --range 0:36 --anchor-range 0:12 --anchor-type internal"
    options += " --scale-formula 2.5,100 --scale-cut 150"
    fits = []
    for kind, write in (("csv", titled), ("xlsx", with_title), ("sav", pyreadstat.write_sav)):
        for form in "xy":
            write(shared(f"kb36_{form}"), f"{form}.{kind}")
        run(f"equate neat x.{kind} y.{kind} {options} --out {kind}.json --report {kind}.html")
        run(f"convert {kind}.json x.{kind} --score total --out scored.{kind}")
        fits.append(fit := es.load(f"{kind}.json"))
        scored = es.read_table(f"scored.{kind}", ["reported"])["reported"]
        assert scored.tolist() == fit.table["reported"][shared("kb36_x")["total"]].tolist()
        assert "19 on the new form" in Path(f"{kind}.html").read_text("utf-8")
        pd.testing.assert_frame_equal(fit.table, fits[0].table)
        assert fit.reporting == fits[0].reporting


def test_a_thousand_is_never_read_as_one(run):
    scores = np.arange(0, 1501, 3)
    es.equate(es.EG(scores, scores, score_range=(0, 1500)), method="mean").save("a.json")
    Path("in.csv").write_text('id,x\n1,"1,200"\n2,"1,000"\n')
    line = "convert a.json in.csv --score x --out out.csv"
    assert "1,000 in line 3" in run(line).stderr
    run(f"{line} --decimal .")
    assert pd.read_csv("out.csv")["equated"].tolist() == [1200, 1000]


def test_loose_rows_are_scored_and_an_open_quote_is_not(run, roster):
    Path("in.csv").write_text('id,x\n"Bob" Smith,3,\nAl\n')
    run("convert a.json in.csv --score x --out out.csv")
    assert re.fullmatch(r'.*\n"Bob" Smith,3(,[\d.]+){3},\nAl,,,,\n', Path("out.csv").read_text())
    assert "cannot be a .tsv" in run("convert a.json in.csv --score x --out out.tsv").stderr
    Path("in.csv").write_text('id,x\n1,3\n"Bob,3\nAl,4\n')
    assert "line 3 is never closed" in run("convert a.json in.csv --score x --out o.csv").stderr


def test_parquet_keeps_its_index_long_numbers_and_time_zones_in_a_sheet(run, roster):
    moment = pd.Timestamp("2026-05-04 09:00", tz="UTC")
    frame = pd.DataFrame({"id": [12345678901234567, 2], "x": [3, 4], "at": moment})
    frame.set_index("id").to_parquet("in.parquet")
    run("convert a.json in.parquet --score x --out out.xlsx")
    rows = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert [row[:3] for row in rows[1:]] == [
        ("12345678901234567", 3, str(moment)),
        (2, 4, str(moment)),
    ]
