"""Giving each target distribution its kernel and bandwidth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenscore.arrays import Array, chunks
from evenscore.continuization.criteria import Choice, Task
from evenscore.continuization.kernels import KERNELS
from evenscore.continuization.selectors import SELECTORS, Selector
from evenscore.continuization.smooth import KernelCdf, Smoother
from evenscore.designs.base import Plan, Tabulation
from evenscore.designs.targets import Margin, Mixtures
from evenscore.equating.averaged_targets import AveragedTargets
from evenscore.equating.settings import Settings
from evenscore.errors import SettingError, require
from evenscore.presmoothing.averaging import ModelAverage
from evenscore.presmoothing.smoothers import Smoothed
from evenscore.scores.distributions import Distribution
from evenscore.scores.sampling import Sampling

PARTNERS = {"x": "y", "y": "x", "anchor_x": "anchor_y", "anchor_y": "anchor_x"}
SPLITS = 1000
_MOST_TO_SPLIT = 10**9
_SPLIT_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Stages:
    """The pipeline as far as the design function."""

    settings: Settings
    tabulation: Tabulation
    smoothed: Sequence[Smoothed]
    sampling: Sampling

    def under(self, plan: Plan) -> "Stages":
        return replace(self, settings=replace(self.settings, plan=plan))

    def take(self, members: Array) -> "Stages":
        smoothed = [fit.take(members) for fit in self.smoothed]
        return replace(self, tabulation=self.tabulation.take(members), smoothed=smoothed)


def smooth_targets(
    stages: Stages, targets: Mixtures
) -> tuple[dict[str, KernelCdf], dict[str, Choice]]:
    """An anchor follows the settings of the form that it was taken with, step for step."""
    settings = stages.settings
    assert settings.kernel is not None and settings.bandwidth is not None
    alike: dict[tuple[float | str, str, tuple[int, int]], list[str]] = {}
    for name, scores in targets.ranges.items():
        form = "xy".index(name[-1])
        bandwidth = settings.bandwidth[form]
        in_steps = (
            bandwidth if isinstance(bandwidth, str) else bandwidth / targets.ranges[name[-1]].step
        )
        sizes = scores.size, targets.ranges[PARTNERS[name]].size
        alike.setdefault((in_steps, settings.kernel[form], sizes), []).append(name)
    forms, choices = {}, {}
    for (bandwidth, kernel, _), names in alike.items():
        if isinstance(bandwidth, str):
            smoother = Smoother(KERNELS[kernel], SELECTORS[bandwidth].scaled)
            found = _choose_together(SELECTORS[bandwidth], smoother, stages, targets, names)
        else:
            smoother = Smoother(KERNELS[kernel])
            found = [Choice(np.full(len(stages.tabulation.tables[0]), bandwidth))] * len(names)
        for name, choice in zip(names, found, strict=True):
            choices[name] = choice
            forms[name] = KernelCdf(targets.distributions[name], smoother, choice.bandwidth)
    return {name: forms[name] for name in targets.ranges}, choices


def _choose_together(
    selector: Selector, smoother: Smoother, stages: Stages, targets: Mixtures, names: Sequence[str]
) -> list[Choice]:
    """Distributions of one length make one batch, which halves the calls of a single equating."""
    averages = targets.averages if isinstance(targets, AveragedTargets) else {}
    examinees = [_Examinees(stages, targets.margins[name], averages.get(name)) for name in names]
    batch = len(stages.tabulation.tables[0])

    def joined(parts: Sequence[str]) -> Distribution:
        shares = np.concatenate([targets.distributions[name].probabilities for name in parts])
        return Distribution(targets.ranges[parts[0]], shares)

    task = Task(
        joined(names),
        joined([PARTNERS[name] for name in names]),
        smoother,
        lambda: np.concatenate([part.size() for part in examinees]),
        lambda member: examinees[member // batch].halves(member % batch),
    )
    return selector.choose(task).split(len(names))


@dataclass(frozen=True, eq=False)
class _Examinees:
    """Those behind one target distribution, with the weights that the design gives them."""

    stages: Stages
    margins: Sequence[Margin]
    average: tuple[ModelAverage, int] | None

    def size(self) -> Array:
        return self.stages.tabulation.effective_size(self.margins)

    def halves(self, member: int) -> tuple[Array, Array]:
        first, second = np.sum([self._split(margin, member) for margin in self.margins], axis=0)
        usable = ((first > 0).sum(axis=1) > 1) & second.any(axis=1)
        require(
            (np.arange(len(self.stages.tabulation.tables[0])) != member) | (usable.mean() > 0.5),
            "There are too few examinees to cross-validate a bandwidth. Use the bandwidth 'penalty'.",
        )
        first, second = (
            half[usable] / half[usable].sum(axis=1, keepdims=True) for half in (first, second)
        )
        if self.average:
            first = self.average[0].repeat_on(self.average[1], first, member)
        return first, second

    def _split(self, margin: Margin, member: int) -> tuple[Array, Array]:
        tabulation, index = self.stages.tabulation, margin.sample
        counts = tabulation.tables[index][member] * tabulation.samples[index].size
        whole = np.ceil(counts - 1e-6).astype(np.int64)
        if whole.sum() >= _MOST_TO_SPLIT:
            raise SettingError(f"Cross-validation splits fewer than {_MOST_TO_SPLIT:,} examinees.")
        margin = replace(margin, weights=margin.weights[[member % len(margin.weights)]])
        filled = np.flatnonzero(whole)
        rng = np.random.default_rng([self.stages.settings.seed, index])
        # Half of each cell is drawn as whole examinees, who share the cell's weight.
        each = counts.ravel()[filled] / whole.ravel()[filled]
        halves = []
        for part in chunks(SPLITS, counts.size, _SPLIT_CELLS):
            first = np.zeros((part.stop - part.start, *counts.shape))
            first.reshape(len(first), -1)[:, filled] = each * rng.multivariate_hypergeometric(
                whole.ravel()[filled], whole.sum() // 2, size=len(first)
            )
            second = np.maximum(counts - first, 0)
            first, second = (
                half / half.sum(axis=(1, 2), keepdims=True) for half in (first, second)
            )
            smoothed = self.stages.smoothed[index].repeat_on(first, member)
            halves.append((margin.of(smoothed), margin.of(second)))
        return np.concatenate([h[0] for h in halves]), np.concatenate([h[1] for h in halves])
