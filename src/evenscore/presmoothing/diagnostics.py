"""How well a log-linear model fits. Each function reads the first member of a batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from evenscore.arrays import Array
from evenscore.presmoothing.criteria import Step
from evenscore.presmoothing.loglinear import FAILURES, LogLinearFit
from evenscore.presmoothing.search import Searched
from evenscore.scores.samples import Sample


def freeman_tukey(observed: Array, fitted: Array) -> Array:
    return np.asarray(np.sqrt(observed) + np.sqrt(observed + 1) - np.sqrt(4 * fitted + 1))


def _possible_cells(counts: Array, fit: LogLinearFit) -> int:
    return counts.size if fit.basis.support is None else int(fit.basis.support.sum())


def misfit(observed: Array, fitted: Array) -> dict[str, float]:
    """In a sparse table these statistics compare models, but do not follow a chi-square."""
    observed, fitted = observed[fitted > 0], fitted[fitted > 0]
    return {
        "likelihood_ratio": max(float(2 * xlogy(observed, observed / fitted).sum()), 0.0),
        "pearson": float(((observed - fitted) ** 2 / fitted).sum()),
        "freeman_tukey": float((freeman_tukey(observed, fitted) ** 2).sum()),
    }


def fit_statistics(counts: Array, fit: LogLinearFit) -> dict[str, Any]:
    statistics = misfit(counts, fit.probabilities[0] * counts.sum())
    freedom = _possible_cells(counts, fit) - 1 - int(fit.parameters[0])
    p = float(chdtrc(freedom, statistics["likelihood_ratio"])) if freedom > 0 else None
    return {**statistics, "df": freedom, "p": p}


def candidate_rows(counts: Array, searched: Searched, chosen: LogLinearFit) -> list[dict[str, Any]]:
    """Every model that the search tried. `p` tests it against one degree less: the largest such p."""
    saturated = xlogy(counts, counts / counts.sum()).sum()
    freedom = _possible_cells(counts, chosen) - 1
    picks = {name: searched.fits.degrees[i[0]].tolist() for name, i in searched.chosen.items()}
    rows = []
    for number, step in enumerate(searched.steps, start=1):
        for branch, model in np.ndindex(step.status.shape):
            degrees = step.degrees[branch, model].tolist()
            if degrees[2] > degrees[0] or degrees[3] > degrees[1]:
                continue
            is_last = number == len(searched.steps)
            rows.append(
                {
                    "step": number,
                    "degrees": degrees if degrees[1] else degrees[:1],
                    **_measures(step, (branch, model), saturated, freedom),
                    "failure": FAILURES.get(int(step.status[branch, model])),
                    "chosen_by": [name for name in picks if is_last and picks[name] == degrees],
                    "used": is_last and degrees == chosen.degrees[0].tolist(),
                }
            )
    return rows


def _measures(step: Step, at: tuple[int, int], saturated: float, freedom: int) -> dict[str, Any]:
    values = {
        "deviance": 2 * (saturated - step.log_likelihood[at]),
        "aic": step.aic[at],
        "bic": step.bic[at],
        "p": np.fmax(*step.p_values[at]),
    }
    finite = {name: float(value) if np.isfinite(value) else None for name, value in values.items()}
    return {"df": freedom - int(step.parameters[at]), **finite}


@dataclass(frozen=True, eq=False)
class ModelFit:
    """One sample's observed counts beside its fitted ones."""

    sample: Sample
    observed: Array
    fitted: Array

    def _margins(self) -> list[tuple[str, Array, Array, Array]]:
        return [
            (v.column, v.range.scores, self.observed.sum(axis=1 - i), self.fitted.sum(axis=1 - i))
            for i, v in enumerate(self.sample.variables)
        ]

    @property
    def statistics(self) -> dict[str, float]:
        return misfit(self.observed, self.fitted)

    @property
    def margins(self) -> pd.DataFrame:
        """Each score's observed and fitted count, and its Freeman-Tukey residual."""
        parts = [
            pd.DataFrame({"variable": name, "score": scores, **_counts(observed, fitted)})
            for name, scores, observed, fitted in self._margins()
        ]
        return pd.concat(parts, ignore_index=True)

    @property
    def cells(self) -> pd.DataFrame:
        """The same for each possible cell of the table."""
        cells = np.nonzero((self.fitted > 0) | (self.observed > 0))
        names = ("first", "second") if self.sample.is_bivariate else ("score",)
        scores = {
            n: v.range.scores[i]
            for n, v, i in zip(names, self.sample.variables, cells, strict=False)
        }
        return pd.DataFrame({**scores, **_counts(self.observed[cells], self.fitted[cells])})

    @property
    def moments(self) -> pd.DataFrame:
        """The observed and fitted mean, standard deviation, skewness and kurtosis of each score."""
        rows = [
            {"variable": name, "source": source, **shape_of(scores, counts)}
            for name, scores, *both in self._margins()
            for source, counts in zip(("observed", "fitted"), both, strict=True)
        ]
        return pd.DataFrame(rows)

    @property
    def conditional_moments(self) -> pd.DataFrame:
        """The same, given each obtained value of the other score."""
        variables = self.sample.variables
        rows = [
            {
                "variable": variables[axis].column,
                "given": variables[1 - axis].range.scores[other],
                "examinees": self.observed.take(other, 1 - axis).sum(),
                "source": source,
                **shape_of(variables[axis].range.scores, table.take(other, 1 - axis)),
            }
            for axis in range(2 * self.sample.is_bivariate)
            for other in np.flatnonzero(self.observed.sum(axis=axis))
            for source, table in (("observed", self.observed), ("fitted", self.fitted))
        ]
        return pd.DataFrame(rows)


def _counts(observed: Array, fitted: Array) -> dict[str, Array]:
    return {"observed": observed, "fitted": fitted, "residual": freeman_tukey(observed, fitted)}


def shape_of(scores: Array, counts: Array) -> dict[str, float]:
    mean = np.average(scores, weights=counts)
    second, third, fourth = (np.average((scores - mean) ** p, weights=counts) for p in (2, 3, 4))
    spread = np.sqrt(second) if np.count_nonzero(counts) > 1 else np.nan
    return {
        "mean": mean,
        "sd": np.sqrt(second),
        "skewness": third / spread**3,
        "kurtosis": fourth / spread**4,
    }
