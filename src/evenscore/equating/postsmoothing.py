"""Cubic-spline postsmoothing of an equipercentile function (Kolen, 1984)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evenscore.arrays import Array
from evenscore.equating.conversions import Conversion, Derivative
from evenscore.equating.inverse import Inverse
from evenscore.errors import FitError, require
from evenscore.scores.ranges import ScoreRange

# The spline covers the scores with percentile ranks from 0.5 to 99.5.
LOWEST_RANK = 0.005
_LEAST_KNOTS = 5


@dataclass(frozen=True, eq=False)
class Splines:
    """For each member, a natural cubic spline through `values` at `knots`.

    Straight lines carry it on to half a step beyond both ranges, where it stops.
    """

    source: ScoreRange
    target: ScoreRange
    knots: Sequence[Array]
    values: Sequence[Array]

    @cached_property
    def curves(self) -> list[Any]:
        from scipy.interpolate import CubicSpline

        pairs = zip(self.knots, self.values, strict=True)
        return [CubicSpline(knots, values, bc_type="natural") for knots, values in pairs]

    def __call__(self, scores: Array) -> Array:
        (left, right), (bottom, top) = (
            (r.low - r.step / 2, r.high + r.step / 2) for r in (self.source, self.target)
        )
        converted = np.empty((len(self.knots), scores.shape[1]))
        rows = zip(np.broadcast_to(scores, converted.shape), self.knots, self.values, strict=True)
        for member, (row, knots, values) in enumerate(rows):
            ends = [left, knots[0], knots[-1], right], [bottom, values[0], values[-1], top]
            inside = (row > knots[0]) & (row < knots[-1])
            converted[member] = np.where(inside, self.curves[member](row), np.interp(row, *ends))
        return converted

    def inverse(self) -> Conversion:
        return Inverse(self)

    def differentiate(self, scores: Array) -> Derivative:
        raise FitError("A postsmoothed equating has no analytic derivative. Use the bootstrap.")

    def is_increasing(self) -> Array:
        bottom, top = (
            self.target.low - self.target.step / 2,
            self.target.high + self.target.step / 2,
        )
        return np.array(
            [
                bottom <= values[0] < values[-1] <= top
                and not len(curve.derivative().roots(extrapolate=False))
                for curve, values in zip(self.curves, self.values, strict=True)
            ]
        )


def smooth_function(
    conversion: Conversion, values: Array, errors: Array, shares: Array, smoothness: float
) -> Splines:
    """The smoothest spline whose mean squared miss, in standard errors, is `smoothness`."""
    ranks = shares.cumsum(axis=1) - shares / 2
    covered = (ranks >= LOWEST_RANK) & (ranks <= 1 - LOWEST_RANK) & (errors > 0)
    require(
        covered.sum(axis=1) >= _LEAST_KNOTS,
        f"Postsmoothing needs {_LEAST_KNOTS} scores with percentile ranks from 0.5 to 99.5. "
        "Presmooth instead.",
    )
    source = conversion.source
    knots = [source.scores[row] for row in covered]
    smoothed = [
        _smoothing_spline(source.positions[row], value[row], error[row], smoothness)
        for row, value, error in zip(covered, values, errors, strict=True)
    ]
    splines = Splines(source, conversion.target, knots, smoothed)
    require(
        splines.is_increasing(),
        f"With postsmooth {smoothness:g}, the spline is not increasing within the old form's range. "
        "Try another value, or presmooth instead.",
    )
    return splines


def _smoothing_spline(knots: Array, values: Array, errors: Array, smoothness: float) -> Array:
    """The spline's values at its knots.

    In the eigenvectors of the roughness, every penalty's misfit is a short sum, so the penalty
    that meets the constraint costs one decomposition rather than a spline for each trial.
    """
    from scipy.interpolate import CubicSpline
    from scipy.optimize import brentq

    bends = CubicSpline(knots, np.diag(errors), bc_type="natural")(knots, 2)
    # The second derivative is linear between knots, so this integrates its square exactly.
    sums, rises, widths = bends[1:] + bends[:-1], np.diff(bends, axis=0), np.diff(knots)[:, None]
    roughness, vectors = np.linalg.eigh(
        sums.T @ (sums * widths / 4) + rises.T @ (rises * widths / 12)
    )
    roughness = np.concatenate([[0, 0], np.maximum(roughness[2:] / roughness[-1], 1e-18)])
    parts = vectors.T @ (values / errors)

    def removed(log_penalty: float) -> Array:
        return np.asarray(parts * (1 - 1 / (1 + np.exp(log_penalty) * roughness)))

    def excess(log_penalty: float) -> float:
        return float(np.mean(removed(log_penalty) ** 2) - smoothness)

    low, high = -40.0, 70.0
    penalty = high if excess(high) <= 0 else low if excess(low) >= 0 else brentq(excess, low, high)
    return np.asarray(values - errors * (vectors @ removed(penalty)))
