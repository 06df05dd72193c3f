"""Whether taking a form second helped one form more than the other (Qu, 2007, section 3.1)."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtr

from evenscore.arrays import Array
from evenscore.scores.samples import Sample


def order_effect(samples: Sequence[Sample], tables: Sequence[Array]) -> dict[str, Array]:
    """The differential order effect (X1 - Y1) - (X2 - Y2), for each member of a batch.

    It is the difference between the samples' mean sums X + Y, so it has a two-sample t test.
    Levene's test compares the sums' distances from their means.
    """
    sums = np.add.outer(*(variable.range.scores for variable in samples[0].variables))
    sizes = [sample.size for sample in samples]
    means, spread, t, p = _t_test([sums, sums], tables, sizes)
    distances = [np.abs(sums - mean[:, None, None]) for mean in means]
    _, _, levene, levene_p = _t_test(distances, tables, sizes)
    return {
        "estimate": means[0] - means[1],
        "t": t,
        "df": np.full(len(t), sum(sizes) - 2),
        "p": p,
        "effect_size": (means[0] - means[1]) / spread,
        "levene_f": levene**2,
        "levene_p": levene_p,
    }


def _t_test(
    values: Sequence[Array], tables: Sequence[Array], sizes: Sequence[float]
) -> tuple[list[Array], Array, Array, Array]:
    means = [(table * value).sum(axis=(1, 2)) for value, table in zip(values, tables, strict=True)]
    squares = sum(
        size * (table * (value - mean[:, None, None]) ** 2).sum(axis=(1, 2))
        for value, table, mean, size in zip(values, tables, means, sizes, strict=True)
    )
    freedom = sum(sizes) - 2
    spread = np.sqrt(np.maximum(squares / freedom, 1e-24))
    t = (means[0] - means[1]) / (spread * np.sqrt(1 / sizes[0] + 1 / sizes[1]))
    return means, spread, t, 2 * stdtr(freedom, -np.abs(t))
