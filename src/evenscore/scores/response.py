"""How equated scores respond to one sample: the source of every standard error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from evenscore.arrays import Array, chunks
from evenscore.scores.influence import Influence, total_influence

# A linear map of the outputs, applied along the last axis of an array.
Change: TypeAlias = Callable[[Array], Array]
# Terms of (k, rows), a factor for each row, and slopes of (k, outputs).
Linear: TypeAlias = tuple[Array, Array, Array]


class Response(Protocol):
    def variance(self) -> Array:
        """As (batch, outputs)."""

    def covariance(self) -> Array:
        """As (batch, outputs, outputs)."""

    def at(self, units: Array) -> Array:
        """What one more examinee in each of these cells or rows would add, up to a constant.

        It is (batch, units, outputs).
        """

    def mapped(self, change: Change) -> "Response":
        """The response of a linear function of the outputs."""


@dataclass(frozen=True, eq=False)
class TableResponse:
    """`size` examinees, drawn from the proportions `table`, move the outputs by `influence`."""

    influence: Influence
    table: Array
    size: float

    def variance(self) -> Array:
        return self.influence.variance(self.table) / self.size

    def covariance(self) -> Array:
        return self.influence.covariance(self.table) / self.size

    def at(self, units: Array) -> Array:
        return np.asarray(self.influence.at(*np.divmod(units, self.table.shape[2])) / self.size)

    def mapped(self, change: Change) -> "TableResponse":
        return replace(self, influence=self.influence.mapped(change))


@dataclass(frozen=True, eq=False)
class RowEffects:
    """How rows move the outputs beyond their own cell: by their column, and through a model."""

    by_column: Array | None = None
    linear: Sequence[Linear] = ()


@dataclass(frozen=True, eq=False)
class RowResponse:
    """One equating's response to rows that stand for `counts` examinees.

    A row adds its weight times its cell's entry, as `lookup` gives them, plus each `linear` part.
    """

    counts: Array
    lookup: tuple[Array, Array | None, Array]
    linear: Sequence[Linear] = ()

    def variance(self) -> Array:
        left, right = self._factors()
        return np.asarray(np.maximum(np.einsum("ko,ko->o", left, right), 0)[None])

    def covariance(self) -> Array:
        left, right = self._factors()
        product = left.T @ right
        return np.asarray((product + product.T)[None] / 2)

    def _factors(self) -> tuple[Array, Array]:
        """Two matrices whose product is the covariance, from sums over the rows by cell."""
        cells, weights, entries = self.lookup
        mass = self.counts if weights is None else self.counts * weights
        squares = np.bincount(cells, mass if weights is None else mass * weights, len(entries))
        total = np.bincount(cells, mass, len(entries)) @ entries
        left, right = [entries], [squares[:, None] * entries]
        if self.linear:
            terms = np.concatenate([terms * factor for terms, factor, _ in self.linear])
            slopes = np.concatenate([slopes for *_, slopes in self.linear])
            crossed = np.array([np.bincount(cells, mass * term, len(entries)) for term in terms])
            gram = sum(
                (terms[:, b] * self.counts[b]) @ terms[:, b].T
                for b in chunks(len(cells), len(terms))
            )
            total = total + terms @ self.counts @ slopes
            left, right = [*left, slopes], [*right, gram @ slopes + 2 * crossed @ entries]
        return np.vstack([*left, total]), np.vstack([*right, -total / self.counts.sum()])

    def at(self, units: Array) -> Array:
        cells, weights, entries = self.lookup
        values: Array = entries[cells[units]] * (1 if weights is None else weights[units, None])
        for terms, factor, slopes in self.linear:
            values += (terms[:, units] * factor[units]).T @ slopes
        return values[None]

    def mapped(self, change: Change) -> "RowResponse":
        cells, weights, entries = self.lookup
        linear = [(terms, factor, change(slopes)) for terms, factor, slopes in self.linear]
        return RowResponse(self.counts, (cells, weights, change(entries)), linear)


@dataclass(frozen=True, eq=False)
class StackedResponse:
    """A batch, from the responses of its members."""

    members: Sequence[Response]

    def variance(self) -> Array:
        return np.concatenate([member.variance() for member in self.members])

    def covariance(self) -> Array:
        return np.concatenate([member.covariance() for member in self.members])

    def at(self, units: Array) -> Array:
        return np.concatenate([member.at(units) for member in self.members])

    def mapped(self, change: Change) -> "StackedResponse":
        return StackedResponse([member.mapped(change) for member in self.members])


def stacked(members: Sequence[Sequence[Response]]) -> list[Response]:
    """From each member's responses by sample, to each sample's response for the batch."""
    return [
        parts[0] if len(parts) == 1 else StackedResponse(parts)
        for parts in zip(*members, strict=True)
    ]


def add_responses(parts: Sequence[Response]) -> Response:
    """The response of a sum of estimates from one sample."""
    if len(parts) == 1:
        return parts[0]
    if rows := [part for part in parts if isinstance(part, RowResponse)]:
        return _add_rows(rows)
    if stacks := [part.members for part in parts if isinstance(part, StackedResponse)]:
        return StackedResponse([add_responses(members) for members in zip(*stacks, strict=True)])
    tables = [part for part in parts if isinstance(part, TableResponse)]
    # The estimates' models may disagree on the population, so examinees come from their mean.
    table = sum((part.table for part in tables[1:]), tables[0].table) / len(tables)
    return TableResponse(
        total_influence([part.influence for part in tables]), table, tables[0].size
    )


def _add_rows(parts: Sequence[RowResponse]) -> RowResponse:
    counts = parts[0].counts
    rows = np.arange(len(counts))
    return RowResponse(counts, (rows, None, np.sum([part.at(rows)[0] for part in parts], axis=0)))
