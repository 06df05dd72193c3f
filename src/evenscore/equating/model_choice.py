"""Choosing presmoothing models by the equating that they give (Wallin and Wiberg, Algorithm 1)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from evenscore.arrays import Array
from evenscore.designs.base import Design, Plan
from evenscore.equating.accuracy import equated_with_errors, percent_relative_errors
from evenscore.equating.bandwidths import Stages
from evenscore.equating.pipeline import Run, link
from evenscore.errors import FitError, SettingError
from evenscore.presmoothing.models import EQUATING_CRITERIA, Search
from evenscore.presmoothing.search import Searched


def choose_by_equating(
    design: Design, stages: Stages, searches: Sequence[Searched | None]
) -> Stages:
    """Of the models that AIC, BIC and the LRT chose, the combination with the lowest loss."""
    judged = {
        i: (spec, searched)
        for i, (spec, searched) in enumerate(zip(stages.settings.presmooth, searches, strict=True))
        if isinstance(spec, Search) and spec.criterion in EQUATING_CRITERIA and searched is not None
    }
    if not judged:
        return stages
    batch = len(stages.tabulation.tables[0])
    options = [searched.chosen.values() for _, searched in judged.values()]
    combinations = np.array([(np.arange(batch), *picks) for picks in product(*options)])
    rows = combinations.transpose(2, 0, 1).reshape(-1, len(judged) + 1)
    distinct, place = np.unique(rows, axis=0, return_inverse=True)

    def stages_of(picks: Array) -> Stages:
        taken = stages.take(picks[:, 0])
        smoothed = list(taken.smoothed)
        for column, (sample, (_, searched)) in enumerate(judged.items(), start=1):
            smoothed[sample] = searched.fits.take(picks[:, column])
        return replace(taken, smoothed=smoothed)

    try:
        # Weights that are still to be chosen are not known yet, so the unbiased ones stand in.
        plan = (
            Plan("first") if isinstance(stages.settings.plan.weight, str) else stages.settings.plan
        )
        run = link(design, stages_of(distinct).under(plan))
        losses = _loss(run, next(iter(judged.values()))[0])
    except FitError as error:
        failed = distinct[:, 0] if error.members is None else distinct[error.members, 0]
        raise FitError(str(error), np.isin(np.arange(batch), failed)) from None
    place = place.reshape(batch, -1)
    return stages_of(distinct[place[np.arange(batch), losses[place].argmin(axis=1)]])


def _loss(run: Run, spec: Search) -> Array:
    if spec.criterion == "pre":
        if np.isnan(errors := percent_relative_errors(run)).all():
            raise SettingError(
                "presmooth 'pre' does not apply here, since this equating has no PRE."
            )
        return np.asarray(np.nansum(np.abs(errors), axis=1))
    errors = equated_with_errors(run)[1]
    return np.asarray(np.average(errors, axis=1, weights=spec.score_weights))
