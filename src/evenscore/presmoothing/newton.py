"""Maximum likelihood for a batch of log-linear models, by Newton's method with step control."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from evenscore.arrays import Array, Mask, chunks
from evenscore.presmoothing.basis import Basis

# Twice the log-likelihood for each examinee that a further step would gain.
TOLERANCE = 1e-15
# Lets a fit settle where rounding, not the model, stops further gain.
STALLED_TOLERANCE = 1e-9
RIDGE = 1e-14


@dataclass(frozen=True, eq=False)
class _Layout:
    rows: Array
    columns: Array
    row_pairs: tuple[Array, Array]
    column_pairs: tuple[Array, Array]
    entries: Array
    identity: Array
    ridge: Array


@lru_cache(maxsize=256)
def _layout(used: bytes, width: int) -> _Layout:
    """Where each entry of the information matrix lies among the moments of pairs of functions."""
    rows, columns = np.nonzero(np.frombuffer(used, bool).reshape(-1, width))
    row_pairs, row_entries = _pairs(rows)
    column_pairs, column_entries = _pairs(columns)
    entries = row_entries * len(column_pairs[0]) + column_entries
    return _Layout(
        rows,
        columns,
        row_pairs,
        column_pairs,
        entries,
        np.eye(len(rows)),
        RIDGE * np.eye(len(rows)),
    )


def _pairs(functions: Array) -> tuple[tuple[Array, Array], Array]:
    size = functions.max() + 1
    codes = np.minimum.outer(functions, functions) * size + np.maximum.outer(functions, functions)
    distinct, entries = np.unique(codes, return_inverse=True)
    return (distinct // size, distinct % size), entries.reshape(codes.shape)


class Terms:
    """The terms of a batch of models on one basis. The first term is the constant.

    A term is a function of the row times a function of the column, so every moment comes from
    `U' P V`, and no matrix with a row for each cell is formed.
    """

    def __init__(self, basis: Basis, held: Mask) -> None:
        self.basis = basis
        self.layout = layout = _layout(held.any(axis=0).tobytes(), held.shape[2])
        self.rows, self.columns = layout.rows, layout.columns
        self.held = held[:, layout.rows, layout.columns]
        self._shape = held.shape[1:]
        self._all_held = bool(self.held.all())
        self._is_plain = self._shape == (len(self.rows), 1)
        rows, columns = basis.rows.functions, basis.columns.functions
        self._row_products = rows[layout.row_pairs[0]] * rows[layout.row_pairs[1]]
        self._column_products = (
            columns[layout.column_pairs[0]] * columns[layout.column_pairs[1]]
        ).T

    def matrix(self, coefficients: Array) -> Array:
        if self._is_plain:
            return coefficients[:, :, None]
        matrix = np.zeros((len(coefficients), *self._shape))
        matrix[:, self.rows, self.columns] = coefficients
        return matrix

    def logits(self, coefficients: Array) -> Array:
        return self.basis.logits(self.matrix(coefficients))

    def means(self, tables: Array) -> Array:
        moments = _moments(self.basis.rows.functions, tables, self.basis.columns.functions.T)
        return moments[:, self.rows, self.columns]

    def information(self, tables: Array) -> Array:
        """The mean product of each two terms."""
        moments = _moments(self._row_products, tables, self._column_products)
        return moments.reshape(len(tables), -1).take(self.layout.entries, axis=1)

    def solve(self, information: Array, right: Array, held: Mask) -> Array:
        """With zero for the terms that a member's model does not hold."""
        if not self._all_held:
            both = held[:, :, None] & held[:, None, :]
            information = np.where(both, information, self.layout.identity)
            right = right * held[:, :, None]
        return _solve(information + self.layout.ridge * (information + 1), right)


