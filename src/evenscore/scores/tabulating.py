"""From the rows of a data frame to a checked sample."""

from dataclasses import replace

import numpy as np

from evenscore.arrays import Mask
from evenscore.errors import DataError, warn
from evenscore.scores.columns import MISSING, Source, column_key
from evenscore.scores.counting import Counting
from evenscore.scores.samples import Rows, Sample, Variable, sample_of

_COUNT_NAMES = {"count", "counts", "freq", "frequency", "frequencies", "n"}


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
    sample = replace(sample_of(source.name, variables, rows, support), left_out=left_out)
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
