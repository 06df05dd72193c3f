"""Strata of the propensity score (Wallin and Wiberg, 2019)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenscore.arrays import Array, nearest_filled
from evenscore.designs.nec.adjustment import (
    TIE,
    Adjustment,
    Examinees,
    Ranking,
    check_overlap,
    overlap_of,
)
from evenscore.designs.nec.fitting import Solution
from evenscore.errors import FitError
from evenscore.options import some_of
from evenscore.scores.ranges import ScoreRange
from evenscore.scores.response import RowEffects
from evenscore.scores.samples import Variable

MAX_STRATA = 200
AUTO_STRATA = range(5, 21)
REMEDY = "Leave out covariates that tell the groups apart but not ability, or use an anchor test."


def usual_strata(examinees: float) -> int:
    """More examinees need more strata, or the bias left within them outgrows the SEE."""
    return int(np.clip(round(examinees ** (1 / 3)), 2, 50))


@dataclass(frozen=True, eq=False)
class Propensity:
    """Each row's log-odds of form X, and the regression behind it unless the user gave it."""

    index: Array
    matrix: Array | None = None
    model: Solution | None = None


def stratify(
    examinees: Examinees,
    propensity: Propensity,
    strata: int | str,
    balance: Callable[[Array, int], float],
) -> Adjustment:
    """Strata rise with the scores, as an anchor does, whichever group is the abler."""
    sign = _direction(examinees, propensity.index)
    ranking = Ranking(sign * propensity.index, examinees.counts)
    overlap = checked_overlap(examinees, ranking)
    record: dict[str, object] = {"overlap": overlap}
    if strata == "auto":
        tried = {n: _merged_cuts(examinees, ranking, n)[0] for n in AUTO_STRATA}
        shares = {n: balance(ranking.parts(cuts), len(cuts) + 1) for n, cuts in tried.items()}
        strata = max(shares, key=lambda n: (shares[n], n))
        record["balance_by_strata"] = [
            {"strata": n, "share_balanced": s} for n, s in shares.items()
        ]
    cuts, notes = _merged_cuts(examinees, ranking, int(strata))
    if not len(cuts):
        raise FitError(f"Only one stratum holds both groups, so nothing can be adjusted. {REMEDY}")
    columns = ranking.parts(cuts)
    effects = partial(_effects, examinees, propensity, ranking, sign, cuts, columns)
    record |= {"strata_asked": strata, "strata": len(cuts) + 1}
    variable = Variable("stratum", ScoreRange(1, len(cuts) + 1))
    return Adjustment(columns, variable, None, effects, record, notes)


def checked_overlap(examinees: Examinees, ranking: Ranking) -> float:
    cuts = ranking.cuts(max(usual_strata(sum(examinees.sizes)), 4))
    counts = examinees.by_column(ranking.parts(cuts), len(cuts) + 1)
    check_overlap(counts, "propensity score", REMEDY)
    return overlap_of(counts)


def _direction(examinees: Examinees, index: Array) -> float:
    covariance = 0.0
    for group in examinees.groups:
        counts, scores = examinees.counts[group], examinees.scores[group]
        covariance += (counts * (scores - counts @ scores / counts.sum())) @ index[group]
    return -1.0 if covariance < 0 else 1.0


def _merged_cuts(examinees: Examinees, ranking: Ranking, strata: int) -> tuple[Array, list[str]]:
    cuts, notes = ranking.cuts(strata), []
    if len(cuts) + 1 < strata:
        notes.append(f"Tied propensity scores leave {len(cuts) + 1} of the {strata} strata.")
    shared = examinees.by_column(ranking.parts(cuts), len(cuts) + 1).min(axis=0) > 0
    if not shared.all():
        lonely = some_of(np.flatnonzero(~shared) + 1, 10)
        notes.append(f"Stratum {lonely} held one group only, and was merged with its neighbour.")
    return cuts[np.diff(nearest_filled(shared)) > 0] if shared.any() else cuts[:0], notes


def _effects(
    examinees: Examinees,
    propensity: Propensity,
    ranking: Ranking,
    sign: float,
    cuts: Array,
    columns: Array,
    derivatives: Sequence[Array],
) -> list[RowEffects]:
    """Another sample would move the cuts and turn the index, and rows would cross the cuts.

    Those within half a stratum of a cut stand for the rows that are on it.
    """
    counts, width = examinees.counts, len(cuts) + 1
    sizes = examinees.by_column(columns, width).sum(axis=0)
    edges = ranking.percentiles((sizes.cumsum() - sizes / 2) / sizes.sum())
    window = ranking.parts(edges)
    near = examinees.by_column(window, width + 1).sum(axis=0)[1:-1]
    # A cut on a large tie stays where it is, and nobody crosses it.
    tied = np.bincount(
        columns, counts * (ranking.values > np.append(cuts, np.inf)[columns] - TIE), width
    )
    movable = (tied[:-1] <= np.maximum(near / 2, 1)) & (np.diff(edges) > TIE)
    jumps = [
        np.diff(d, axis=1) * movable[:, None] / n
        for d, n in zip(derivatives, examinees.sizes, strict=True)
    ]

    def crossing(values: Array) -> Array:
        """What all of each window's rows, weighted by `values`, would add by moving up: (cuts, outputs)."""
        total = np.zeros(jumps[0].shape[1:])
        for group, jump in zip(examinees.groups, jumps, strict=True):
            cells = examinees.scores[group] * (width + 1) + window[group]
            table = np.bincount(cells, values[group], len(jump) * (width + 1)).reshape(
                len(jump), -1
            )
            total += np.einsum("jk,jko->ko", table[:, 1:-1], jump)
        return total

    # One more examinee under a cut pushes one of those on it across.
    each = crossing(counts) / np.maximum(near, 1)[:, None]
    by_column = np.vstack([each[::-1].cumsum(axis=0)[::-1], np.zeros(each.shape[1])])
    if propensity.model is None or propensity.matrix is None:
        return [RowEffects(by_column) for _ in examinees.groups]
    model, matrix = propensity.model, propensity.matrix
    lengths = np.maximum(np.diff(edges), TIE)[:, None]
    turns = np.array(
        [
            (crossing(counts * t) / lengths).sum(axis=0)
            for t in _turns(matrix, ranking.values, window, counts)
        ]
    )
    slopes = sign * np.linalg.solve(model.information, np.vstack([np.zeros(turns.shape[1]), turns]))
    return [
        RowEffects(by_column, [(matrix[:, group], is_x - model.fitted[group], slopes)])
        for group, is_x in zip(examinees.groups, (1, 0), strict=True)
    ]


def _turns(matrix: Array, index: Array, window: Array, counts: Array) -> Iterator[Array]:
    """How each coefficient moves a row past those around it: only that changes its stratum."""
    sizes = np.maximum(np.bincount(window, counts), 1)

    def local(values: Array) -> Array:
        return np.asarray(values - (np.bincount(window, counts * values) / sizes)[window])

    along = local(index)
    weighted = counts * along / max(counts @ along**2, 1e-300)
    for term in matrix[1:]:
        across = local(term)
        yield across - along * (weighted @ across)