def _solve(matrices: Array, right: Array) -> Array:
    """NaN for a member whose matrix has overflowed, where NumPy would fail the whole batch."""
    try:
        return np.linalg.solve(matrices, right)
    except np.linalg.LinAlgError:
        if len(matrices) == 1:
            return np.full(right.shape, np.nan)
        halves = np.array_split(matrices, 2), np.array_split(right, 2)
        return np.concatenate(list(map(_solve, *halves)))


def _moments(rows: Array, tables: Array, columns: Array) -> Array:
    batch, height, width = tables.shape
    if width == 1:
        return np.asarray((tables[:, :, 0] @ rows.T)[:, :, None])
    return np.asarray(rows @ (tables.reshape(-1, width) @ columns).reshape(batch, height, -1))


@dataclass(frozen=True, eq=False)
class Maximum:
    """`log_likelihood` is for one examinee, and minus infinity where the fit did not converge."""

    coefficients: Array
    log_likelihood: Array


def maximise(terms: Terms, means: Array, start: Array, iterations: int) -> Maximum:
    """Find the coefficients at which the terms have the observed `means`."""
    found = Maximum(start * terms.held, np.full(len(start), -np.inf))
    cells = terms.basis.rows.functions.shape[1] * terms.basis.columns.functions.shape[1]
    members = np.arange(len(start))
    with np.errstate(all="ignore"):
        for part in chunks(len(start), cells + start.shape[1] ** 2):
            _climb(terms, means[part], members[part], found, iterations)
    return found


def _climb(terms: Terms, means: Array, members: Array, found: Maximum, iterations: int) -> None:
    held = terms.held[members]
    point = found.coefficients[members]
    step = np.zeros_like(point)
    height = np.full(len(members), -np.inf)
    gain = np.full(len(members), np.inf)
    for _ in range(iterations):
        trial = point + step
        trial_height, trial_step, trial_gain = _newton_step(terms, trial, means, held)
        better = (trial_height >= height - 1e-12) & (trial_gain < np.inf)
        stalled = (trial_height <= height) & (gain < STALLED_TOLERANCE) & better
        if better.all():
            point, step, height, gain = trial, trial_step, trial_height, trial_gain
        else:
            worse = ~better
            step[worse] *= _safe_fraction(terms, point[worse], step[worse], gain[worse])
            point[better], step[better] = trial[better], trial_step[better]
            height[better], gain[better] = trial_height[better], trial_gain[better]
        done = (gain < TOLERANCE) | stalled
        if done.any():
            found.coefficients[members[done]] = point[done]
            found.log_likelihood[members[done]] = height[done]
            if done.all():
                return
            members, means, held, point, step, height, gain = (
                part[~done] for part in (members, means, held, point, step, height, gain)
            )


def _newton_step(
    terms: Terms, point: Array, means: Array, held: Mask
) -> tuple[Array, Array, Array]:
    """The log-likelihood at a point, the step from it, and twice the gain that it promises."""
    logits = terms.logits(point)
    information = terms.information(np.exp(logits, out=logits))
    total = information[:, :1, :1].copy()
    information /= total
    gradient = means - information[:, 0]
    step = terms.solve(information, gradient[:, :, None], held)[:, :, 0]
    log_total = np.log(total[:, 0, 0])
    gain = np.abs(np.vecdot(step, gradient))
    step[:, 0] -= log_total
    return np.vecdot(point, means) - log_total, step, gain


def _safe_fraction(terms: Terms, point: Array, step: Array, gain: Array) -> Array:
    """The part of a failed step that lets no cell swell.

    A polynomial can shoot up far from the data, where the probabilities are too small for Newton's
    method to see it coming. Halving would take dozens of tries to get back.
    """
    logits = terms.logits(point).reshape(len(point), -1)
    rise = terms.logits(step).reshape(len(point), -1)
    ceiling = logits.max(axis=1, keepdims=True) + np.log(np.minimum(gain, 1))[:, None] - 2
    room = np.maximum(ceiling - logits, 2)
    fraction = np.where(rise > 0, room / rise, 1).min(axis=1, keepdims=True)
    return np.asarray(np.minimum(fraction, 0.5))
