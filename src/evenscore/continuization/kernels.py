"""The kernels. Each is symmetric about zero; a new one needs only an entry in KERNELS."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from evenscore.arrays import Array


@dataclass(frozen=True)
class Kernel:
    """`slope` is the density's derivative, and is given the density too.

    `reach(p)` is how far from its centre the kernel has less than `p` left. `penalty_span` holds
    the bandwidths, in steps, at which the smoothed density comes closest to the probabilities.
    """

    name: str
    variance: float
    cdf: Callable[[Array], Array]
    density: Callable[[Array], Array]
    slope: Callable[[Array, Array], Array]
    reach: Callable[[float], float]
    penalty_span: tuple[float, float]
    is_smooth: bool = True


def _gaussian_density(z: Array) -> Array:
    exponent = np.square(z)
    exponent *= -0.5
    exponent -= 0.5 * math.log(2 * math.pi)
    return np.asarray(np.exp(exponent, out=exponent))


def _logistic_density(z: Array) -> Array:
    tail = np.exp(-np.abs(z))
    return np.asarray(tail / np.square(1 + tail))


def _epanechnikov_cdf(z: Array) -> Array:
    inside = np.clip(z, -1, 1)
    return np.asarray(np.square(1 + inside) * (2 - inside) / 4)


KERNELS = {
    kernel.name: kernel
    for kernel in (
        Kernel(
            "gaussian",
            variance=1.0,
            cdf=ndtr,
            density=_gaussian_density,
            slope=lambda z, density: -z * density,
            reach=lambda p: math.sqrt(-2 * math.log(p)),
            penalty_span=(0.33, 1.0),
        ),
        Kernel(
            "logistic",
            variance=math.pi**2 / 3,
            cdf=expit,
            density=_logistic_density,
            slope=lambda z, density: -np.tanh(z / 2) * density,
            reach=lambda p: -math.log(p),
            penalty_span=(0.2, 1.0),
        ),
        Kernel(
            "uniform",
            variance=1 / 12,
            cdf=lambda z: np.clip(z + 0.5, 0, 1),
            density=lambda z: (np.abs(z) <= 0.5).astype(float),
            slope=lambda z, density: np.zeros_like(z),
            reach=lambda p: 0.5,
            penalty_span=(0.7, 1.6),
            is_smooth=False,
        ),
        Kernel(
            "epanechnikov",
            variance=1 / 5,
            cdf=_epanechnikov_cdf,
            density=lambda z: 0.75 * np.maximum(1 - np.square(z), 0),
            slope=lambda z, density: -1.5 * z * (density > 0),
            reach=lambda p: 1.0,
            penalty_span=(0.55, 2.0),
            is_smooth=False,
        ),
    )
}
