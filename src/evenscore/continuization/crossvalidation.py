"""The cross-validated bandwidth of Liang and von Davier (2014).

Each split's bandwidth maximises the Poisson likelihood of its second half under the density of its
first, on a grid of hundredths of a step. The result is the median over the splits.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from evenscore.arrays import Array, chunks, nearest_filled
from evenscore.continuization.criteria import Choice, Task, geometric_grid
from evenscore.continuization.density import Density
from evenscore.continuization.minimise import minimise, valleys_of
from evenscore.continuization.smooth import Smoother
from evenscore.scores.distributions import Distribution

GRID_STEP = 0.01
PAPERS_TOP = 5.0
# Forms with more scores than this are searched further, if the paper's grid ends too soon.
_SHORT_FORM = 41
_COARSE_RATIO, _FINE_RATIO = 1.45, 1.03
_CENTRAL_SPLITS = 100
_SCORES_AT_ONCE = 128
_TINY = 1e-300


@dataclass(frozen=True, eq=False)
class Splits:
    density: Density
    held_out: Array

    @classmethod
    def of(cls, first: Distribution, second: Array, smoother: Smoother) -> "Splits":
        # An examinee far from all of the first half weighs on the likelihood: reach that far.
        supported = first.probabilities > 1e-9
        gap = (np.abs(nearest_filled(supported) - first.range.positions) * (second > 0)).max()
        return cls(Density(first, smoother, gap=int(gap), cut_off=1e-9), second)

    def loss(self, bandwidths: Array, splits: Array) -> Array:
        """Minus the log-likelihood, for one examinee and up to a constant, as (splits, H)."""
        losses = np.empty(bandwidths.shape)
        held_out = self.held_out[splits]
        # One bandwidth at a time, so that a narrow one does not pay for a wide one's window.
        for column in range(bandwidths.shape[1]):
            widths = bandwidths[:, column]
            heights = (
                self._interpolated(widths[0], splits)
                if (widths == widths[:1]).all() and len(splits) > 20
                else None
            )
            heights = self.density.at(widths[:, None], splits)[:, 0] if heights is None else heights
            logs = np.log(np.maximum(heights, _TINY))
            losses[:, column] = heights.sum(axis=1) - np.einsum("sj,sj->s", held_out, logs)
        return losses

    def _interpolated(self, bandwidth: float, splits: Array) -> Array | None:
        """The densities by a few matrix products, if those are exact to rounding in the loss.

        The splits' kernels differ only in where their stretch puts each score, and that little, so
        a polynomial through a few placings serves them all.
        """
        density, kernel = self.density, self.density.smoother.kernel
        scores = density.distribution.range.positions
        stretch, shifts = density.shifts(np.full((len(splits), 1), bandwidth), splits)
        centre = shifts[:, 0].mean(axis=0)
        offsets = shifts[:, 0] - centre
        radius = max(offsets.max(), -offsets.min(), 1e-30)
        growth = radius / bandwidth * (4 + density.gap / bandwidth) / 2
        count = next((n for n in range(1, 14) if 2 * growth**n / math.factorial(n) < 1e-8), 0)
        if not count or not (kernel.is_smooth or count == 1):
            return None
        nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
        to_powers, masses = (
            np.linalg.inv(np.vander(nodes)),
            density.distribution.probabilities[splits],
        )
        reach = math.hypot(kernel.reach(density.cut_off) * bandwidth, density.gap) + radius
        offsets /= radius
        heights = np.zeros(offsets.shape)
        for block in chunks(len(scores), 1, _SCORES_AT_ONCE):
            points = scores[block] + centre[block]
            near = slice(max(int(points[0] - reach), 0), max(int(points[-1] + reach) + 2, 0))
            placed = kernel.density(
                (points + radius * nodes[:, None, None] - scores[near, None]) / bandwidth
            )
            for power in np.tensordot(to_powers, placed, axes=1):
                heights[:, block] *= offsets[:, block]
                heights[:, block] += masses[:, near] @ power
        return np.asarray(heights * (stretch / bandwidth))

    def loss_on_grid(self, points: Array, splits: Array) -> Array:
        return self.loss(np.broadcast_to(points * GRID_STEP, (len(splits), len(points))), splits)

    def take(self, splits: Array) -> "Splits":
        first = self.density.distribution.take(splits)
        return Splits.of(first, self.held_out[splits], self.density.smoother)

    def derivatives(self, bandwidth: float) -> Array:
        """How the minimum of the mean loss moves with the first halves, and with the second."""
        first = self.density.distribution.probabilities
        around = np.tile(bandwidth * np.array([0.99, 1, 1.01]), (len(first), 1))
        heights = np.maximum(self.density.at(around), 1e-100)
        logs, held_out = np.log(heights), self.held_out[:, None]
        loss = (heights - held_out * logs).sum(axis=2).mean(axis=0)
        curvature = loss[0] - 2 * loss[1] + loss[2]
        if curvature <= max(abs(loss[2] - loss[0]) / 100, 1e-14):
            return np.zeros((2, first.shape[1]))
        by_mass, by_moment = self.density.pull_back(around, 1 - held_out / heights)
        # A score that a first half lacks has no examinees to gain or lose.
        by_first = (by_mass + by_moment) * (first[:, None] > 0)
        gradients = np.stack([by_first.mean(axis=0), -logs.mean(axis=0)])
        slopes = (gradients[:, 0] - gradients[:, 2]) * 0.01 * bandwidth / (2 * curvature)
        return np.asarray(slopes - slopes @ first.mean(axis=0)[:, None])


def cross_validation(task: Task) -> Choice:
    found = [_validate(task, member) for member in range(len(task.distribution.mean))]

    @cache
    def derivatives() -> Array:
        return np.stack([central.derivatives(bandwidth) for bandwidth, central in found], axis=1)

    def mean_loss(bandwidths: Array, members: Array) -> Array:
        rows = zip(bandwidths / GRID_STEP, (_splits(task, m) for m in members), strict=True)
        return np.array(
            [s.loss_on_grid(row, np.arange(len(s.held_out))).mean(0) for row, s in rows]
        )

    bandwidths = np.array([bandwidth for bandwidth, _ in found])
    return Choice(
        bandwidths, lambda: derivatives()[0], lambda: derivatives()[1], criterion=mean_loss
    )


def _splits(task: Task, member: int) -> Splits:
    first, second = task.halves(member)
    return Splits.of(Distribution(task.distribution.range, first), second, task.smoother)


def _validate(task: Task, member: int) -> tuple[float, Splits]:
    """The median bandwidth, and the splits whose own bandwidths lie nearest to it."""
    scores, splits = task.distribution.range, _splits(task, member)
    unit = GRID_STEP * min(1.0, task.smoother.kernel.variance**0.5)
    top = round(PAPERS_TOP / unit)
    best = grid_optima(splits, top)
    if np.median(best) >= top and scores.size > _SHORT_FORM:
        best = grid_optima(splits, round((scores.size - 1) / 4 / unit))
    median = float(np.median(best))
    central = np.argsort(np.abs(best - median), kind="stable")[:_CENTRAL_SPLITS]
    return round(median * GRID_STEP, 3), splits.take(central)


def grid_optima(splits: Splits, top: int) -> Array:
    """Each split's best grid point from 1 to `top`: exact around the median, and near elsewhere."""
    everyone = np.arange(len(splits.held_out))
    density = splits.density
    if not density.smoother.kernel.is_smooth:
        points = np.arange(1.0, top + 1)
        if density.distribution.range.size > _SHORT_FORM:
            count = math.ceil(math.log(top) / math.log(_FINE_RATIO))
            points = np.unique(np.rint(geometric_grid(1, top, count)))
        return np.asarray(points[splits.loss_on_grid(points, everyone).argmin(axis=1)])
    # Any narrower, and the density at a score far exceeds its probability.
    bottom = 70 * density.smoother.kernel.density(np.zeros(1))[0]
    bottom = 1 if density.distribution.variance.min() < 2 else bottom
    count = math.ceil(math.log(top / bottom) / math.log(_COARSE_RATIO)) + 1
    coarse = np.unique(np.rint(geometric_grid(bottom, top, count)))
    losses = splits.loss_on_grid(coarse, everyone)
    place = losses.argmin(axis=1)
    low = np.concatenate([[1], coarse[:-1] + 1])[place]
    high = np.concatenate([coarse[1:] - 1, [top]])[place]
    if len(several := np.flatnonzero(valleys_of(losses).sum(axis=1) > 1)):
        exact = minimise(splits.loss, coarse * GRID_STEP, several) / GRID_STEP
        low[several], high[several] = np.floor(exact).clip(1, top), np.ceil(exact).clip(1, top)
    for rank in ((len(everyone) - 1) // 2, len(everyone) // 2):
        _settle(splits, low, high, rank)
    return np.asarray((low + high) / 2)


def _settle(splits: Splits, low: Array, high: Array, rank: int) -> None:
    """Narrow the splits' brackets in place, until the optimum of this rank is known.

    A split only has to say on which side of a trial point its optimum lies, and only if its
    bracket holds that point.
    """
    while (least := np.partition(low, rank)[rank]) < (most := np.partition(high, rank)[rank]):
        trial = (least + most) // 2
        unsure = np.flatnonzero((low <= trial) & (high > trial))
        here, further = splits.loss_on_grid(np.array([trial, trial + 1]), unsure).T
        low[unsure[further < here]] = trial + 1
        high[unsure[further >= here]] = trial
