"""The largest of many correlated standardised differences: its p-value, and a simultaneous band."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc

from evenscore.arrays import Array

LEVEL = 0.05
_DIRECTIONS = 4096
_SUMMARY_POINTS = 32
_LIMITS = np.linspace(1, 5.5, 10)


@dataclass(frozen=True)
class Supremum:
    """`critical` is the 95th percentile of the statistic when the functions are the same."""

    statistic: float
    p_value: float
    critical: float


def by_normal_theory(ratios: Array, covariance: Array) -> Supremum:
    """`covariance` is that of the ratios, and can be singular.

    A normal vector is a direction times a chi-distributed length, in as many dimensions as the
    covariance has. Only the direction is simulated, always with the same numbers, so even a tiny
    p-value is smooth and repeatable.
    """
    statistic = float(np.abs(ratios).max(initial=0))
    if not covariance.size:
        return Supremum(statistic, float(statistic == 0), 0.0)
    sizes, vectors = np.linalg.eigh(covariance)
    kept = sizes > 1e-4 * sizes[-1]
    rank = int(kept.sum())
    root = (vectors[:, kept] * np.sqrt(sizes[kept])).astype(np.float32)
    largest = np.sort(np.abs(root @ _directions(rank)).max(axis=0))
    reaches = largest.reshape(_SUMMARY_POINTS, -1).mean(axis=1, dtype=float)
    chances = chdtrc(rank, np.square(np.append(_LIMITS, statistic)[:, None] / reaches)).mean(axis=1)
    critical = np.interp(-np.log(LEVEL), -np.log(chances[:-1] + 1e-300), _LIMITS**2) ** 0.5
    return Supremum(statistic, float(chances[-1]), float(critical))


@lru_cache(maxsize=32)
def _directions(rank: int) -> Array:
    normals = np.random.default_rng(rank).standard_normal((rank, _DIRECTIONS), np.float32)
    return np.asarray(normals / np.linalg.norm(normals, axis=0))


def by_replicates(ratios: Array, replicates: Array) -> Supremum:
    """`replicates` are the bootstrap's differences, centred and standardised like the ratios."""
    statistic = float(np.abs(ratios).max(initial=0))
    largest = np.abs(replicates).max(axis=1, initial=0)
    p_value = (1 + np.count_nonzero(largest >= statistic)) / (1 + len(largest))
    return Supremum(statistic, float(p_value), float(np.quantile(largest, 1 - LEVEL)))
