"""The inverse of an equating function that has no closed one."""

from dataclasses import dataclass

import numpy as np

from evenscore.arrays import Array
from evenscore.equating.conversions import Conversion, Derivative
from evenscore.scores.ranges import ScoreRange

_HALVINGS = 52


@dataclass(frozen=True, eq=False)
class Inverse:
    forward: Conversion

    @property
    def source(self) -> ScoreRange:
        return self.forward.target

    @property
    def target(self) -> ScoreRange:
        return self.forward.source

    def inverse(self) -> Conversion:
        return self.forward

    def __call__(self, scores: Array) -> Array:
        """By bisection. A score that the function never reaches goes to the nearer end."""
        ends = np.array([[self.target.low, self.target.high]])
        edges = ends + np.array([-0.5, 0.5]) * self.target.step
        far = ends + np.array([-4, 4]) * self.target.span
        lowest, highest = self.forward(far).T[:, :, None]
        low = np.where(scores <= lowest, edges[0, 0], far[0, 0])
        high = np.where(scores >= highest, edges[0, 1], far[0, 1])
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            is_under = self.forward(middle) < scores
            low, high = np.where(is_under, middle, low), np.where(is_under, high, middle)
        return np.asarray((low + high) / 2)

    def differentiate(self, scores: Array) -> Derivative:
        values = self(scores)
        forward = self.forward.differentiate(values)
        slope = 1 / np.maximum(forward.slope, 1e-9)
        by_target = {name: g * -slope[:, None] for name, g in forward.by_target.items()}
        return Derivative(values, slope, by_target)
