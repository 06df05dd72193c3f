"""Item responses, and the scores that they sum to."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from evenscore.arrays import Array
from evenscore.errors import DataError
from evenscore.options import number, some_of
from evenscore.scores.columns import MISSING, Source, column_key

MAX_ITEMS = 1000
MAX_ITEM_SCORE = 20


@dataclass(frozen=True, eq=False)
class Responses:
    """`scores` is (rows, items), with MISSING for an item that was not presented.

    `tops` gives each item's highest score.
    """

    source: Source
    names: list[str]
    scores: Array
    tops: Array

    @property
    def keys(self) -> list[str]:
        return [column_key(name) for name in self.names]

    def total(self, items: Array) -> Array:
        """Over these items, or NaN for a row that answered none at all."""
        totals = np.maximum(self.scores[:, items], 0).sum(axis=1, dtype=float)
        return np.where((self.scores != MISSING).any(axis=1), totals, np.nan)


def read_responses(
    source: Source, items: Any, omitted: Any = None, skip: Sequence[Any] = ()
) -> Responses:
    """The columns that match a pattern or a list of them.

    An empty cell was not presented. `omitted` is the code of a skipped item, which scores 0, or
    "blank" if empty cells are skipped items.
    """
    patterns = [column_key(pattern) for pattern in ([items] if isinstance(items, str) else items)]
    skip = [*skip, *source.frame.attrs.get("other_form", ())]
    skipped = {"", *(column_key(name) for name in skip if name is not None)}
    keys = {
        name: column_key(name) for name in source.frame.columns if column_key(name) not in skipped
    }
    names = [
        name for name, key in keys.items() if any(key == p or fnmatchcase(key, p) for p in patterns)
    ]
    if not 2 <= len(names) <= MAX_ITEMS:
        raise DataError(
            f"{len(names):,} columns of {source.name} match {items!r}, and a form needs 2 to "
            f"{MAX_ITEMS:,} items. Its columns are: {some_of(map(repr, keys), 10)}."
        )
    code = (
        omitted if omitted in (None, "blank") else number(omitted, "Unless it is 'blank', omitted")
    )
    scores = np.empty((len(names), len(source.frame)), np.int8)
    for row, name in zip(scores, names, strict=True):
        row[:] = _item_scores(source, name, code)
    responses = Responses(
        source, list(map(str, names)), scores.T, np.maximum(scores.max(axis=1, initial=1), 1)
    )
    _check_categories(responses)
    return responses


def _item_scores(source: Source, name: str, omitted: Any) -> Array:
    values = source.numbers(name, flags=True)
    if omitted is not None:
        values = np.where(pd.isna(values) if omitted == "blank" else values == omitted, 0, values)
    if (
        values.dtype.kind != "f"
        and len(values)
        and values.min() >= 0
        and values.max() <= MAX_ITEM_SCORE
    ):
        return values
    missing = np.isnan(values)
    invalid = ~(
        missing | ((values >= 0) & (values <= MAX_ITEM_SCORE) & (values == np.rint(values)))
    )
    if invalid.any():
        source.reject(
            name,
            invalid,
            f"responses that are not item scores from 0 to {MAX_ITEM_SCORE}",
            "Check that it is an item, and name any code for a skipped item as omitted.",
        )
    return np.where(missing, MISSING, values)


def _check_categories(responses: Responses) -> None:
    """A score beyond a category that nobody has is a stray code, not a polytomous item."""
    for item in np.flatnonzero(responses.tops > 1):
        scores = responses.scores[:, item]
        unused = np.flatnonzero(np.bincount(scores[scores > 0])[1:] == 0) + 1
        if len(unused):
            responses.source.reject(
                responses.names[item],
                scores > unused[0],
                f"responses outside its categories, since nobody scored {unused[0]}",
                "Score items 0, 1, 2 and so on, and name any code for a skipped item as omitted.",
            )
