"""Two forms given as item responses. Items with the same name in both are the anchor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evenscore.arrays import Array
from evenscore.errors import DataError
from evenscore.options import pair, some_of
from evenscore.scores.columns import Source
from evenscore.scores.counting import Counting
from evenscore.scores.items import Responses, read_responses
from evenscore.scores.ranges import ScoreRange
from evenscore.scores.samples import Variable


@dataclass(frozen=True, eq=False)
class ItemLayout:
    """For each form, the items that count in its score, and the common ones in one order."""

    scored: tuple[Array, Array]
    common: tuple[Array, Array]

    @classmethod
    def of(cls, keys: Sequence[Sequence[str]], anchor_type: str | None) -> "ItemLayout":
        """Without an `anchor_type`, the groups are equivalent and no item is an anchor."""
        shared = [key for key in keys[0] if key in keys[1]] if anchor_type else []
        if anchor_type and not shared:
            raise DataError(
                f"The forms have no common items: X has {some_of(keys[0], 3)}, and Y has "
                f"{some_of(keys[1], 3)}. Give each anchor item the same name in both."
            )
        if anchor_type and min(map(len, keys)) == len(shared):
            raise DataError(
                "Every item of one form has the name of an item of the other, so all would be the "
                "anchor. Give the same name to common items only."
            )
        x, y = (np.array([own.index(key) for key in shared], int) for own in keys)
        left_out = (x, y) if anchor_type == "external" else (x[:0], y[:0])
        scored = [
            np.setdiff1d(np.arange(len(own)), out) for own, out in zip(keys, left_out, strict=True)
        ]
        return cls((scored[0], scored[1]), (x, y))


@dataclass(frozen=True, eq=False)
class ItemForms:
    responses: tuple[Responses, Responses]
    layout: ItemLayout

    @classmethod
    def read(
        cls,
        data: Sequence[Any],
        items: Any,
        omitted: Any,
        counts: Sequence[Counting],
        anchor_type: str | None,
    ) -> "ItemForms":
        # A tuple is X's pattern and Y's. A list is several patterns or names, for both.
        patterns = pair(items, "items") if isinstance(items, tuple) else (items, items)
        x, y = (
            read_responses(
                Source.of(frame, f"the {form} sample"), pattern, omitted, counted.columns
            )
            for frame, form, pattern, counted in zip(data, "XY", patterns, counts, strict=True)
        )
        layout = ItemLayout.of([x.keys, y.keys], anchor_type)
        x.tops[layout.common[0]] = y.tops[layout.common[1]] = np.maximum(
            x.tops[layout.common[0]], y.tops[layout.common[1]]
        )
        return cls((x, y), layout)

    def summed(self, form: int) -> tuple[Source, tuple[Variable, ...]]:
        """The form's frame with its sums as two more columns, and those columns."""
        responses = self.responses[form]
        parts = {
            "summed score": self.layout.scored[form],
            "summed anchor": self.layout.common[form],
        }
        parts = {name: items for name, items in parts.items() if len(items)}
        frame = responses.source.frame
        sums = pd.DataFrame(
            {name: responses.total(items) for name, items in parts.items()}, frame.index
        )
        variables = (
            Variable(name, ScoreRange(0, int(responses.tops[items].sum())))
            for name, items in parts.items()
        )
        return Source(pd.concat([frame, sums], axis=1), responses.source.name), tuple(variables)

    def notes(self) -> list[str]:
        named = {
            n: top
            for r in self.responses
            for n, top in zip(r.names, r.tops, strict=True)
            if top > 1
        }
        listed = some_of((f"{name} (0 to {top})" for name, top in named.items()), 8)
        return [f"These items have more than two scores: {listed}."] if named else []
