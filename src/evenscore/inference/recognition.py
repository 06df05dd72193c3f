"""Telling from their scores whether the samples of several designs are the same examinees."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import TypeAlias

import numpy as np
from scipy.special import chdtr

from evenscore.arrays import Array
from evenscore.designs.base import Design
from evenscore.scores.columns import MISSING
from evenscore.scores.samples import Sample

# A design's place in the list, and a sample's place in the design.
Member: TypeAlias = tuple[int, int]
# Fewer examinees could match by chance.
_LEAST_TO_RECOGNISE = 20
_CHANCE_OF_LIKENESS = 1e-6


def same_examinees(designs: Sequence[Design]) -> list[list[Member]]:
    """Every sample, in sets of the same examinees. Two samples of one design never are."""

    plain = {
        (d, s): own if own.unweighted is None else replace(own, counts=own.unweighted)
        for d, design in enumerate(designs)
        for s, own in enumerate(design.samples)
    }

    def form_axes(member: Member) -> list[int]:
        return [axis for form in designs[member[0]].forms for s, axis in form if s == member[1]]

    def recognises(one: Member, other: Member) -> bool:
        a, b = plain[one], plain[other]
        if a.equals(b) or mostly_the_same(a, b):
            return True
        return min(a.size, b.size) >= _LEAST_TO_RECOGNISE and any(
            _too_alike(a.margin(i), b.margin(j)) or _rows_agree(a, i, b, j)
            for i, j in product(form_axes(one), form_axes(other))
        )

    sets: list[list[Member]] = []
    for d in sorted(range(len(designs)), key=lambda d: len(designs[d].samples)):
        earlier = list(sets)
        for s in range(len(designs[d].samples)):
            if s < len(earlier) and plain[earlier[s][0]].equals(plain[d, s]):
                earlier[s].append((d, s))
            elif found := [members for members in earlier if recognises(members[0], (d, s))]:
                min(found, key=lambda members: members[0][1] != s).append((d, s))
            else:
                sets.append([(d, s)])
    return sets


def mostly_the_same(a: Sample, b: Sample) -> bool:
    same_ranges = [v.range for v in a.variables] == [v.range for v in b.variables]
    return same_ranges and _too_alike(a.counts, b.counts)


def _too_alike(a: Array, b: Array) -> bool:
    """Whether counts are far closer than independent samples' ever are, as after dropping rows."""
    if a.shape != b.shape:
        return False
    filled = a + b > 0
    distance = ((a - b)[filled] ** 2 / (a + b)[filled]).sum()
    return bool(chdtr(np.count_nonzero(filled) - 1, distance) < _CHANCE_OF_LIKENESS)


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


def rows_align(a: Sample, b: Sample) -> bool:
    axes = product(range(len(a.variables)), range(len(b.variables)))
    return any(_rows_agree(a, i, b, j) for i, j in axes)
