"""Tucker, Levine and nominal-weights equating: the forms' moments from the anchor's.

The formulas are those of Kolen and Brennan (2004, chapter 4), in score points.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evenscore.arrays import Array
from evenscore.caching import cached_property
from evenscore.designs.base import Plan
from evenscore.designs.targets import Gradients, Parts
from evenscore.errors import require
from evenscore.scores.distributions import Distribution
from evenscore.scores.influence import Influence
from evenscore.scores.ranges import ScoreRange

REGRESSIONS = ("tucker", "levine", "levine-true", "nominal")
# A complex step differentiates to full precision, with no subtraction.
_STEP = 1e-30


class Regressed:
    """Targets of which only the mean and variance are known."""

    def __init__(
        self,
        tables: Sequence[Array],
        ranges: Sequence[ScoreRange],
        anchor: ScoreRange,
        is_internal: bool,
        plan: Plan,
    ) -> None:
        self._forms, self._anchor, self._is_internal, self._plan = ranges, anchor, is_internal, plan
        self._scores = [
            (Distribution(form, table.sum(axis=2)), Distribution(anchor, table.sum(axis=1)))
            for form, table in zip(ranges, tables, strict=True)
        ]
        self._observed = np.stack(
            [_five_moments(table, *pair) for table, pair in zip(tables, self._scores, strict=True)]
        )
        if plan.approach in ("levine", "levine-true"):
            require(
                (self._observed[:, 4] > 0).all(axis=0),
                "Levine equating needs an anchor that correlates positively with the total in both "
                "groups. Check the anchor's scoring, or use the approach 'tucker'.",
            )
        self._synthetic = self._synthesise(self._observed)
        require(
            (self._synthetic[:, 1] > 0).all(axis=0),
            f"The approach {plan.approach!r} gives a form a variance below zero: the groups differ "
            "too much in spread. Use the approach 'chained', or a weight nearer to 0.5.",
        )

    @cached_property
    def ranges(self) -> Mapping[str, ScoreRange]:
        return dict(zip("xy", self._forms, strict=True))

    def moments(self, name: str) -> Array:
        return np.asarray(self._synthetic["xy".index(name)].T)

    def _synthesise(self, observed: Array) -> Array:
        """From (sample, five moments, ...) to (form, mean and variance, ...), all in steps."""
        mean, variance, anchor_mean, anchor_variance, _ = observed.swapaxes(0, 1)
        slopes = [self._slope(form, observed[form]) for form in (0, 1)]
        apart = anchor_mean[0] - anchor_mean[1]
        if self._plan.approach == "levine-true":
            means = [mean[0], mean[1] + slopes[1] * apart]
            return np.array([[m, slope**2] for m, slope in zip(means, slopes, strict=True)])
        weight = self._plan.weight
        wider = anchor_variance[0] - anchor_variance[1]
        between = weight * (1 - weight) * apart**2
        return np.array(
            [
                [
                    mean[f] + pull * slopes[f] * apart,
                    variance[f] + slopes[f] ** 2 * (pull * wider + between),
                ]
                for f, pull in enumerate((weight - 1, weight))
            ]
        )

    def _slope(self, form: int, moments: Array) -> Array:
        """Kolen and Brennan's gamma: steps of the form for each step of the anchor."""
        _, variance, _, anchor_variance, covariance = moments
        if self._plan.approach == "tucker":
            return np.asarray(covariance / anchor_variance)
        ratio = self._anchor.step / self._forms[form].step
        if self._plan.approach == "nominal":
            return np.asarray(
                np.full_like(variance, self._forms[form].span / self._anchor.span * ratio)
            )
        if self._is_internal:
            return np.asarray(variance / covariance)
        return np.asarray((variance + ratio * covariance) / (ratio * anchor_variance + covariance))

    def pull_back_moments(self, gradients: Gradients) -> Parts:
        nudges = np.eye(10).reshape(2, 5, 1, 10) * (1j * _STEP)
        jacobian = self._synthesise(self._observed[..., None] + nudges).imag / _STEP
        by_moment = np.einsum(
            "fmbk,fbmo->kbo", jacobian, np.stack([gradients["x"], gradients["y"]])
        )
        return [(s, _influence(by_moment[5 * s : 5 * s + 5], *self._scores[s])) for s in (0, 1)]


def _five_moments(table: Array, total: Distribution, anchor: Distribution) -> Array:
    covariance = (total.deviations[:, None] @ table @ anchor.deviations[:, :, None])[:, 0, 0]
    return np.stack([total.mean, total.variance, anchor.mean, anchor.variance, covariance])


def _influence(by_moment: Array, total: Distribution, anchor: Distribution) -> Influence:
    x, a = total.deviations[:, :, None], anchor.deviations[:, :, None]
    mean, variance, anchor_mean, anchor_variance, covariance = by_moment[:, :, None, :]
    rows = np.stack([mean * x + variance * x**2, covariance * x], axis=2)
    scales = np.stack([np.ones_like(anchor.deviations), anchor.deviations], axis=1)
    return Influence(rows, scales, anchor_mean * a + anchor_variance * a**2)
