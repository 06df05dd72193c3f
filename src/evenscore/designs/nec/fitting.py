"""The logistic regression and the exponential tilt, which are one Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evenscore.arrays import Array
from evenscore.designs.nec.covariates import weighted_gram
from evenscore.errors import FitError

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-14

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
    totals = matrix[:, :split] @ counts[:split]
    return _match(_logistic, matrix, counts, totals, "The propensity model does not converge.")


def tilt(matrix: Array, counts: Array, means: Array) -> Solution:
    """Weights of mean one that give the terms these means, with the least discriminant information."""
    problem = "No weights give a group the target population's covariate means."
    return _match(_exponential, matrix, counts, means * counts.sum(), problem)


def _match(
    cumulant: Cumulant, matrix: Array, counts: Array, totals: Array, problem: str
) -> Solution:
    """The coefficients at which the terms, weighted by the fitted values, have these totals."""
    size = counts.sum()
    point, step, lowest = np.zeros(len(matrix)), np.zeros(len(matrix)), np.inf
    for _ in range(_MAX_ITERATIONS):
        predictor = (point + step) @ matrix
        value, fitted, curvature = cumulant(predictor)
        loss = counts @ value - (point + step) @ totals
        if not loss <= lowest + 1e-12 * size:
            step /= 2
            continue
        point, lowest = point + step, loss
        information = weighted_gram(matrix, counts * curvature) + 1e-13 * size * np.eye(len(matrix))
        gradient = totals - matrix @ (counts * fitted)
        step = np.linalg.solve(information, gradient)
        if step @ gradient < _TOLERANCE * size:
            return Solution(point, predictor, fitted, information)
    raise FitError(
        f"{problem} The covariates separate the groups, or nearly. Leave out those that do, or use "
        "fewer terms."
    )
