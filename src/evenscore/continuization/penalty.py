"""The penalty bandwidths of von Davier, Holland and Thayer (2004)."""

import math
from dataclasses import replace

import numpy as np

from evenscore.arrays import Array, Mask
from evenscore.continuization.criteria import Choice, SquaredError, Task, geometric_grid
from evenscore.continuization.density import Density
from evenscore.continuization.minimise import Criterion
from evenscore.continuization.smooth import Smoother
from evenscore.scores.distributions import Distribution

_SIDE = 0.25
_SCAN_RATIO = 1.005
_SCAN_BLOCK = 64


def penalty(task: Task) -> Choice:
    """Minimise PEN1, the squared distance between the density and the score probabilities."""
    return first_penalty(task.distribution, task.smoother).minimum(
        task, task.smoother.kernel.penalty_span
    )


def first_penalty(distribution: Distribution, smoother: Smoother) -> SquaredError:
    return SquaredError(Density(distribution, smoother))


def penalty2(task: Task) -> Choice:
    """Minimise PEN1 + PEN2, where PEN2 counts the scores at which the density has a dip.

    PEN1 is below 1, so the answer is the best bandwidth without a dip: PEN1's own minimum, or the
    edge of a stretch that has none.
    """
    first, unconstrained = first_penalty(task.distribution, task.smoother), penalty(task)
    sides = [Density(task.distribution, task.smoother, offset) for offset in (-_SIDE, _SIDE)]

    def dips(bandwidths: Array, members: Array) -> Mask:
        left, right = (side.slope_at(bandwidths, members) for side in sides)
        # A slope that is only rounding error is no dip.
        noise = 1e-12 * np.abs(left).max(axis=2, keepdims=True)
        return np.asarray((left < -noise) & (right > noise))

    def total(bandwidths: Array, members: Array) -> Array:
        return np.asarray(first(bandwidths, members) + dips(bandwidths, members).sum(axis=2))

    bandwidths = unconstrained.bandwidth.copy()
    dipped = np.flatnonzero(dips(bandwidths[:, None], np.arange(len(bandwidths))).any(axis=(1, 2)))
    if not len(dipped):
        return replace(unconstrained, criterion=total)
    inside, outside = _scan(task, first, total, unconstrained.bandwidth, dipped)
    for _ in range(30):
        middle = (inside + outside) / 2
        values = total(np.stack([middle, inside], axis=1), dipped)
        better = values[:, 0] <= values[:, 1]
        inside, outside = np.where(better, middle, inside), np.where(better, outside, middle)
    bandwidths[dipped] = inside

    def derivative() -> Array:
        assert unconstrained.derivative is not None
        by_share = unconstrained.derivative()
        here, beyond = inside[:, None], outside[:, None]
        turning = dips(beyond, dipped) & ~dips(here, dipped)
        by_share[dipped] = _edge_derivative(task, sides, here, turning, dipped)
        return by_share

    return Choice(bandwidths, derivative, criterion=total)


def _scan(
    task: Task, first: SquaredError, total: Criterion, start: Array, members: Array
) -> tuple[Array, Array]:
    """The best bandwidth of a fine grid, and its neighbour on the side where PEN1 is lower."""
    low = task.smoother.kernel.penalty_span[0] / 4
    count = math.ceil(math.log(task.widest / low) / math.log(_SCAN_RATIO))
    grid = geometric_grid(low, task.widest, count)
    best, lowest = start[members], np.full(len(members), np.inf)
    open_rows = np.arange(len(members))
    for block in np.array_split(grid, count // _SCAN_BLOCK):
        bandwidths = np.broadcast_to(block, (len(open_rows), len(block)))
        values = total(bandwidths, members[open_rows])
        improved = values.min(axis=1) < lowest[open_rows]
        best[open_rows[improved]] = block[values.argmin(axis=1)[improved]]
        lowest[open_rows[improved]] = values.min(axis=1)[improved]
        # Past its minimum PEN1 only grows, so nothing further on can win.
        beaten = first(bandwidths[:, -1:], members[open_rows])[:, 0] >= lowest[open_rows]
        open_rows = open_rows[~(beaten & (block[-1] > start[members[open_rows]]))]
        if not len(open_rows):
            break
    around = best[:, None] * np.array([1 / _SCAN_RATIO, _SCAN_RATIO])
    return best, around[np.arange(len(best)), first(around, members).argmin(axis=1)]


def _edge_derivative(
    task: Task, sides: list[Density], here: Array, turning: Mask, members: Array
) -> Array:
    """At an edge, one side's slope at one score is zero, and the bandwidth moves to keep it so."""
    by_share, by_width = np.zeros(turning[:, 0].shape), np.zeros(len(members))
    for side in sides:
        part = Density(task.distribution.take(members), task.smoother, side.offset)
        slopes = part.slope_at(here * np.array([1, 1 - 1e-4, 1 + 1e-4]))
        weights = turning & (np.abs(slopes[:, :1]) < 1e-2 * np.abs(slopes[:, 2:] - slopes[:, 1:2]))
        by_share += np.add(*part.pull_back(here, weights, slope=True))[:, 0]
        by_width += (weights[:, 0] * (slopes[:, 2] - slopes[:, 1])).sum(axis=1) / (
            2e-4 * here[:, 0]
        )
    return -by_share / np.where(by_width == 0, np.inf, by_width)[:, None]
