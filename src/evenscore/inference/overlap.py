"""Which examinees several equatings have in common, so that their errors are joined rightly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from scipy.special import chdtr

from evenscore.arrays import Array, chunks
from evenscore.designs.base import Design
from evenscore.errors import DataError
from evenscore.scores.columns import MISSING
from evenscore.scores.response import Response, add_responses
from evenscore.scores.samples import Sample, resample_counts

# A design's place in the list, and a sample's place in the design.
Member = tuple[int, int]
# Fewer examinees could match by chance.
_LEAST_TO_RECOGNISE = 20
_CHANCE_OF_LIKENESS = 1e-6


@dataclass(frozen=True, eq=False)
class Group:
    """Samples of the same examinees.

    Unless they are one table, `units` gives each member's unit for each kind of examinee, of which
    there are `counts`.
    """

    members: list[Member]
    units: list[Array] | None = None
    counts: Array | None = None

    def covariance(self, responses: Mapping[Member, Response]) -> Array | float:
        """Of the sum of the members' outputs. A member that estimates nothing has no response."""
        present = [i for i, member in enumerate(self.members) if member in responses]
        parts = [responses[self.members[i]] for i in present]
        if not parts:
            return 0.0
        if self.units is None or self.counts is None or len(parts) == 1:
            return np.asarray(add_responses(parts).covariance()[0])
        return _joint_covariance(parts, [self.units[i] for i in present], self.counts)


def _joint_covariance(parts: Sequence[Response], units: Sequence[Array], counts: Array) -> Array:
    outputs = parts[0].at(np.zeros(1, np.intp)).shape[1]
    blocks = list(chunks(len(counts), outputs, 1_000_000))
    means = [
        sum((counts[b] * (u[b] != MISSING)) @ part.at(u[b]) for b in blocks)
        / counts[u != MISSING].sum()
        for part, u in zip(parts, units, strict=True)
    ]
    covariance = np.zeros((outputs, outputs))
    for block in blocks:
        effects = np.sum(
            [
                (part.at(u[block]) - mean) * (u[block, None] != MISSING)
                for part, u, mean in zip(parts, units, means, strict=True)
            ],
            axis=0,
        )
        covariance += effects.T @ (effects * counts[block, None])
    return covariance


class Overlap:
    """The samples of several designs, in groups of the same examinees."""

    def __init__(self, designs: Sequence[Design]) -> None:
        if not all(design.sample_records() for design in designs):
            raise DataError(
                "An equating from item parameters has no standard errors, so a difference from it cannot "
                "be tested. Subtract the tables, or equate the responses."
            )
        self.designs = designs
        sets: list[list[Member]] = []
        for d in sorted(range(len(designs)), key=lambda d: len(designs[d].samples)):
            earlier = list(sets)
            for s, sample in enumerate(designs[d].samples):
                if s < len(earlier) and self._sample(earlier[s][0]).equals(sample):
                    earlier[s].append((d, s))
                    continue
                found = [members for members in earlier if self._recognises(members[0], (d, s))]
                if found:
                    min(found, key=lambda members: members[0][1] != s).append((d, s))
                else:
                    sets.append([(d, s)])
        self.groups = [self._group(members) for members in sets]

    @property
    def shared(self) -> list[str]:
        return [self._sample(g.members[0]).name for g in self.groups if len(g.members) > 1]

    def _sample(self, member: Member) -> Sample:
        return self.designs[member[0]].samples[member[1]]

    def _form_axes(self, member: Member) -> list[int]:
        places = [place for form in self.designs[member[0]].forms for place in form]
        return [axis for sample, axis in places if sample == member[1]]

    def _recognises(self, one: Member, other: Member) -> bool:
        a, b = self._sample(one), self._sample(other)
        if a.equals(b) or _mostly_the_same(a, b):
            return True
        return min(a.size, b.size) >= _LEAST_TO_RECOGNISE and any(
            np.array_equal(a.margin(i), b.margin(j)) or _rows_agree(a, i, b, j)
            for i in self._form_axes(one)
            for j in self._form_axes(other)
        )

    def _group(self, members: list[Member]) -> Group:
        samples = [self._sample(member) for member in members]
        are_tables = all(self.designs[d].frequencies() for d, _ in members)
        if len(members) == 1 or (are_tables and all(samples[0].equals(s) for s in samples)):
            return Group(members)
        units = [self.designs[d].units(s) for d, s in members]
        if all(_rows_align(samples[0], sample) for sample in samples) and samples[0].rows:
            kinds, kind = np.unique(np.array(units), axis=1, return_inverse=True)
            return Group(members, list(kinds), np.bincount(kind.ravel(), samples[0].rows.counts))
        if are_tables and len(samples) == 2 and _mostly_the_same(*samples):
            return _partly_shared(members, *samples)
        widest = max(samples, key=lambda sample: sample.counts.size)
        cells = np.flatnonzero(widest.counts)
        places = [_places_in(widest, cells, sample) for sample in samples]
        if are_tables and not any(place is None for place in places):
            return Group(members, [np.asarray(p) for p in places], widest.counts.ravel()[cells])
        raise DataError(
            f"{samples[0].name} and {samples[1].name} seem to be the same examinees, but their rows "
            "cannot be matched. Equate both from files with the same rows in the same order."
        )

    def covariance(self, responses: Sequence[Sequence[Response]]) -> Array:
        """Of the sum of the designs' outputs."""
        by_member = {(d, s): r for d, each in enumerate(responses) for s, r in enumerate(each)}
        return np.asarray(sum(group.covariance(by_member) for group in self.groups))

    def resample(self, rng: np.random.Generator, replicates: int) -> list[Array]:
        """A draw for each sample of each design, in order. Shared examinees are drawn once."""
        draws: dict[Member, Array] = {}
        for group in self.groups:
            if group.units is None or group.counts is None:
                design, sample = group.members[0]
                draw = self.designs[design].resample_one(sample, rng, replicates)
                draws |= dict.fromkeys(group.members, draw)
                continue
            drawn = resample_counts(group.counts, rng, replicates)
            for (d, s), units in zip(group.members, group.units, strict=True):
                draws[d, s] = gather(drawn, units, self.designs[d].observed()[s].shape[1:])
        return [draws[member] for member in sorted(draws)]

    def split(self, draws: Sequence[Array]) -> list[Sequence[Array]]:
        """The draws of `resample`, by design."""
        ends = np.cumsum([0, *(len(design.samples) for design in self.designs)])
        return [draws[start:end] for start, end in pairwise(ends)]


