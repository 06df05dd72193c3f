"""The first stage of the pipeline: from observed proportions to smoothed ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from evenscore.arrays import Array
from evenscore.errors import require
from evenscore.presmoothing.basis import make_basis
from evenscore.presmoothing.loglinear import FAILURES, FITTED, LogLinearFit, fit_models
from evenscore.presmoothing.models import (
    EQUATING_CRITERIA,
    FIT_CRITERIA,
    LogLinear,
    Search,
)
from evenscore.presmoothing.search import Searched, search
from evenscore.scores.influence import Influence
from evenscore.scores.samples import Sample


class Smoothed(Protocol):
    """A batch of one sample's tables after presmoothing."""

    @property
    def probabilities(self) -> Array: ...

    def take(self, members: Array) -> "Smoothed": ...

    def repeat_on(self, tables: Array, member: int) -> Array:
        """Other tables, smoothed the way this member was."""

    def pull_back(self, influence: Influence) -> Influence:
        """From derivatives by the smoothed proportions to derivatives by the observed ones."""

    def describe(self) -> dict[str, Any]:
        """The first member's model, for the saved equating."""


@dataclass(frozen=True, eq=False)
class Unsmoothed:
    probabilities: Array

    def take(self, members: Array) -> "Unsmoothed":
        return Unsmoothed(self.probabilities[members])

    def repeat_on(self, tables: Array, member: int) -> Array:
        return tables

    def pull_back(self, influence: Influence) -> Influence:
        return influence

    def describe(self) -> dict[str, Any]:
        return {"model": "none", "degrees": []}


def presmooth(
    samples: Sequence[Sample], tables: Sequence[Array], specs: Sequence[object]
) -> tuple[list[Smoothed], list[Searched | None]]:
    """Smooth each sample's batch of tables, and return any searches beside the results.

    A criterion that judges the equating needs the later stages, so it gets AIC's model for now.
    `Averaged` smooths what the design function makes, so it leaves the table as it is.
    """
    searches = [
        search(sample, table, spec, _criteria(spec)) if isinstance(spec, Search) else None
        for sample, table, spec in zip(samples, tables, specs, strict=True)
    ]
    if together := _fit_together(samples, tables, specs):
        return together, searches
    smoothed: list[Smoothed] = []
    for sample, table, spec, searched in zip(samples, tables, specs, searches, strict=True):
        if isinstance(spec, LogLinear):
            smoothed.append(_fit(sample, table, spec))
        elif searched is not None:
            smoothed.append(searched.fit(next(iter(searched.chosen))))
        else:
            smoothed.append(Unsmoothed(table))
    return smoothed, searches


def _fit_together(
    samples: Sequence[Sample], tables: Sequence[Array], specs: Sequence[object]
) -> list[Smoothed]:
    """Two short lists of counts under one model make one batch, which halves the calls.

    They then share a basis. If either does not settle quickly on it, each gets its own.
    """
    model, first, last = specs[0], samples[0], samples[-1]
    are_alike = (
        len(samples) == 2
        and specs[1] == model
        and first.variables[0].range == last.variables[0].range
    )
    if not (
        are_alike
        and isinstance(model, LogLinear)
        and len(tables[0]) == 1
        and not first.is_bivariate
    ):
        return []
    degrees, both = model.degrees(is_bivariate=False), np.concatenate(tables)
    basis = make_basis(first, both.sum(axis=0) / 2, degrees, model)
    fit = fit_models(basis, both, np.array([degrees] * 2), iterations=10)
    return [] if fit.status.any() else [fit.take(slice(1)), fit.take(slice(1, 2))]


def _criteria(spec: Search) -> Sequence[str]:
    return FIT_CRITERIA[:3] if spec.criterion in EQUATING_CRITERIA else [spec.criterion]


def _fit(sample: Sample, tables: Array, model: LogLinear) -> LogLinearFit:
    degrees = model.degrees(sample.is_bivariate)
    basis = make_basis(sample, tables.mean(axis=0), degrees, model)
    fit = fit_models(basis, tables, np.array([degrees]).repeat(len(tables), axis=0))
    if (worst := fit.status.max()) != FITTED:
        shown = ",".join(map(str, degrees if sample.is_bivariate else degrees[:1]))
        distinct = " by ".join(
            str(np.count_nonzero(sample.margin(axis))) for axis in range(len(sample.variables))
        )
        require(
            fit.status != worst,
            f"The log-linear model of degree {shown} {FAILURES[worst]} in {sample.name} "
            f"({distinct} distinct scores). Lower the degrees, or use presmooth 'auto'.",
        )
    return fit
