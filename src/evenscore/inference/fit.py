"""How well an equating's presmoothing fits the observed scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evenscore.arrays import Array
from evenscore.equating.averaged_targets import AveragedTargets
from evenscore.equating.result import Equating
from evenscore.irt.design import Modelled
from evenscore.presmoothing.diagnostics import ModelFit
from evenscore.presmoothing.smoothers import Unsmoothed


def model_fit(fit: Equating) -> list[ModelFit]:
    """Observed beside fitted counts and moments, for each table or distribution that was smoothed.

    X's comes first, then Y's, then any anchors'.
    """
    return [model for model, _ in _fits(fit)]


def form_fits(fit: Equating) -> dict[str, tuple[Array, Array]]:
    """The observed and the fitted counts of the scores on "x" and on "y", if they were smoothed."""
    margins: dict[str, list[Array]] = {}
    for model, axes in _fits(fit):
        for form, axis in axes.items():
            both = np.array([model.observed, model.fitted]).sum(axis=2 - axis)
            margins.setdefault(form, []).append(both)
    totals = {form: np.sum(margins[form], axis=0) for form in "xy" if form in margins}
    return {form: (observed, fitted) for form, (observed, fitted) in totals.items()}


def _fits(fit: Equating) -> Iterator[tuple[ModelFit, dict[str, int]]]:
    """Each fit, with the axis of each form that it holds."""
    run, forms = fit.origin.single_run, fit.origin.estimator.design.forms
    tabulation = run.stages.tabulation
    for i, (sample, smoothed) in enumerate(
        zip(tabulation.samples, run.stages.smoothed, strict=True)
    ):
        axes = {name: a for name, form in zip("xy", forms, strict=True) for s, a in form if s == i}
        if isinstance(tabulation, Modelled) and fit.summary.samples:
            observed, shares = sample.margin(0)[:, None], tabulation.members[0].own_scores(i)
            summed = replace(sample, variables=sample.variables[:1], counts=observed, support=None)
            yield ModelFit(summed, observed, shares[:, None] * sample.size), axes
        elif not isinstance(smoothed, Unsmoothed):
            both = tabulation.tables[i][0], smoothed.probabilities[0]
            yield ModelFit(sample, *(shares * sample.size for shares in both)), axes
    averages = run.targets.averages if isinstance(run.targets, AveragedTargets) else {}
    for name, (average, place) in averages.items():
        family = average.families[place]
        both = family.observed[0], average.probabilities(place)[0]
        yield ModelFit(family.sample, *(p[:, None] * family.size[0] for p in both)), {name: 0}
