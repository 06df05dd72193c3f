"""Choosing one of a step's candidate models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from evenscore.arrays import Array

# For each examinee. It outweighs any gain in fit, so such a model is taken only if no other fits.
_LAST_RESORT = 1e3
_SMALL_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Step:
    """One sample's candidates at one step of the search, as arrays of (batch, models).

    `simpler` is (models, 2): the models with one degree less, or -1.
    """

    degrees: Array
    log_likelihood: Array
    parameters: Array
    status: Array
    simpler: Array
    size: float

    def take(self, members: Array) -> "Step":
        parts = (self.degrees, self.log_likelihood, self.parameters, self.status)
        degrees, log_likelihood, parameters, status = (part[members] for part in parts)
        return Step(degrees, log_likelihood, parameters, status, self.simpler, self.size)

    def penalised(self, penalty: float) -> Array:
        return np.asarray(penalty * self.parameters - 2 * self.log_likelihood)

    @property
    def aic(self) -> Array:
        return self.penalised(2)

    @property
    def bic(self) -> Array:
        return self.penalised(np.log(self.size))

    @cached_property
    def p_values(self) -> Array:
        """Each model's likelihood-ratio tests against its simpler ones; NaN where there is none."""
        fitted = np.where(np.isfinite(self.log_likelihood), self.log_likelihood, np.nan)
        gain = 2 * (fitted[:, :, None] - fitted[:, self.simpler])
        freedom = self.parameters[:, :, None] - self.parameters[:, self.simpler]
        p_values = chdtrc(np.maximum(freedom, 1), np.maximum(gain, 0))
        return np.where(self.simpler >= 0, p_values, np.nan)


def adjusted_level(alpha: float, models: int) -> float:
    """The level of each test, for an overall level `alpha` among so many models."""
    return float(1 - (1 - alpha) ** (1 / max(models - 1, 1)))


def choose(steps: list[Step], criterion: str, level: float) -> Array:
    """The index of each member's model. Several samples share one choice."""
    if criterion == "lrt":
        return _complex_to_simple(steps[0], level)
    if criterion == "lrt-last":
        return _last_significant(steps[0], level)
    values = [_auto(step) if criterion == "auto" else getattr(step, criterion) for step in steps]
    return np.asarray(np.sum(values, axis=0).argmin(axis=1))


def _auto(step: Step) -> Array:
    """AIC, or BIC in small samples. It keeps the variances and the correlation if it can."""
    first, second, cross = (step.degrees[..., i] for i in range(3))
    shortfalls = (first == 1) * 1 + (second == 1) + ((second > 0) & (cross == 0))
    fit = step.bic if step.size < _SMALL_SAMPLE else step.aic
    return np.asarray(fit + _LAST_RESORT * step.size * shortfalls)


def _complex_to_simple(step: Step, level: float) -> Array:
    """From the largest model, drop the least significant degree until each one left is needed."""
    members = np.arange(len(step.parameters))
    chosen = np.where(np.isfinite(step.log_likelihood), step.parameters, -1).argmax(axis=1)
    p_values = np.nan_to_num(step.p_values, nan=0)
    while (drop := p_values[members, chosen].max(axis=1) > level).any():
        simpler = step.simpler[chosen, p_values[members, chosen].argmax(axis=1)]
        chosen = np.where(drop, simpler, chosen)
    return np.asarray(chosen)


def _last_significant(step: Step, level: float) -> Array:
    """Wallin and Wiberg's rule: the last model in the list that improves on a simpler one."""
    significant = (step.p_values < level).any(axis=2)
    return np.asarray((significant * np.arange(significant.shape[1])).argmax(axis=1))
