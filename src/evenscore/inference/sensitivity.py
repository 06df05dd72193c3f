"""How far an equating moves under other reasonable settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from evenscore.arrays import Array, Mask
from evenscore.designs.regression import REGRESSIONS
from evenscore.equating.preparation import prepare
from evenscore.equating.result import Equating
from evenscore.equating.settings import Model, Settings, keywords
from evenscore.errors import EvenscoreError, SettingError
from evenscore.irt.settings import BINARY, IRT
from evenscore.options import choice
from evenscore.presmoothing.models import Irregularities, Search

Changes = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Equated scores under each alternative. `failures` says why any could not be equated.

    `matters` is the difference that matters: half a step of the old form.
    """

    over: str
    scores: Array
    equated: Array
    alternatives: dict[str, Array]
    failures: dict[str, str]
    matters: float
    no_data: Mask

    @property
    def spread(self) -> Array:
        """At each score, from the lowest equated score to the highest."""
        return np.asarray(np.ptp([self.equated, *self.alternatives.values()], axis=0))

    @property
    def table(self) -> pd.DataFrame:
        columns = {"score": self.scores, "equated": self.equated, **self.alternatives}
        marks = {"spread": self.spread, "matters": self.spread > self.matters}
        return pd.DataFrame({**columns, **marks, "no_data": self.no_data})

    def plot(self, ax: Any = None) -> Any:
        """Draw each alternative less the equating, on matplotlib axes, and return them."""
        from evenscore.report.plots import plot_sensitivity

        return plot_sensitivity(self, ax)

    def __repr__(self) -> str:
        from evenscore.report.evidence import describe_sensitivity

        return describe_sensitivity(self)


def sensitivity(fit: Equating, over: str = "presmooth") -> Sensitivity:
    """Equate again with each alternative for one setting: "presmooth", "bandwidth", "method" or "strata"."""
    estimator, run = fit.origin.estimator, fit.origin.single_run
    design, settings = estimator.design, run.stages.settings
    assert isinstance(estimator.settings, Settings)
    given = keywords(estimator.settings)
    alternatives, failures = {}, {}
    for label, changes in _ALTERNATIVES[choice(over, _ALTERNATIVES, "over")](settings).items():
        try:
            other = replace(prepare(design, **{**given, **changes}), inverted=fit.inverted)
            alternatives[label] = other.equated(other.design.observed())[0]
        except EvenscoreError as error:
            failures[label] = str(error)
    if not alternatives:
        raise SettingError(next(iter(failures.values())))
    step, no_data = fit.conversion.target.step, fit.details.no_data()
    return Sensitivity(over, fit.scores, fit.equated, alternatives, failures, step / 2, no_data)


def _criteria(settings: Settings) -> Changes:
    if isinstance(spec := settings.presmooth[0], IRT):
        return {model: {"presmooth": replace(spec, model=model)} for model in BINARY} | {
            "auto": {"presmooth": "auto"}
        }
    return {
        criterion: {"presmooth": [_searching(model, criterion) for model in settings.presmooth]}
        for criterion in ("aic", "bic", "lrt", "asee", "pre")
    }


def _searching(model: Model, criterion: str) -> Search:
    """A search with the same limits, lumps and teeth."""
    if isinstance(model, Search):
        weights = model.score_weights if criterion == "asee" else None
        return replace(model, criterion=criterion, score_weights=weights)
    terms = {f.name: getattr(model, f.name) for f in fields(Irregularities)} if model else {}
    return Search(criterion, **terms)


def _bandwidths(settings: Settings) -> Changes:
    return {name: {"bandwidth": name} for name in ("penalty", "double-smoothing", "rule-of-thumb")}


def _methods(settings: Settings) -> Changes:
    plain = {"kernel": None, "bandwidth": None, "postsmooth": None, "presmooth": "auto"}
    if settings.plan.approach in REGRESSIONS:
        plain |= {"approach": None, "weight": None}
    others = [name for name in ("kernel", "equipercentile", "linear") if name != settings.method]
    changes: dict[str, dict[str, Any]] = {name: {**plain, "method": name} for name in others}
    if settings.plan.approach in ("chained", "pse") and settings.plan.adjust in (
        None,
        "propensity",
    ):
        other = "pse" if settings.plan.approach == "chained" else "chained"
        changes[other] = {"approach": other, "weight": None}
    return changes


def _strata(settings: Settings) -> Changes:
    return {f"strata_{number}": {"strata": number} for number in (5, 10, 15, 20, 30, 40)}


_ALTERNATIVES: dict[str, Callable[[Settings], Changes]] = {
    "presmooth": _criteria,
    "bandwidth": _bandwidths,
    "method": _methods,
    "strata": _strata,
}
