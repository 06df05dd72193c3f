"""The logistic regression and the exponential tilt, which are one Newton's method."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from evenscore.arrays import Array, chunks
from evenscore.errors import FitError

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-14
# A large sample starts from the fit to every sixteenth row.
_THINNING, _PILOT_ROWS = 16, 5000

# A convex function of the linear predictor, with its first two derivatives.
Cumulant = Callable[[Array], tuple[Array, Array, Array]]


@dataclass(frozen=True, eq=False)
class Solution:
    """`fitted` is each row's probability or weight, and `information` the summed curvature."""

    coefficients: Array
    predictor: Array
    fitted: Array
    information: Array


def _logistic(predictor: Array) -> tuple[Array, Array, Array]:
    tail = np.exp(-np.abs(predictor))
    larger = 1 / (1 + tail)
    smaller = tail * larger
    return (
        np.maximum(predictor, 0) - np.log(larger),
        np.where(predictor > 0, larger, smaller),
        smaller * larger,
    )


def _exponential(predictor: Array) -> tuple[Array, Array, Array]:
    weights = np.exp(np.minimum(predictor, 300))
    return weights, weights, weights


def logistic_regression(matrix: Array, counts: Array, split: int) -> Solution:
    """The chance of being among the rows before `split`."""
    totals, start = matrix[:, :split] @ counts[:split], np.zeros(len(matrix))
    if len(counts) > _THINNING * _PILOT_ROWS:
        with suppress(FitError):
            pilot = matrix[:, ::_THINNING].copy(), counts[::_THINNING], -(-split // _THINNING)
            start = logistic_regression(*pilot).coefficients
            # A rare category can run off to infinity in the pilot.
            start = start * (np.abs(start).max() < 3)
    return _match(
        _logistic, matrix, counts, totals, start, "The propensity model does not converge."
    )


def tilt(matrix: Array, counts: Array, means: Array) -> Solution:
    """Weights of mean one that give the terms these means, with the least discriminant information."""
    problem = "No weights give a group the target population's covariate means."
    return _match(
        _exponential, matrix, counts, means * counts.sum(), np.zeros(len(matrix)), problem
    )


def _match(
    cumulant: Cumulant, matrix: Array, counts: Array, totals: Array, start: Array, problem: str
) -> Solution:
    """The coefficients at which the terms, weighted by the fitted values, have these totals."""
    size, (predictor, fitted) = counts.sum(), np.empty((2, len(counts)))
    point, step, lowest = start, np.zeros(len(matrix)), np.inf
    for _ in range(_MAX_ITERATIONS):
        loss, gradient = -(point + step) @ totals, totals.copy()
        information = 1e-13 * size * np.eye(len(matrix))
        for rows in chunks(len(counts), len(matrix) + 6):
            block, weights = matrix[:, rows], counts[rows]
            predictor[rows] = (point + step) @ block
            value, fitted[rows], curvature = cumulant(predictor[rows])
            loss += weights @ value
            gradient -= block @ (weights * fitted[rows])
            information += (block * (weights * curvature)) @ block.T
        if not loss <= lowest + 1e-12 * size:
            step /= 2
            continue
        point, lowest = point + step, float(loss)
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _TOLERANCE * size:
            return Solution(point, predictor, fitted, information)
    raise FitError(
        f"{problem} The covariates separate the groups, or nearly. Leave out those that do, or use "
        "fewer terms."
    )
