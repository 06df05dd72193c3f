"""How equated scores respond to one sample: the source of every standard error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenscore.arrays import Array
from evenscore.scores.influence import Influence, total_influence


@dataclass(frozen=True, eq=False)
class Response:
    """`size` examinees, drawn from the proportions `table`, move the outputs by `influence`."""

    influence: Influence
    table: Array
    size: float

    def variance(self) -> Array:
        return self.influence.variance(self.table) / self.size

    def covariance(self) -> Array:
        return self.influence.covariance(self.table) / self.size


def add_responses(parts: Sequence[Response], factors: Sequence[float]) -> Response:
    """The response of a weighted sum of estimates from one sample.

    Their models may disagree on the population, so the examinees come from the mean of them.
    """
    influences = [part.influence.times(f) for part, f in zip(parts, factors, strict=True)]
    table = np.mean([part.table for part in parts], axis=0)
    return Response(total_influence(influences), table, parts[0].size)
