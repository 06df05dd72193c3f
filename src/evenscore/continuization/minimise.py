"""The global minimum of a criterion over the bandwidth, for a batch, in few calls."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from evenscore.arrays import Array, Mask

# From bandwidths of (members, H) and the members' indices, to values of (members, H).
Criterion: TypeAlias = Callable[[Array, Array], Array]

_NODES = -np.cos(np.linspace(0, np.pi, 11))
_TO_SERIES = np.linalg.inv(chebvander(_NODES, len(_NODES) - 1)).T
_FINE = np.linspace(-1, 1, 401)
_TO_FINE = _TO_SERIES @ chebvander(_FINE, len(_NODES) - 1).T
_SMOOTH_ENOUGH = 1e-4
_NARROW_ENOUGH = 1e-8
_MOST_VALLEYS = 4


def minimise(criterion: Criterion, grid: Array, members: Array) -> Array:
    """Refine the valleys of the criterion on an increasing `grid`, and take the lowest."""
    # A call costs as much as its widest bandwidth, so a long grid goes in parts.
    parts = (
        np.array_split(grid, int(math.log(grid[-1] / grid[0], 3)))
        if grid[-1] > 9 * grid[0]
        else [grid]
    )
    values = np.hstack(
        [criterion(part[None].repeat(len(members), axis=0), members) for part in parts]
    )
    valleys = valleys_of(values)
    if np.count_nonzero(valleys) > _MOST_VALLEYS:
        depths = np.where(valleys, values, np.inf)
        valleys &= depths <= np.sort(depths, axis=1)[:, _MOST_VALLEYS - 1 : _MOST_VALLEYS]
    owner, place = np.nonzero(valleys)
    low, high = grid[np.maximum(place - 1, 0)], grid[np.minimum(place + 1, len(grid) - 1)]
    bandwidths, lowest = _refine(criterion, low, high, members[owner])
    if len(owner) == len(members):
        return bandwidths
    order = np.lexsort((lowest, owner))
    return np.asarray(bandwidths[order][np.searchsorted(owner, np.arange(len(members)))])


def valleys_of(values: Array) -> Mask:
    walled = np.full((len(values), values.shape[1] + 2), np.inf)
    walled[:, 1:-1] = values
    return np.asarray((values < walled[:, :-2]) & (values <= walled[:, 2:]))


def _refine(criterion: Criterion, low: Array, high: Array, members: Array) -> tuple[Array, Array]:
    """Interpolate through Chebyshev nodes, and zoom in wherever a polynomial does not fit."""
    middle, half = (high + low) / 2, (high - low) / 2
    nodes = middle[:, None] + half[:, None] * _NODES
    values = criterion(nodes, members)
    place, lowest = _lowest_point(values @ _TO_FINE)
    bandwidths = middle + half * place
    series = np.abs(values @ _TO_SERIES)
    rough = series[:, -2:].sum(axis=1) > _SMOOTH_ENOUGH * series[:, 2] + 1e-13 * series[:, 0]
    if rough.any():
        rows = np.flatnonzero(rough)
        best = values[rows].argmin(axis=1)
        bandwidths[rows], lowest[rows] = nodes[rows, best], values[rows, best]
        wide = half[rows] > _NARROW_ENOUGH * middle[rows]
        if wide.any():
            rows, best = rows[wide], best[wide]
            low, high = nodes[rows, np.maximum(best - 1, 0)], nodes[rows, np.minimum(best + 1, 10)]
            bandwidths[rows], lowest[rows] = _refine(criterion, low, high, members[rows])
    return bandwidths, lowest


def _lowest_point(curves: Array) -> tuple[Array, Array]:
    """The vertex of the parabola through each curve's three lowest points, kept within -1 to 1."""
    rows = np.arange(len(curves))
    best = np.minimum(np.maximum(curves.argmin(axis=1), 1), len(_FINE) - 2)
    before, at, after = curves[rows, best - 1], curves[rows, best], curves[rows, best + 1]
    move = (before - after) / np.maximum(
        2 * (before + after - 2 * at), np.abs(before - after) + 1e-300
    )
    return _FINE[best] + move * (_FINE[1] - _FINE[0]), at - (before - after) * move / 4
