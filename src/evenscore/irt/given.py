"""Item parameters from other software."""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
from scipy.special import logit

from evenscore.arrays import Array
from evenscore.designs.base import Plan, Tabulation
from evenscore.designs.item_forms import ItemLayout
from evenscore.errors import DataError, SettingError
from evenscore.irt.design import Modelled, ModelledDesign
from evenscore.irt.implied import Implied
from evenscore.irt.items import Items
from evenscore.irt.scoring import ScoreDistribution
from evenscore.irt.settings import IRT, POLYTOMOUS
from evenscore.options import choice, number, refuse
from evenscore.scores.columns import Source, column_key
from evenscore.scores.ranges import ScoreRange
from evenscore.scores.samples import Sample, Variable

# Rows that fewer than one in this many examinees would reach are marked.
_NOMINAL_SIZE = 10_000


def read_parameters(table: Any, *, D: float, polytomous: str | None = None) -> Items:
    """From a data frame with the columns item, a, b and, for guessing, c.

    `D` is the constant that multiplies a: 1 or 1.7. Items with more scores have b1, b2 and so on,
    and need their model as `polytomous`: "gpcm" (step difficulties) or "grm" (thresholds).
    """
    source, scale = Source.of(table, "the parameters"), number(D, "D", 1, 1.702)
    keys = {column_key(name) for name in source.frame.columns}
    steps = list(takewhile(keys.__contains__, (f"b{k}" for k in count(1))))
    codes, labels = source.categories("item")
    names, slopes = np.array(labels)[codes].tolist(), source.numbers("a") * scale
    if len(set(map(column_key, names)) - {""}) < max(len(names), 2):
        raise DataError(f"Column 'item' of {source.name} must give two or more items a name each.")
    places = np.array(
        [source.numbers(name) for name in ["b"] * ("b" in keys or not steps) + steps], float
    ).T
    guessing = np.nan_to_num(source.numbers("c")) if "c" in keys else np.zeros(len(names))
    tops = np.isfinite(places).sum(axis=1)
    checks = {
        "a": (~((slopes > 0) & (slopes < 100)), "slopes that are negative, zero or missing"),
        "item": (tops == 0, "items without a difficulty"),
        "c": (
            (guessing < 0) | (guessing >= 1) | ((guessing > 0) & (tops > 1)),
            "impossible guessing chances",
        ),
    }
    for name, (invalid, problem) in checks.items():
        if invalid.any():
            source.reject(name, invalid, f"{problem} ({names[invalid.argmax()]})", "Correct them.")
    if tops.max() > 1:
        choice(polytomous, POLYTOMOUS, "For items with several difficulties, polytomous")
    else:
        refuse("where every item has one difficulty", polytomous=polytomous)
    kinds = [
        str(polytomous) if top > 1 else "3pl" if c > 0 else "2pl"
        for top, c in zip(tops, guessing, strict=True)
    ]
    values = [
        value
        for a, b, c in zip(slopes, places, guessing, strict=True)
        for value in (a, *(-a * b[np.isfinite(b)]), *[logit(c)] * int(c > 0))
    ]
    items = Items(names, kinds, tops, np.array(values))
    if (
        disordered := np.minimum.reduceat(items.chances(np.zeros(1))[:, 0], items.cell_starts[:-1])
        <= 0
    ).any():
        source.reject("item", disordered, "thresholds that do not increase", "Check the model.")
    return items


class GivenForms(ModelledDesign):
    """Two forms of which only the item parameters are known, to pass to `equate`.

    With an `anchor_type`, each is on its own group's scale and they are linked. Without, both are
    on one scale. The parameters are treated as exact, so every standard error is zero.
    """

    def __init__(
        self, x: Items, y: Items, *, anchor_type: str | None = None, linking: str | None = None
    ) -> None:
        if anchor_type is not None:
            choice(anchor_type, ("internal", "external"), "anchor_type")
        self.name, self.title = (
            ("NEAT", "anchor test") if anchor_type else ("EG", "equivalent groups")
        )
        self._items, self.spec = (x, y), IRT(linking=linking)
        self.layout = ItemLayout.of(
            [list(map(column_key, form.names)) for form in (x, y)], anchor_type
        )
        shares = [
            ScoreDistribution(f.take(own)).values
            for f, own in zip((x, y), self.layout.scored, strict=True)
        ]
        self.samples = tuple(
            Sample(
                name, (Variable("score", ScoreRange(0, len(share) - 1)),), _nominal_counts(share)
            )
            for name, share in zip("XY", shares, strict=True)
        )

    @property
    def is_tabular(self) -> bool:
        return False

    def sample_records(self) -> list[dict[str, Any]]:
        return []

    def resample_one(self, sample: int, rng: np.random.Generator, replicates: int) -> Array:
        raise SettingError(
            "Item parameters alone have no examinees to resample. Give the responses."
        )

    def tabulate(self, draws: Sequence[Array], plan: Plan) -> Tabulation:
        return Modelled.of(
            self, [Implied(self._items, self.layout, plan, self.linking(""))], [{"model": "given"}]
        )

    def notes(self, plan: Plan) -> list[str]:
        return [
            "The item parameters are treated as exact, so the standard errors are zero. "
            "Equate the responses to get them."
        ]


def _nominal_counts(shares: Array) -> Array:
    return np.asarray(np.diff(np.rint(_NOMINAL_SIZE * shares.cumsum()), prepend=0)[:, None])
