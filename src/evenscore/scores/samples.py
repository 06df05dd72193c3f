"""One sample of examinees, as a table of counts."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evenscore.arrays import CACHE_CELLS, Array, Mask, chunks
from evenscore.caching import cached_property
from evenscore.errors import DataError, warn
from evenscore.scores.columns import MISSING, Source, column_key
from evenscore.scores.counting import Counting
from evenscore.scores.ranges import ScoreRange

_COUNT_NAMES = {"count", "counts", "freq", "frequency", "frequencies", "n"}


@dataclass(frozen=True, eq=False)
class Variable:
    """A column of scores, and its possible values.

    Cells of covariates have no order. They have `main_effects`, as (indicators, cells), instead.
    """

    column: str
    range: ScoreRange
    main_effects: Array | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """The data frame behind a table: each row's cell, or MISSING, and how many it stands for.

    `weights` and `clusters` are there if the sample was drawn with them.
    """

    source: Source
    cells: Array
    counts: Array | None
    weights: Array | None = None
    clusters: "pd.Categorical[Any] | None" = None

    @property
    def masses(self) -> Array | None:
        """What each row adds to its cell, or None for one each."""
        if self.weights is None or self.counts is None:
            return self.counts if self.weights is None else self.weights
        return np.asarray(self.weights * self.counts)

    def table(self, shape: tuple[int, ...]) -> Array:
        table, masses = np.zeros(math.prod(shape) + 1), self.masses
        for rows in chunks(len(self.cells), 1, max(CACHE_CELLS, len(table))):
            own = None if masses is None else masses[rows]
            table += np.bincount(self.cells[rows] - MISSING, own, len(table))
        return table[1:].reshape(shape)


@dataclass(frozen=True, eq=False)
class Sample:
    """Counts by a first and a second score. With one score, the table has one column.

    `support` marks the cells that can occur, where some cannot. Weighted counts sum to the
    effective sample size, and have the plain ones beside them in `unweighted`.
    """

    name: str
    variables: tuple[Variable, ...]
    counts: Array
    support: Mask | None = None
    left_out: int = 0
    rows: Rows | None = None
    unweighted: Array | None = None

    @cached_property
    def size(self) -> int:
        return round(float(self.counts.sum()))

    @property
    def examinees(self) -> int:
        return self.size if self.unweighted is None else round(float(self.unweighted.sum()))

    @property
    def is_simple(self) -> bool:
        """Whether it was drawn without weights or clusters."""
        return self.rows is None or (self.rows.weights is None and self.rows.clusters is None)

    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {"name": self.name, "size": self.examinees}
        if self.rows and self.rows.weights is not None:
            record["effective_size"] = self.size
        if self.rows and self.rows.clusters is not None:
            record["clusters"] = len(self.rows.clusters.categories)
        return record | {"left_out": self.left_out}

    @property
    def is_bivariate(self) -> bool:
        return len(self.variables) == 2

    def margin(self, axis: int) -> Array:
        return np.asarray(self.counts.sum(axis=1 - axis))

    def equals(self, other: "Sample") -> bool:
        if other is self:
            return True
        same_ranges = [v.range for v in self.variables] == [v.range for v in other.variables]
        return same_ranges and np.array_equal(self.counts, other.counts)

    def subset(self, keep: Mask, label: str) -> "Sample":
        assert self.rows is not None
        rows = replace(self.rows, cells=np.where(keep, self.rows.cells, MISSING))
        return _sample_of(f"{label} of {self.name}", self.variables, rows, self.support)


def _sample_of(
    name: str, variables: tuple[Variable, ...], rows: Rows, support: Mask | None
) -> Sample:
    shape = (variables[0].range.size, variables[1].range.size if len(variables) == 2 else 1)
    unweighted = None if rows.weights is None else replace(rows, weights=None).table(shape)
    return Sample(name, variables, rows.table(shape), support, 0, rows, unweighted)


def resample_counts(
    counts: Array, rng: np.random.Generator, replicates: int, size: int | None = None
) -> Array:
    """Counts of `size` draws with replacement, by default as many. Empty cells cost nothing."""
    filled, total = np.flatnonzero(counts), counts.sum()
    drawn = np.zeros((replicates, counts.size))
    if len(filled):
        shares = counts.ravel()[filled] / total
        drawn[:, filled] = rng.multinomial(size or round(total), shares, replicates)
    return drawn.reshape(replicates, *counts.shape)


def tabulate(
    source: Source, variables: tuple[Variable, ...], counting: Counting, support: Mask | None = None
) -> Sample:
    """Count the rows of a data frame. Rows with a missing score are left out, with a warning."""
    counts = source.counts(counting.count)
    positions = [source.positions(v.column, v.range, counts) for v in variables]
    cells, complete = positions[0], positions[0] != MISSING
    if len(variables) == 2:
        complete &= positions[1] != MISSING
        cells *= variables[1].range.size
        cells += positions[1]
    if (weights := counting.weights(source, complete, counts)) is not None:
        complete &= weights > 0
    left_out = 0
    if not complete.all():
        left_out = int((~complete).sum() if counts is None else counts[~complete].sum())
        cells = np.where(complete, cells, MISSING)
    rows = Rows(source, cells, counts, weights, counting.clusters(source, complete))
    sample = replace(_sample_of(source.name, variables, rows, support), left_out=left_out)
    if support is not None and sample.counts[~support].any():
        source.reject(
            variables[1].column,
            np.append(~support, False)[cells],
            f"anchor scores that are impossible for their total in {variables[0].column!r}",
            "An internal anchor is part of the total. Check the ranges and the anchor type.",
        )
    check_spread(sample)
    if not counting.columns and sample.counts.max() == 1:
        _check_not_a_frequency_table(source, sample)
    if left_out:
        warn(left_out_note(sample))
    return sample


def _check_not_a_frequency_table(source: Source, sample: Sample) -> None:
    """No two rows have the same scores, as in a table whose counts were not named."""
    used = {column_key(variable.column) for variable in sample.variables}
    for name in source.frame.columns:
        if column_key(name) in _COUNT_NAMES - used:
            raise DataError(
                f"{source.name} looks like a frequency table: no two rows have the same scores. Name "
                f"its column {name!r} as the count, or rename it if each row is one examinee."
            )
    if sample.size >= 10 and sample.counts.mean() > 0.8:
        warn(
            f"Each score occurs once in {source.name}. If it is a frequency table, name its count column."
        )


def left_out_note(sample: Sample) -> str:
    noun = "examinee" if sample.left_out == 1 else "examinees"
    reason = "a missing score" + " or a weight of 0" * (sample.unweighted is not None)
    return f"Left out {sample.left_out:,} {noun} of {sample.name} with {reason}."


def check_spread(sample: Sample) -> None:
    if sample.size == 0:
        raise DataError(
            f"There are no examinees with complete scores in {sample.name}: the group is empty. "
            "Check the file and the column names."
        )
    for axis, variable in enumerate(sample.variables):
        obtained = np.flatnonzero(sample.margin(axis))
        if len(obtained) < 2:
            raise DataError(
                f"Column {variable.column!r} of {sample.name} has no variance: every score is "
                f"{variable.range.scores[obtained[0]]:g}. Equating needs scores that differ."
            )
