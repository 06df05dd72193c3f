"""Adding each examinee's equated score to a delimited file, and changing nothing else in it."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from evenscore.atomic import whole_file
from evenscore.equating.result import Equating
from evenscore.errors import DataError
from evenscore.files.delimited import HEAD_BYTES, MISSING_WORDS, Layout, find_layout
from evenscore.files.formats import READERS
from evenscore.files.reading import read_bytes
from evenscore.files.writing import check_output
from evenscore.scores.columns import MISSING, Source, matching_columns

_ROWS_AT_ONCE = 100_000
# A row's text as it stands in the file, its cells, and the line on which it ends.
Record = tuple[str, list[str], int]


def convert_file(
    fit: Equating, path: str | PathLike[str], *, score: str, out: str | PathLike[str]
) -> tuple[int, int]:
    """Write a CSV or TSV file again, with the column `equated` and, given a scale, `reported`.

    Returns how many rows were converted, and how many had no score and got an empty cell.
    """
    if Path(path).suffix.lower() in READERS:
        raise DataError(f"Only CSV and TSV files can be converted. Save {path} as one of those.")
    check_output(out, sorted({".csv", ".tsv", ".txt", Path(path).suffix.lower()} - {""}), [path])
    layout = find_layout(read_bytes(path, HEAD_BYTES), str(path), [score])
    Source(pd.DataFrame(columns=layout.columns), str(path)).column(score)
    # Plain UTF-8 keeps a byte-order mark as a character, so the output has one only if the input did.
    encoding = layout.encoding.removesuffix("_sig")
    converter = _Converter(fit, layout, score, str(path))
    with (
        Path(path).open(encoding=encoding, errors="surrogateescape", newline="") as lines,
        whole_file(out) as target,
    ):
        writer = io.TextIOWrapper(target, encoding, errors="surrogateescape", newline="")
        records = _records(lines, layout.delimiter, str(path))
        writer.writelines(text for text, _, _ in islice(records, layout.header_row))
        writer.write(converter.extended(next(records), converter.heading))
        while block := list(islice(records, _ROWS_AT_ONCE)):
            writer.write(converter.convert(block))
        writer.detach()
    return converter.converted, converter.without_score


def _records(lines: Iterable[str], delimiter: str, name: str) -> Iterator[Record]:
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    reader = csv.reader(noted(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield "".join(taken), cells, reader.line_num
            taken.clear()
    except (csv.Error, UnicodeError) as error:
        raise DataError(
            f"{name} cannot be read near line {reader.line_num}: {error}. Check its quotes."
        ) from None


class _Converter:
    def __init__(self, fit: Equating, layout: Layout, score: str, name: str) -> None:
        self._range, self._layout, self._score, self._name = (
            fit.conversion.source,
            layout,
            score,
            name,
        )
        self._place = matching_columns(layout.columns, score)[0]
        self.converted = self.without_score = 0
        cells = [cell for row in layout.first_rows for cell in row]
        has_points = any(
            "." in cell and cell.replace(".", "", 1).lstrip("-").isdecimal() for cell in cells
        )
        # Semicolons mark a spreadsheet that expects decimal commas, unless the file shows otherwise.
        mark = (
            "," if layout.delimiter == ";" and len(layout.columns) > 1 and not has_points else "."
        )
        self._delimiter = layout.delimiter
        if len(layout.columns) == 1 and self._range.step % 1 == 0:
            self._delimiter = "\t" if name.lower().endswith(".tsv") else ","
        added = {"equated": [f"{value:.6f}" for value in fit.equated]}
        if "reported" in fit.added_columns:
            added["reported"] = [f"{value:.10g}" for value in fit.added_columns["reported"]]
        for column in (column for column in added if matching_columns(layout.columns, column)):
            raise DataError(
                f"{name} already has a column {column!r}. Rename it, or convert the original file."
            )
        self.heading = self._delimiter.join(added)
        rows = [*zip(*added.values(), strict=True), [""] * len(added)]
        self._texts = [
            self._delimiter.join(cell.replace(".", mark) for cell in row) for row in rows
        ]

    def extended(self, record: Record, cell: str) -> str:
        text, cells, line = record
        if (lacking := len(self._layout.columns) - len(cells)) < 0:
            raise DataError(
                f"Line {line} of {self._name} has more cells than there are column names. Correct it."
            )
        body = text.rstrip("\r\n")
        return f"{body}{self._delimiter * (lacking + 1)}{cell}{text[len(body) :]}"

    def convert(self, block: list[Record]) -> str:
        cells = [row[self._place] if len(row) > self._place else "" for _, row, _ in block]
        codes, distinct = pd.factorize(np.array(cells, dtype=object))
        texts = [
            None if text.strip() in MISSING_WORDS else text.replace(",", ".") for text in distinct
        ]
        index = pd.Index([line for _, _, line in block], name="line")
        frame = pd.DataFrame({self._score: np.array(texts, dtype=object)[codes]}, index)
        positions = Source(frame, self._name).positions(self._score, self._range, None)
        filled = [any(row) for _, row, _ in block]
        self.converted += int(np.count_nonzero(positions != MISSING))
        self.without_score += int(np.count_nonzero((positions == MISSING) & filled))
        rows = zip(block, positions.tolist(), filled, strict=True)
        return "".join(
            self.extended(record, self._texts[at]) if is_row else record[0]
            for record, at, is_row in rows
        )
