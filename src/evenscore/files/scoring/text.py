"""Scoring a delimited file as a stream, with each row's own text kept."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from os import PathLike
from pathlib import Path

import pandas as pd

from evenscore.atomic import whole_file
from evenscore.errors import DataError
from evenscore.files.delimited import HEAD_BYTES, MISSING_WORDS, Layout, find_layout
from evenscore.files.reading import read_bytes
from evenscore.files.scoring.scorer import Scorer
from evenscore.scores.columns import MISSING

_ROWS_AT_ONCE = 10_000


def score_text(scorer: Scorer, path: Path, out: str | PathLike[str]) -> None:
    layout = find_layout(read_bytes(path, HEAD_BYTES), scorer.name, [scorer.score])
    extender = _Extender(scorer, layout)
    # Plain UTF-8 keeps a byte-order mark as a character, so the output has one only if the input did.
    encoding = layout.encoding.removesuffix("_sig")
    with (
        path.open(encoding=encoding, errors="surrogateescape", newline="") as lines,
        whole_file(out) as target,
    ):
        writer = io.TextIOWrapper(target, encoding, errors="surrogateescape", newline="")
        rows = extender.scored(_records(lines, layout.delimiter, scorer.name))
        while block := "".join(islice(rows, _ROWS_AT_ONCE)):
            writer.write(block)
        writer.detach()


def _records(
    lines: Iterable[str], delimiter: str, name: str
) -> Iterator[tuple[str, list[str], int]]:
    """Each row's text as it stands in the file, its cells, and the line on which it ends."""
    parsed, kept = tee(lines)
    reader, done = csv.reader(parsed, delimiter=delimiter, skipinitialspace=True, strict=True), 0
    try:
        for cells in reader:
            taken, done = reader.line_num - done, reader.line_num
            yield next(kept) if taken == 1 else "".join(islice(kept, taken)), cells, done
    except (csv.Error, UnicodeError) as error:
        raise DataError(
            f"{name} cannot be read near line {reader.line_num}: {error}. Check its quotes."
        ) from None


class _Extender:
    def __init__(self, scorer: Scorer, layout: Layout) -> None:
        self._scorer, self._layout = scorer, layout
        self._place, self._delimiter = scorer.place_among(layout.columns), layout.delimiter
        cells = [cell for row in layout.first_rows for cell in row]
        has_points = any(
            "." in cell and cell.replace(".", "", 1).lstrip("-").isdecimal() for cell in cells
        )
        is_single, has_commas = len(layout.columns) == 1, any("," in cell for cell in cells)
        if is_single and not has_commas:
            self._delimiter = "\t" if scorer.name.lower().endswith(".tsv") else ","
        # Semicolons mark a spreadsheet that expects decimal commas, unless the file shows otherwise.
        mark = "," if self._delimiter == ";" and not has_points else "."
        columns = [
            [f"{v:.10g}" if name == "reported" else f"{v:.6f}" for v in values[:-1]] + [""]
            for name, values in scorer.added.items()
        ]
        self._tails = [
            self._tail(cell.replace(".", mark) for cell in row)
            for row in zip(*columns, strict=True)
        ]

    def _tail(self, cells: Iterable[str]) -> str:
        return "".join(self._delimiter + cell for cell in cells)

    def scored(self, records: Iterator[tuple[str, list[str], int]]) -> Iterator[str]:
        """Each row's text, with its new cells before the line ending."""
        *titles, (header, _, _) = islice(records, self._layout.header_row + 1)
        yield from (text for text, _, _ in titles)
        body = header.rstrip("\r\n")
        yield body + self._tail(self._scorer.added) + header[len(body) :]
        place, width, tails, tally = (
            self._place,
            len(self._layout.columns),
            self._tails,
            self._scorer.tally,
        )
        known: dict[str, int] = {}
        for text, cells, line in records:
            if not any(cells):
                yield text
                continue
            body = text.rstrip("\r\n")
            ending = text[len(body) :]
            if len(cells) != width:
                body += self._delimiter * self._lacking(cells, line)
                cells.extend([""] * width)
            if (position := known.get(cells[place])) is None:
                position = known[cells[place]] = self._position(cells[place], line)
            tally[position != MISSING] += 1
            yield f"{body}{tails[position]}{ending}"

    def _lacking(self, cells: list[str], line: int) -> int:
        if len(cells) > len(self._layout.columns):
            raise DataError(
                f"Line {line} of {self._scorer.name} has more cells than there are column names. "
                "Correct it."
            )
        return len(self._layout.columns) - len(cells)

    def _position(self, cell: str, line: int) -> int:
        if cell.strip() in MISSING_WORDS:
            return MISSING
        score = pd.Series([cell.replace(",", ".")], pd.Index([line], name="line"), dtype=object)
        return int(self._scorer.positions(score)[0])
