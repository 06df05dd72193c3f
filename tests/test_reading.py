"""Files as people save them."""

import pandas as pd
import pytest

import evenscore as es

ROWS = [["poäng", "n", "note"], ["0.5", "850", "a"], ["1", "1200", "é"], ["1.5", "7", ""]]


def written(delimiter=",", decimal=".", above="", end="\n", below=""):
    lines = [delimiter.join(cell.replace(".", decimal) for cell in row) for row in ROWS]
    return above + end.join(lines) + end + below


def counts(path, content, **options):
    path.write_bytes(content)
    frame = es.read_table(path, ["Poäng", "n"], **options)
    return (
        es.EG(frame, frame, score="Poäng", count="n", score_range=(0, 2, 0.5)).counts_of(0).tolist()
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        written(),
        written("\t", end="\r\n"),
        written(";", ",", above="Spring form, 2026\n\n", below=";;\n\n"),
        written(", ", above="sep=,\n").replace("poäng", " POÄNG "),
    ],
)
def test_the_same_table_however_it_is_saved(text, encoding, tmp_path):
    assert counts(tmp_path / "a.csv", text.encode(encoding)) == [0, 850, 1200, 7, 0]


@pytest.mark.parametrize(
    ("text", "decimal"),
    [
        (written(";", ",").replace("1200", "1.200"), ","),
        (written().replace("1200", '"1,200"'), "."),
    ],
)
def test_a_mark_that_could_separate_thousands_needs_saying(text, decimal, tmp_path):
    with pytest.raises(es.DataError, match=r"numbers like 1.200.*--decimal"):
        counts(tmp_path / "a.csv", text.encode())
    assert counts(tmp_path / "a.csv", text.encode(), decimal=decimal) == [0, 850, 1200, 7, 0]


def test_messages_count_the_lines_of_the_file(tmp_path):
    text = written(above="Title\n\n", below="\n9,1,x\n")
    with pytest.raises(es.DataError, match="9 in line 8"):
        counts(tmp_path / "a.csv", text.encode())


def test_row_numbers_without_a_name(tmp_path):
    frame = pd.DataFrame({"q1": [0, 1], "q2": [1, 1], "q3": [1, 0]})
    frame.to_csv(tmp_path / "a.csv")
    assert es.read_table(tmp_path / "a.csv")[list(frame)].to_dict("list") == frame.to_dict("list")
