"""Scoring a delimited file as a stream, with each row's own text kept."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, tee
from os import PathLike
from pathlib import Path

import pandas as pd

from evenscore.atomic import whole_file
from evenscore.errors import DataError, SettingError
from evenscore.files.delimited import (
    HEAD_BYTES,
    MISSING_WORDS,
    Layout,
    ambiguous,
    find_layout,
    number_readings,
)
from evenscore.files.reading import read_bytes
from evenscore.files.scoring.scorer import Scorer
from evenscore.scores.columns import MISSING

_ROWS_AT_ONCE = 10_000


def score_text(scorer: Scorer, path: Path, out: str | PathLike[str], decimal: str | None) -> None:
    layout = find_layout(read_bytes(path, HEAD_BYTES), scorer.name, [scorer.score])
    extender = _Extender(scorer, layout, decimal)
    suffix, has_tabs = Path(out).suffix.lower(), layout.delimiter == "\t"
    is_renamed = suffix != path.suffix.lower() and len(layout.columns) > 1
    if is_renamed and suffix == (".csv" if has_tabs else ".tsv"):
        raise SettingError(
            f"The scored file keeps the separators of {path}, so it cannot be a {suffix} file."
        )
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
    # The empty line at the end is a row of its own, unless a quote is still open.
    reader, done = csv.reader(chain(parsed, [""]), delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            taken, done = reader.line_num - done, reader.line_num
            if taken == 1:
                yield next(kept, ""), cells, done
            elif len(texts := list(islice(kept, taken))) == taken:
                yield "".join(texts), cells, done
            else:
                raise csv.Error(f"the quote in line {done - taken + 1} is never closed")
    except (csv.Error, UnicodeError) as error:
        raise DataError(
            f"{name} cannot be read near line {done + 1}: {error}. Look for a stray quote, or a very "
            "long cell."
        ) from None


class _Extender:
    def __init__(self, scorer: Scorer, layout: Layout, decimal: str | None) -> None:
        self._scorer, self._layout = scorer, layout
        self._marks = decimal or ".,"
        self._place, self._delimiter = scorer.place_among(layout.columns), layout.delimiter
        cells = [cell for row in layout.first_rows for cell in row]
        has_points = any(
            "." in cell and cell.replace(".", "", 1).lstrip("-").isdecimal() for cell in cells
        )
        is_single, has_commas = len(layout.columns) == 1, any("," in cell for cell in cells)
        if is_single and not has_commas:
            self._delimiter = "\t" if scorer.name.lower().endswith(".tsv") else ","
        # Semicolons mark a spreadsheet that expects decimal commas, unless the file shows otherwise.
        usual = "," if self._delimiter == ";" and not has_points else "."
        mark = "." if self._delimiter == "," else decimal or usual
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
                body, ending = self._evened(body, ending, cells, line)
                cells.extend([""] * width)
            if (position := known.get(cells[place])) is None:
                position = known[cells[place]] = self._position(cells[place], line)
            tally[position != MISSING] += 1
            yield f"{body}{tails[position]}{ending}"

    def _evened(self, body: str, ending: str, cells: list[str], line: int) -> tuple[str, str]:
        """A short row is filled up, and separators after the last column move behind the new cells."""
        extra = self._delimiter * (len(cells) - len(self._layout.columns))
        if not body.endswith(extra):
            raise DataError(
                f"Line {line} of {self._scorer.name} has more cells than there are column names. "
                "Correct it."
            )
        lacking = self._delimiter * (len(self._layout.columns) - len(cells))
        return body.removesuffix(extra) + lacking, extra + ending

    def _position(self, cell: str, line: int) -> int:
        """Where 1,000 can be read two ways, the range can still rule one out."""
        if (cell := cell.strip()) in MISSING_WORDS:
            return MISSING

        def position(score: object) -> int:
            return int(self._scorer.positions(pd.Series([score], pd.Index([line], name="line")))[0])

        is_plain = self._marks != "," and self._layout.delimiter != ";" and "," not in cell
        readings = number_readings(pd.Series([cell]), "." if is_plain else self._marks)
        found = set()
        for reading in readings:
            with suppress(DataError):
                found.add(position(reading[0]))
        if len(found) > 1:
            raise ambiguous(self._scorer.score, self._scorer.name, f"{cell} in line {line}")
        return found.pop() if found else position(readings[0][0] if readings else cell)
