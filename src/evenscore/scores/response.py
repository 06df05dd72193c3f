"""How equated scores respond to one sample: the source of every standard error."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeAlias

import numpy as np

from evenscore.arrays import Array, chunks, transposed
from evenscore.scores.influence import Influence, Product, total_influence

# A linear map of the outputs, applied along the last axis of an array.
Change: TypeAlias = Callable[[Array], Array]
# Terms of (k, rows), a factor for each row, and slopes of (k, outputs).
Linear: TypeAlias = tuple[Array, Array, Array]


_NUMBERS_AT_ONCE = 400_000


class ByUnit(Protocol):
    def at(self, units: Array) -> Array: ...


def _each_output(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("bno,bno->bo", left, right))


class Response(ABC):
    def variance(self) -> Array:
        """As (batch, outputs)."""
        return np.maximum(self.spread(_each_output), 0)

    def covariance(self) -> Array:
        """As (batch, outputs, outputs)."""
        spread = self.spread(lambda left, right: transposed(left) @ right)
        return np.asarray((spread + transposed(spread)) / 2)

    @abstractmethod
    def spread(self, product: Product) -> Array:
        """The variance, or a matrix whose symmetric part is the covariance."""

    @abstractmethod
    def at(self, units: Array) -> Array:
        """What one more examinee in each of these cells or rows would add, up to a constant.

        It is (batch, units, outputs).
        """

    @abstractmethod
    def mapped(self, change: Change) -> "Response":
        """The response of a linear function of the outputs."""


@dataclass(frozen=True, eq=False)
class TableResponse(Response):
    """`size` examinees, drawn from the proportions `table`, move the outputs by `influence`."""

    influence: Influence
    table: Array
    size: float

    def spread(self, product: Product) -> Array:
        squares, mean = self.influence.moments(self.table, product)
        return np.asarray((squares - product(mean, mean)) / self.size)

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
class InTable:
    """Each row's cell in a table, its weight there, and what one examinee in a cell adds."""

    cells: Array
    weights: Array | None
    influence: Influence

    @property
    def shape(self) -> tuple[int, int]:
        return self.influence.rows.shape[1], self.influence.scales.shape[2]

    def tables(self, *values: Array) -> Array:
        """Of each row's value times its weight."""
        weighted = values if self.weights is None else [row * self.weights for row in values]
        sums = [np.bincount(self.cells, row, np.prod(self.shape)) for row in weighted]
        return np.reshape(sums, (-1, *self.shape))


@dataclass(frozen=True, eq=False)
class RowResponse(Response):
    """One equating's response to rows that stand for `counts` examinees: through a table, and models."""

    counts: Array
    table: InTable | None
    linear: Sequence[Linear] = ()

    def spread(self, product: Product) -> Array:
        counts, table, parts, totals = self.counts, self.table, [], []
        if table:
            squares = table.tables(counts if table.weights is None else counts * table.weights)
            parts.append(table.influence.moments(squares, product)[0])
            totals.append(table.influence.summed(table.tables(counts)))
        if self.linear:
            terms = np.concatenate([terms * factor for terms, factor, _ in self.linear])
            slopes = np.concatenate([slopes for *_, slopes in self.linear])
            blocks = chunks(len(counts), len(terms))
            dual = sum((terms[:, b] * counts[b]) @ terms[:, b].T for b in blocks) @ slopes
            if table:
                dual += 2 * table.influence.summed(table.tables(*(terms * counts)))
            parts.append(product(slopes[None], dual[None]))
            totals.append((terms @ counts @ slopes)[None])
        total = np.sum(totals, axis=0)[None]
        return np.asarray(np.sum(parts, axis=0) - product(total, total) / counts.sum())

    def at(self, units: Array) -> Array:
        parts = [(t[:, units] * factor[units]).T @ slopes for t, factor, slopes in self.linear]
        if table := self.table:
            values = table.influence.at(*np.divmod(table.cells[units], table.shape[1]))[0]
            parts.append(values if table.weights is None else values * table.weights[units, None])
        return np.asarray(sum(parts[1:], parts[0])[None])

    def mapped(self, change: Change) -> "RowResponse":
        table = self.table and replace(self.table, influence=self.table.influence.mapped(change))
        linear = [(terms, factor, change(slopes)) for terms, factor, slopes in self.linear]
        return RowResponse(self.counts, table, linear)


@dataclass(frozen=True, eq=False)
class RowSum(Response):
    """Of several equatings of the same rows, each with a table or a model of its own."""

    counts: Array
    parts: Sequence[Response]

    def spread(self, product: Product) -> Array:
        squares, total = np.zeros(1), np.zeros(1)
        for rows in unit_blocks(self, np.arange(len(self.counts))):
            values = self.at(rows)
            squares = squares + product(values, values * self.counts[rows, None])
            total = total + self.counts[None, rows] @ values
        return np.asarray(squares - product(total, total) / self.counts.sum())

    def at(self, units: Array) -> Array:
        return np.asarray(np.sum([part.at(units) for part in self.parts], axis=0))

    def mapped(self, change: Change) -> "RowSum":
        return RowSum(self.counts, [part.mapped(change) for part in self.parts])


@dataclass(frozen=True, eq=False)
class StackedResponse(Response):
    """A batch, from the responses of its members."""

    members: Sequence[Response]

    def spread(self, product: Product) -> Array:
        return np.concatenate([member.spread(product) for member in self.members])

    def at(self, units: Array) -> Array:
        return np.concatenate([member.at(units) for member in self.members])

    def mapped(self, change: Change) -> "StackedResponse":
        return StackedResponse([member.mapped(change) for member in self.members])


def units_at_once(response: ByUnit) -> int:
    return max(1, _NUMBERS_AT_ONCE // response.at(np.zeros(1, np.intp)).size)


def unit_blocks(response: ByUnit, units: Array) -> Iterator[Array]:
    return (units[block] for block in chunks(len(units), 1, units_at_once(response)))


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
    if isinstance(parts[0], RowResponse | RowSum):
        return RowSum(parts[0].counts, parts)
    if stacks := [part.members for part in parts if isinstance(part, StackedResponse)]:
        return StackedResponse([add_responses(members) for members in zip(*stacks, strict=True)])
    tables = [part for part in parts if isinstance(part, TableResponse)]
    # The estimates' models may disagree on the population, so examinees come from their mean.
    table = sum((part.table for part in tables[1:]), tables[0].table) / len(tables)
    return TableResponse(
        total_influence([part.influence for part in tables]), table, tables[0].size
    )
