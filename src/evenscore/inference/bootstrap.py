"""Bootstrap standard errors of equating."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenscore.arrays import Array, Seed
from evenscore.equating.resampling import resample
from evenscore.equating.result import Equating
from evenscore.inference.overlap import Overlap
from evenscore.inference.routes import Route


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """`replicates` has a row of equated scores for each resample that could be equated.

    `failures` counts the others by their reason.
    """

    scores: Array
    equated: Array
    replicates: Array
    failures: dict[str, int]

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def see(self) -> Array:
        return np.asarray(self.replicates.std(axis=0, ddof=1))

    @property
    def table(self) -> pd.DataFrame:
        """With the bootstrap's estimate of bias, and its 2.5th and 97.5th percentiles."""
        lower, upper = np.quantile(self.replicates, [0.025, 0.975], axis=0)
        bias = self.replicates.mean(axis=0) - self.equated
        return pd.DataFrame(
            {"score": self.scores, "equated": self.equated, "see": self.see}
            | {"lower": lower, "upper": upper, "bias": bias}
        )

    def record(self) -> dict[str, Any]:
        return {
            "replicates": len(self.replicates) + self.failed,
            "failed": self.failed,
            "failures": self.failures,
            "see": self.see,
        }

    def __repr__(self) -> str:
        from evenscore.report.text import describe_bootstrap

        return describe_bootstrap(self)


def bootstrap(
    fit: Equating, replicates: int = 1000, *, rng: Seed = None, progress: bool | None = None
) -> Bootstrap:
    """Resample the examinees, and repeat every step that was estimated.

    `rng` is a seed or a NumPy generator; without one, the equating's own seed is used. The progress
    bar shows by default if standard error is a terminal.
    """
    route = Route.of(fit)
    estimators = [link.origin.estimator for link in route.links]
    seed = estimators[0].settings.seed if rng is None else rng
    if fit.links:
        overlap = Overlap(estimators)
        found = route.resample(overlap, range(len(estimators)), replicates, seed, progress)
    else:
        found = resample(estimators[0], replicates, seed, progress)
    return Bootstrap(fit.scores, fit.equated, found.values, found.failures)
