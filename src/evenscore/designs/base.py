"""What every design has in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from evenscore.arrays import Array, Mask
from evenscore.designs.item_forms import ItemForms
from evenscore.designs.targets import Margin, Targets
from evenscore.options import refuse
from evenscore.scores.influence import Influence
from evenscore.scores.ranges import ScoreRange
from evenscore.scores.response import Response, TableResponse
from evenscore.scores.samples import Sample, left_out_note, resample_counts


@dataclass(frozen=True)
class Plan:
    """The settings that belong to a design. None stands for one that does not apply."""

    approach: str | None = None
    weight: Any = None
    criterion: tuple[float, ...] | None = None
    adjust: str | None = None
    strata: Any = None
    weighting: str | None = None


class UnevenBatch(Exception):
    """The members' tables differ in shape. Those of one `kinds` number can go on together."""

    def __init__(self, kinds: Array) -> None:
        self.kinds = kinds


@dataclass(frozen=True, eq=False)
class Tabulation:
    """The tables to presmooth, as proportions of (batch, rows, columns)."""

    samples: Sequence[Sample]
    tables: Sequence[Array]

    def take(self, members: Array) -> Self:
        return replace(self, tables=[table[members] for table in self.tables])

    def effective_size(self, margins: Sequence[Margin]) -> Array:
        """How many equally weighted examinees would give a target the same precision (Kish)."""
        squares = [
            replace(margin, weights=margin.weights**2).of(self.tables[margin.sample]).sum(axis=1)
            / self.samples[margin.sample].size
            for margin in margins
        ]
        return np.asarray(1 / np.sum(squares, axis=0))

    def findings(self) -> tuple[dict[str, Any], list[str]]:
        """Diagnostics and notes from making the first member's tables."""
        return {}, []

    def responses(self, influences: Sequence[Influence], tables: Sequence[Array]) -> list[Response]:
        """The response to each sample of the design, if examinees are drawn from `tables`."""
        return [
            TableResponse(influence, table, sample.size)
            for influence, table, sample in zip(influences, tables, self.samples, strict=True)
        ]


class Design(ABC):
    """Checked data for equating X, the new form, to Y, the old one."""

    name: str
    title: str
    item_forms: ItemForms | None = None
    samples: tuple[Sample, ...]

    @classmethod
    def from_samples(cls, samples: Sequence[Sample]) -> Self:
        design = cls.__new__(cls)
        design.samples = tuple(samples)
        return design

    @property
    def forms(self) -> tuple[Sequence[tuple[int, int]], Sequence[tuple[int, int]]]:
        """The samples and axes that hold X's scores, and those that hold Y's."""
        return [(0, 0)], [(1, 0)]

    def range_of(self, form: int) -> ScoreRange:
        sample, axis = self.forms[form][0]
        return self.samples[sample].variables[axis].range

    def counts_of(self, form: int) -> Array:
        margins = [self.samples[sample].margin(axis) for sample, axis in self.forms[form]]
        return sum(margins[1:], margins[0])

    @property
    def cells(self) -> int:
        """The numbers that one replicate needs at a time, to size the batches."""
        return sum(sample.counts.size for sample in self.samples)

    @property
    def given(self) -> "Design":
        """The design that the user made, where this one was derived from it."""
        return self

    def sample_records(self) -> list[dict[str, Any]]:
        return [{"name": s.name, "size": s.size, "left_out": s.left_out} for s in self.samples]

    def frequencies(self) -> Sequence[Sample]:
        """The count tables from which `from_samples` rebuilds the design, if they are enough."""
        return self.samples

    def has_data_of(self, other: "Design") -> bool:
        return type(self) is type(other) and all(map(Sample.equals, self.samples, other.samples))

    def plan(self, method: str, **given: Any) -> Plan:
        """Check the design's own settings, and fill in their defaults."""
        refuse(f"to the {self.title} design", **given)
        return Plan()

    def table_count(self, plan: Plan) -> int:
        return len(self.samples)

    def check_unsmoothed(self, plan: Plan, models: Sequence[object]) -> None:
        """Refuse data that this plan cannot equate where a sample's model is None."""
        return

    def observed(self) -> list[Array]:
        """The data themselves, as a batch of one draw."""
        return [sample.counts[None] for sample in self.samples]

    def resample(self, rng: np.random.Generator, replicates: int) -> list[Array]:
        return [self.resample_one(i, rng, replicates) for i in range(len(self.samples))]

    def resample_one(self, sample: int, rng: np.random.Generator, replicates: int) -> Array:
        return resample_counts(self.observed()[sample][0], rng, replicates)

    def units(self, sample: int) -> Array | None:
        """For each row of a sample's data frame, its place in a flattened draw, or MISSING."""
        rows = self.samples[sample].rows
        return None if rows is None else rows.cells

    def subset(self, keep: Sequence[Mask], label: str) -> tuple[Self, list[Array]]:
        """The design of some rows of each sample, and the place of each of its units in this one."""
        samples = [s.subset(rows, label) for s, rows in zip(self.samples, keep, strict=True)]
        return self.from_samples(samples), [np.arange(s.counts.size) for s in samples]

    def tabulate(self, draws: Sequence[Array], plan: Plan) -> Tabulation:
        return Tabulation(self.samples, [d / d.sum(axis=(1, 2), keepdims=True) for d in draws])

    @abstractmethod
    def targets(self, tables: Sequence[Array], plan: Plan) -> Targets:
        """The design function."""

    def diagnostics(self, plan: Plan) -> dict[str, Any]:
        return {}

    def notes(self, plan: Plan) -> list[str]:
        notes = [left_out_note(sample) for sample in self.samples if sample.left_out]
        return notes + (self.item_forms.notes() if self.item_forms else [])

    def __repr__(self) -> str:
        sizes = " and ".join(f"{sample.size:,}" for sample in self.samples)
        return f"<{self.name}: {sizes} examinees, X {self.range_of(0)}, Y {self.range_of(1)}>"
