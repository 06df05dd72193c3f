"""Reading CSV and TSV files as people save them."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd

from evenscore.arrays import Array
from evenscore.errors import DataError
from evenscore.scores.columns import column_key, matching_columns

MISSING_WORDS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "."]
# The first wins a tie: under a single name, a comma can only be a decimal one.
_DELIMITERS = ";,\t|"
HEAD_BYTES = 1 << 16
_HEAD_LINES = 200
_THOUSANDS = r"[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+"


@dataclass(frozen=True)
class Layout:
    """How a file is written. `header_row` counts the rows above the column names."""

    encoding: str
    delimiter: str
    header_row: int
    columns: list[str]
    first_rows: list[list[str]]


def find_layout(head: bytes, name: str, wanted: Sequence[str]) -> Layout:
    """From the start of a file. The header is the first row that names most `wanted` columns."""
    head = (
        head
        if len(head) < HEAD_BYTES
        else head[: head.rfind(b"\n", 0, HEAD_BYTES) // 2 * 2 or None]
    )
    match = charset_normalizer.from_bytes(
        head, cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if match is None or "\0" in str(match):
        raise DataError(f"{name} is not a text file. Save it as CSV, or give it its own extension.")
    keys = {column_key(column) for column in wanted}
    layouts = []
    for delimiter in _DELIMITERS:
        try:
            reader = csv.reader(
                io.StringIO(str(match), None), delimiter=delimiter, skipinitialspace=True
            )
            rows = list(islice(reader, _HEAD_LINES))
        except csv.Error as error:
            raise DataError(f"{name} cannot be read as CSV: {error}. Check its quotes.") from None
        if any(cell.strip() for row in rows for cell in row):
            row, fitness = header_row(rows, keys)
            layouts.append((fitness, delimiter, row, rows))
    if not layouts:
        raise DataError(f"{name} is empty. It needs a row of column names, and rows of scores.")
    _, delimiter, row, rows = max(layouts, key=lambda layout: layout[0])
    encoding = "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding
    return Layout(encoding, delimiter, row, [cell.strip() for cell in rows[row]], rows[row + 1 :])


def header_row(rows: Sequence[Sequence[Any]], keys: set[str]) -> tuple[int, tuple[int, int]]:
    """The first full row among those with the most of these column names, and those two counts.

    A header may lack one name, as over row numbers.
    """

    def fitness(row: Sequence[Any]) -> tuple[int, int]:
        cells = [column_key(cell) for cell in row if str(cell).strip()]
        return len(keys.intersection(cells)), len(cells)

    scores = [fitness(row) for row in rows]
    named, filled = max(scores)
    least = (named, filled - 1 if filled > 2 else filled)
    return next(i for i, score in enumerate(scores) if score >= least), (named, filled)


def read_delimited(
    content: bytes,
    path: Path | None,
    name: str,
    wanted: Sequence[str],
    labels: Sequence[str],
    decimal: str | None,
) -> pd.DataFrame:
    """The index holds each row's line in the file. With a `path`, its first bytes are enough."""
    layout = find_layout(content[:HEAD_BYTES], name, [*wanted, *labels])
    as_text = {i for label in labels for i in matching_columns(layout.columns, label)}
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        try:
            frame = pd.read_csv(
                path or io.BytesIO(content),
                compression=None,
                sep=layout.delimiter,
                encoding=layout.encoding,
                encoding_errors="backslashreplace",
                header=layout.header_row,
                index_col=False,
                dtype=dict.fromkeys(as_text, str) or None,
                skip_blank_lines=False,
                # It slows the reading by a third, and numbers are read with their spaces anyway.
                skipinitialspace=layout.delimiter.encode() + b" " in content.replace(b"\0", b""),
                keep_default_na=False,
                na_values=MISSING_WORDS,
                decimal=decimal or ".",
            )
        except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
            line = re.search(r"line \d+", str(error))
            raise DataError(
                f"{name} has rows that do not match its {len(layout.columns)} column names "
                f"(see {line[0] if line else 'its first rows'}). Check "
                "for a missing name, a stray quote, or a decimal comma in a comma-separated file."
            ) from None
    frame.columns = pd.Index(layout.columns)
    frame.index = pd.RangeIndex(
        layout.header_row + 2, layout.header_row + 2 + len(frame), name="line"
    )
    keys = {column_key(column) for column in wanted}
    for i, column in enumerate(layout.columns):
        if (column_key(column) in keys or not keys) and i not in as_text:
            if decimal is None:
                _check_grouped_digits(layout, i, name)
            if (numbers := _marked_numbers(frame.iloc[:, i], name, decimal)) is not None:
                frame.isetitem(i, numbers)
    return frame


def _check_grouped_digits(layout: Layout, column: int, name: str) -> None:
    """Where semicolons separate the cells, 1.200 beside 850 may well be twelve hundred."""
    cells = [row[column].strip() for row in layout.first_rows if len(row) > column]
    dotted = [cell for cell in cells if "." in cell and cell != "."]
    is_grouped = all(re.fullmatch(_THOUSANDS.format(r"\."), cell) for cell in dotted)
    if layout.delimiter == ";" and dotted and is_grouped and any(map(str.isdecimal, cells)):
        raise ambiguous(layout.columns[column], name, dotted[0])


def _marked_numbers(column: "pd.Series[Any]", name: str, decimal: str | None) -> Array | None:
    """The column as numbers, if it is text only because of decimal commas or grouped thousands."""
    if column.dtype.kind != "O":
        return None
    codes, distinct = pd.factorize(column)
    texts = pd.Series(distinct, dtype=object).astype(str).str.strip()
    texts = texts.mask(texts.isin(MISSING_WORDS), "")
    readings = number_readings(texts, decimal or ".,")
    if len(readings) == 2 and not np.array_equal(readings[0], readings[1], equal_nan=True):
        raise ambiguous(column.name, name, texts[texts.str.contains("[.,]")].iloc[0])
    return np.append(readings[0], np.nan)[codes] if readings else None


def number_readings(texts: "pd.Series[str]", marks: str) -> list[Array]:
    """The texts as numbers, under each of these decimal marks that fits them all."""
    readings = []
    for mark in marks:
        grouping = "[ \u00a0\u202f'" + ("," if mark == "." else ".") + "]"
        pattern = rf"(?:{_THOUSANDS.format(grouping)}|[+-]?\d*)(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?"
        if texts.str.fullmatch(pattern).all():
            plain = texts.str.replace(grouping, "", regex=True).str.replace(",", ".")
            numbers = pd.to_numeric(plain, errors="coerce").to_numpy(float)
            # What only looks like a number, such as a lone dash, must not pass as missing.
            if np.array_equal(np.isnan(numbers), texts == ""):
                readings.append(numbers)
    return readings


def ambiguous(column: object, name: str, value: str) -> DataError:
    return DataError(
        f"Column {column!r} of {name} has numbers like {value}, whose mark may separate thousands or "
        "decimals. Say which mark is the decimal one, with --decimal . or --decimal ,"
    )