def gather(counts: Array, units: Array, shape: tuple[int, ...]) -> Array:
    """Add up counts of (replicates, kinds) by each kind's unit, into draws of (replicates, *shape)."""
    size = int(np.prod(shape)) + 1
    places = units - MISSING + size * np.arange(len(counts))[:, None]
    totals = np.bincount(places.ravel(), counts.ravel(), size * len(counts))
    return totals.reshape(len(counts), size)[:, 1:].reshape(-1, *shape)


def _mostly_the_same(a: Sample, b: Sample) -> bool:
    """Whether two tables are far closer than independent samples ever are, as after dropping rows."""
    if [v.range for v in a.variables] != [v.range for v in b.variables]:
        return False
    both = a.counts + b.counts
    distance = ((a.counts - b.counts)[both > 0] ** 2 / both[both > 0]).sum()
    return bool(chdtr(np.count_nonzero(both) - 1, distance) < _CHANCE_OF_LIKENESS)


def _partly_shared(members: list[Member], a: Sample, b: Sample) -> Group:
    """As many examinees as the tables allow are in both, and the rest in one."""
    common = np.minimum(a.counts, b.counts).ravel()
    counts = np.concatenate([common, a.counts.ravel() - common, b.counts.ravel() - common])
    cells, absent = np.arange(len(common)), np.full(len(common), MISSING)
    units = np.concatenate([cells, cells, absent]), np.concatenate([cells, absent, cells])
    return Group(members, [part[counts > 0] for part in units], counts[counts > 0])


def _rows_agree(a: Sample, i: int, b: Sample, j: int) -> bool:
    """Whether two frames have the same scores, row for row, wherever both have one."""
    if a.rows is None or b.rows is None or len(a.rows.cells) != len(b.rows.cells):
        return False
    if not np.array_equal(np.asarray(a.rows.counts), np.asarray(b.rows.counts)):
        return False
    both = (a.rows.cells != MISSING) & (b.rows.cells != MISSING)
    one = np.divmod(a.rows.cells[both], a.counts.shape[1])[i]
    other = np.divmod(b.rows.cells[both], b.counts.shape[1])[j]
    return bool(both.any()) and np.array_equal(one, other)


def _rows_align(a: Sample, b: Sample) -> bool:
    axes = product(range(len(a.variables)), range(len(b.variables)))
    return any(_rows_agree(a, i, b, j) for i, j in axes)


def _places_in(widest: Sample, cells: Array, sample: Sample) -> Array | None:
    """Where the cells of a table fall in the same table, or in one of its margins."""
    if sample.equals(widest):
        return cells
    for axis in () if sample.is_bivariate else (0, 1):
        if np.array_equal(sample.margin(0), widest.margin(axis)):
            return np.divmod(cells, widest.counts.shape[1])[axis]
    return None
