"""Designs that need each examinee's row, and not only a table of scores."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from evenscore.arrays import Array, Mask
from evenscore.designs.base import Design
from evenscore.scores.columns import MISSING
from evenscore.scores.samples import Sample


class RowDesign(Design):
    """A draw counts each row that has a score, as (batch, rows)."""

    _kept: list[Array]
    _counts: list[Array]

    def _keep_scored_rows(self, samples: Sequence[Sample]) -> None:
        self.samples, self._kept, self._counts = tuple(samples), [], []
        for sample in samples:
            assert sample.rows is not None
            kept, counts = np.flatnonzero(sample.rows.cells != MISSING), sample.rows.counts
            self._kept.append(kept)
            self._counts.append(np.ones(len(kept)) if counts is None else counts[kept])

    @property
    def cells(self) -> int:
        return sum(map(len, self._kept)) + super().cells

    def frequencies(self) -> Sequence[Sample]:
        return ()

    def observed(self) -> list[Array]:
        return [counts[None] for counts in self._counts]

    def units(self, sample: int) -> Array:
        rows = self.samples[sample].rows
        assert rows is not None
        units = np.full(len(rows.cells), MISSING)
        units[self._kept[sample]] = np.arange(len(self._kept[sample]))
        return units

    def subset(self, keep: Sequence[Mask], label: str) -> tuple[Self, list[Array]]:
        part = copy(self)
        part.samples = tuple(
            s.subset(rows, label) for s, rows in zip(self.samples, keep, strict=True)
        )
        part._counts = [
            c * k[rows] for c, k, rows in zip(self._counts, keep, self._kept, strict=True)
        ]
        return part, [np.arange(len(counts)) for counts in self._counts]
