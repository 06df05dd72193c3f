"""The columns that a scored file gains."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evenscore.arrays import Array
from evenscore.equating.result import Equating
from evenscore.errors import DataError
from evenscore.scores.columns import MISSING, Source, matching_columns


class Scorer:
    """Each of `added` has a value for each score, and then NaN, at the place MISSING."""

    def __init__(self, fit: Equating, score: str, name: str) -> None:
        self.range, self.score, self.name = fit.conversion.source, score, name
        columns = fit.columns()
        self.added = {
            name: np.append(columns[name].round(6), np.nan)
            for name in ("equated", "scale", "reported")
            if name in columns
        }
        # The rows so far without a score, and with one.
        self.tally = [0, 0]

    def place_among(self, columns: Sequence[Any]) -> int:
        """Of the column of scores, if the file has it and none of the new ones."""
        Source(pd.DataFrame(columns=list(columns)), self.name).column(self.score)
        for column in (c for c in self.added if matching_columns(list(columns), c)):
            raise DataError(
                f"{self.name} already has a column {column!r}. Rename it, or convert the original file."
            )
        return matching_columns(list(columns), self.score)[0]

    def positions(self, scores: "pd.Series[Any]") -> Array:
        return Source(scores.to_frame(self.score), self.name).positions(
            self.score, self.range, None
        )

    def columns(self, scores: "pd.Series[Any]") -> dict[str, Array]:
        positions = self.positions(scores)
        self.tally[False] += int(np.count_nonzero(positions == MISSING))
        self.tally[True] += int(np.count_nonzero(positions != MISSING))
        return {name: values[positions] for name, values in self.added.items()}
