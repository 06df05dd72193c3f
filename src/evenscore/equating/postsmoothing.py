"""Cubic-spline postsmoothing of an equipercentile function (Kolen, 1984)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenscore.arrays import Array
from evenscore.caching import cached_property
from evenscore.equating.conversions import Conversion, Derivative
from evenscore.equating.inverse import Inverse
from evenscore.equating.splines import second_derivatives, smoothed
from evenscore.errors import FitError, require
from evenscore.scores.ranges import ScoreRange

# The spline covers the scores with percentile ranks from 0.5 to 99.5.
LOWEST_RANK = 0.005
_LEAST_KNOTS = 5


@dataclass(frozen=True, eq=False)
class Splines:
    """For each member, a natural cubic spline through `values` at the scores from place `first`.

    Straight lines carry it on to half a step beyond both ranges, where it stops.
    """

    source: ScoreRange
    target: ScoreRange
    first: Array
    values: Sequence[Array]

    @cached_property
    def _pieces(self) -> Array:
        """The cubic from half a step below the range, and from each score: (4, batch, pieces)."""
        size, margin = self.source.size, self.target.step / 2
        first = self.first[:, None]
        last = first + np.array([[len(values) - 1] for values in self.values])
        places = np.arange(-1, size + 1)
        covered, values = (places >= first) & (places <= last), np.zeros((len(first), size + 2))
        values[covered] = np.concatenate(self.values)
        bends = second_derivatives(values, covered)
        start, end = (np.take_along_axis(values, knot + 1, axis=1) for knot in (first, last))
        below = (start - self.target.low + margin) / (first + 0.5)
        above = (self.target.high + margin - end) / (size - 0.5 - last)
        values = np.where(places < first, start + below * (places - first), values)
        values = np.where(places > last, end + above * (places - last), values)
        square, cube = bends[:, :-1] / 2, np.diff(bends) / 6
        return np.array([values[:, :-1], np.diff(values) - square - cube, square, cube])

    def __call__(self, scores: Array) -> Array:
        places = np.clip(self.source.position(scores), -0.5, self.source.size - 0.5) + 1
        piece = places.astype(np.intp)
        level, slope, square, cube = self._pieces[:, np.arange(len(self.first))[:, None], piece]
        t = places - piece
        return np.asarray(level + t * (slope + t * (square + t * cube)))

    def inverse(self) -> Conversion:
        return Inverse(self)

    def differentiate(self, scores: Array) -> Derivative:
        raise FitError("A postsmoothed equating has no analytic derivative. Use the bootstrap.")

    def is_increasing(self) -> Array:
        _, slope, square, cube = self._pieces
        turn = np.clip(-square / (3 * np.where(cube > 0, cube, np.inf)), 0, 1)
        slopes = [slope + t * (2 * square + 3 * t * cube) for t in (0, turn, 1)]
        return np.asarray(np.min(slopes, axis=(0, 2)) >= 0)


def smooth_function(
    conversion: Conversion, values: Array, errors: Array, shares: Array, smoothness: float
) -> Splines:
    """The smoothest spline whose mean squared miss, in standard errors, is `smoothness`."""
    ranks = shares.cumsum(axis=1) - shares / 2
    covered = (ranks >= LOWEST_RANK) & (ranks <= 1 - LOWEST_RANK)
    require(
        covered.sum(axis=1) >= _LEAST_KNOTS,
        f"Postsmoothing needs {_LEAST_KNOTS} scores with percentile ranks from 0.5 to 99.5. "
        "Presmooth instead.",
    )
    errors = np.maximum(errors, 1e-6 * conversion.target.step)
    knots = smoothed(values, errors, covered, smoothness)
    runs = [row[own] for row, own in zip(knots, covered, strict=True)]
    splines = Splines(conversion.source, conversion.target, covered.argmax(axis=1), runs)
    require(
        splines.is_increasing(),
        f"With postsmooth {smoothness:g}, the spline is not increasing within the old form's range. "
        "Try a larger value, or presmooth instead.",
    )
    return splines
