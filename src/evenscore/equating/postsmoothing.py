"""Cubic-spline postsmoothing of an equipercentile function (Kolen, 1984)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenscore.arrays import Array
from evenscore.caching import cached_property
from evenscore.equating.conversions import Conversion, Derivative
from evenscore.equating.inverse import Inverse
from evenscore.errors import FitError, require
from evenscore.scores.ranges import ScoreRange

# The spline covers the scores with percentile ranks from 0.5 to 99.5.
LOWEST_RANK = 0.005
_LEAST_KNOTS = 5


def _penalised(penalty: float, weights: Array, values: Array) -> Array:
    """Reinsch's banded system for knots a step apart. It gives the second derivatives at the knots."""
    from scipy.linalg.lapack import dgbsv

    w, bands = penalty * weights, np.zeros((7, len(values) - 2))
    bands[4] = 2 / 3 + w[:-2] + 4 * w[1:-1] + w[2:]
    bands[3, 1:] = bands[5, :-1] = 1 / 6 - 2 * (w[1:-2] + w[2:-1])
    bands[2, 2:] = bands[6, :-2] = w[2:-2]
    bends = np.zeros(len(values))
    bends[1:-1] = dgbsv(2, 2, bands, np.diff(values, 2))[2]
    return bends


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
        pieces = np.zeros((4, len(self.first), size + 1))
        for member, (first, values) in enumerate(zip(self.first, self.values, strict=True)):
            last = first + len(values) - 1
            ends = [self.target.low - margin, values[0], values[-1], self.target.high + margin]
            below = (ends[1] - ends[0]) / (first + 0.5)
            above = (ends[3] - ends[2]) / (size - 0.5 - last)
            level, slope, square, cube = pieces[:, member]
            level[: first + 1], slope[: first + 1] = (
                ends[1] + below * np.arange(-first - 1, 0),
                below,
            )
            level[last + 1 :], slope[last + 1 :] = ends[2] + above * np.arange(size - last), above
            bends, inside = _penalised(0, values, values), slice(first + 1, last + 1)
            level[inside], square[inside], cube[inside] = (
                values[:-1],
                bends[:-1] / 2,
                np.diff(bends) / 6,
            )
            slope[inside] = np.diff(values) - square[inside] - cube[inside]
        return pieces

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
    smoothed = [
        _smoothing_spline(value[row], error[row], smoothness)
        for row, value, error in zip(covered, values, errors, strict=True)
    ]
    splines = Splines(conversion.source, conversion.target, covered.argmax(axis=1), smoothed)
    require(
        splines.is_increasing(),
        f"With postsmooth {smoothness:g}, the spline is not increasing within the old form's range. "
        "Try a larger value, or presmooth instead.",
    )
    return splines


def _smoothing_spline(values: Array, errors: Array, smoothness: float) -> Array:
    """The spline's values at its knots."""
    from scipy.optimize import brentq

    places, weights = np.arange(len(values)), np.square(errors / errors.max())
    line = np.polyval(np.polyfit(places, values, 1, w=1 / errors), places)

    def removed(log_penalty: float) -> Array:
        bends = _penalised(penalty := np.exp(log_penalty), weights, values - line)
        return np.asarray(penalty * weights * np.convolve(bends, [1, -2, 1], "same"))

    def excess(misses: Array) -> float:
        return float(np.square(misses / errors).sum() / len(values) - smoothness)

    # The penalty at which only a line is left grows as the fourth power of the length.
    low, high = -30.0, 4 * np.log(len(values)) + 8 - np.log(weights.min())
    if excess(values - line) <= 0 or excess(removed(high)) <= 0:
        return np.asarray(line)
    if excess(removed(low)) >= 0:
        return values
    return np.asarray(values - removed(brentq(lambda p: excess(removed(p)), low, high, xtol=1e-9)))
