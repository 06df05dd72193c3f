"""How alike the groups' covariates are, before and after adjusting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evenscore.arrays import Array
from evenscore.designs.nec.adjustment import Adjustment, Examinees
from evenscore.designs.nec.covariates import Covariate

BALANCED = 0.1


class Balance:
    """Absolute standardised mean differences, all in the unadjusted groups' pooled SD."""

    def __init__(self, examinees: Examinees, covariates: Sequence[Covariate]) -> None:
        self._examinees = examinees
        self._values: dict[str, Array] = {}
        self._correlations: dict[str, dict[str, float | None]] = {}
        for name, values in (term for covariate in covariates for term in covariate.indicators()):
            matrices = [
                np.cov(values[g], examinees.scores[g], aweights=examinees.counts[g], ddof=0)
                for g in examinees.groups
            ]
            spread = np.sqrt(np.mean([matrix[0, 0] for matrix in matrices]))
            if spread > 1e-12 * np.abs(values.astype(float)).max():
                self._values[name] = values / spread
                self._correlations[name] = {
                    form: float(m[0, 1] / np.sqrt(m[0, 0] * m[1, 1]))
                    if m[0, 0] > 1e-20 * spread**2
                    else None
                    for form, m in zip("xy", matrices, strict=True)
                }

    def differences(self, columns: Array, width: int, weights: Array | None = None) -> Array:
        """X's mean less Y's, as (terms, columns)."""
        by_column = self._examinees.by_column
        sums = [
            by_column(columns, width, v if weights is None else v * weights)
            for v in self._values.values()
        ]
        means = np.reshape(sums, (-1, 2, width)) / by_column(columns, width, weights)
        return np.asarray(means[:, 0] - means[:, 1])

    def share_balanced(self, columns: Array, width: int) -> float:
        differences = self.differences(columns, width)
        return float(np.mean(np.abs(differences) < BALANCED)) if differences.size else 1.0

    def record(self, adjustment: Adjustment, weight: float) -> dict[str, Any]:
        columns, width, names = adjustment.columns, adjustment.width, list(self._values)
        counts = self._examinees.by_column(columns, width)
        target = np.array([weight, 1 - weight]) @ (counts / counts.sum(axis=1, keepdims=True))
        before = np.abs(self.differences(np.zeros_like(columns), 1))[:, 0]
        within = self.differences(columns, width, adjustment.weights)
        rows = zip(names, before.tolist(), np.abs(within @ target).tolist(), strict=True)
        return {
            "covariates": [
                {"covariate": name, "before": b, "after": a}
                | {f"correlation_{form}": r for form, r in self._correlations[name].items()}
                for name, b, a in rows
            ],
            "strata": [
                {
                    "stratum": i + 1,
                    "x": round(x),
                    "y": round(y),
                    "asmd": dict(zip(names, asmd, strict=True)),
                }
                for i, ((x, y), asmd) in enumerate(
                    zip(counts.T.tolist(), np.abs(within).T.tolist(), strict=True)
                )
                if width > 1
            ],
            "share_balanced": float(np.mean(np.abs(within) < BALANCED)) if names else None,
        }


def largest_differences(rows: Sequence[dict[str, Any]]) -> tuple[float, float]:
    """Over a record's covariates: before adjusting, and after."""
    return max(row["before"] for row in rows), max(row["after"] for row in rows)
