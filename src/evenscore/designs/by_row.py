"""Designs that need each examinee's row, and not only a table of scores."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from evenscore.arrays import Array, Mask
from evenscore.designs.base import Design
from evenscore.scores.columns import MISSING
from evenscore.scores.samples import Sample
from evenscore.scores.sampling import Placed


class RowDesign(Design):
    """A draw counts each row that has a score, as (batch, rows)."""

    _kept: list[Array]
    _counts: list[Array]

    def _keep_scored_rows(self, samples: Sequence[Sample]) -> None:
        self.samples, self._kept, self._counts = tuple(samples), [], []
        for sample in samples:
            assert sample.rows is not None
            kept, counts = np.flatnonzero(sample.rows.cells != MISSING), sample.rows.masses
            self._kept.append(kept)
            self._counts.append(np.ones(len(kept)) if counts is None else counts[kept])

    @property
    def cells(self) -> int:
        return sum(map(len, self._kept)) + super().cells

    @property
    def is_tabular(self) -> bool:
        return False

    def observed(self) -> list[Array]:
        return [counts[None] for counts in self._counts]

    def placed(self, sample: int) -> Placed:
        rows = self.samples[sample].rows
        assert rows is not None
        units = np.full(len(rows.cells), MISSING)
        kept = self._kept[sample]
        units[kept] = np.arange(len(kept))
        # A subgroup keeps the units of the whole, and has nobody in the others' units.
        return Placed(rows, np.where(rows.cells == MISSING, MISSING, units), len(kept))

    def subset(self, keep: Sequence[Mask], label: str) -> Self:
        part = copy(self)
        vars(part).pop("sampling", None)
        part.samples = tuple(
            s.subset(rows, label) for s, rows in zip(self.samples, keep, strict=True)
        )
        part._counts = [
            c * k[rows] for c, k, rows in zip(self._counts, keep, self._kept, strict=True)
        ]
        return part
