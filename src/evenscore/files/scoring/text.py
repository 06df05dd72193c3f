"""Scoring a delimited file as a stream, with each row's own text kept."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, repeat, tee
from operator import attrgetter
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from evenscore.atomic import whole_file
from evenscore.errors import DataError
from evenscore.files.delimited import HEAD_BYTES, MISSING_WORDS, Layout, find_layout
from evenscore.files.reading import read_bytes
from evenscore.files.scoring.scorer import Scorer

_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class _Block:
    """Some rows: their text as it stands in the file, their cells, and the lines on which they end."""

    texts: Sequence[str]
    cells: Sequence[Sequence[str]]
    lines: Sequence[int]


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
        blocks = _blocks(lines, layout, scorer.name)
        writer.write(extender.headed(next(blocks)))
        writer.writelines(map(extender.scored, blocks))
        writer.detach()


def _blocks(lines: Iterable[str], layout: Layout, name: str) -> Iterator[_Block]:
    """The first ends with the header."""
    parsed, kept = tee(lines)
    reader = csv.reader(parsed, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    rows = zip(map(tuple, reader), map(attrgetter("line_num"), repeat(reader)), strict=False)
    size, done = layout.header_row + 1, 0
    try:
        while block := list(islice(rows, size)):
            cells, ends = zip(*block, strict=True)
            texts = list(islice(kept, ends[-1] - done))
            if len(texts) > len(cells):
                texts = ["".join(texts[a - done : b - done]) for a, b in pairwise((done, *ends))]
            yield _Block(texts, cells, ends)
            size, done = _ROWS_AT_ONCE, ends[-1]
    except (csv.Error, UnicodeError) as error:
        raise DataError(
            f"{name} cannot be read near line {reader.line_num}: {error}. Check its quotes."
        ) from None


class _Extender:
    def __init__(self, scorer: Scorer, layout: Layout) -> None:
        self._scorer, self._width = scorer, len(layout.columns)
        self._place, self._delimiter = scorer.place_among(layout.columns), layout.delimiter
        cells = [cell for row in layout.first_rows for cell in row]
        has_points = any(
            "." in cell and cell.replace(".", "", 1).lstrip("-").isdecimal() for cell in cells
        )
        # Semicolons mark a spreadsheet that expects decimal commas, unless the file shows otherwise.
        mark = "," if layout.delimiter == ";" and self._width > 1 and not has_points else "."
        if (
            self._width == 1
            and not any("," in cell for cell in cells)
            and scorer.range.step % 1 == 0
        ):
            self._delimiter = "\t" if scorer.name.lower().endswith(".tsv") else ","
        columns = [
            [f"{v:.10g}" if name == "reported" else f"{v:.6f}" for v in values[:-1]] + [""]
            for name, values in scorer.added.items()
        ]
        tails = [
            "".join(self._delimiter + c.replace(".", mark) for c in row)
            for row in zip(*columns, strict=True)
        ]
        self._tails = np.array(tails, object)

    def headed(self, block: _Block) -> str:
        tails = np.full(len(block.texts), "", object)
        tails[-1] = "".join(self._delimiter + name for name in self._scorer.added)
        return _joined(block.texts, tails)

    def scored(self, block: _Block) -> str:
        place, count = self._place, len(block.cells)
        filled = np.fromiter(map(any, block.cells), bool, count)
        lacking = (self._width - np.fromiter(map(len, block.cells), int, count)) * filled
        if lacking.min() < 0:
            raise DataError(
                f"Line {block.lines[lacking.argmin()]} of {self._scorer.name} has more cells than "
                "there are column names. Correct it."
            )
        scores = np.array([row[place] if len(row) > place else "" for row in block.cells], object)
        codes, distinct = pd.factorize(scores[filled])
        texts = [None if t.strip() in MISSING_WORDS else t.replace(",", ".") for t in distinct]
        lines = pd.Index(np.array(block.lines)[filled], name="line")
        tails = np.full(count, "", object)
        column = pd.Series(np.array(texts, object)[codes], lines, dtype=object)
        tails[filled] = self._tails[self._scorer.positions(column)]
        for row in np.flatnonzero(lacking):
            tails[row] = self._delimiter * lacking[row] + tails[row]
        return _joined(block.texts, tails)


def _joined(texts: Sequence[str], tails: Iterable[str]) -> str:
    """Each tail goes before its row's line ending."""
    rows = zip(texts, map(str.rstrip, texts, repeat("\r\n")), tails, strict=False)
    return "".join([f"{body}{tail}{text[len(body) :]}" for text, body, tail in rows])
