"""The counterbalanced design."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evenscore.arrays import Array
from evenscore.designs.base import Design, Plan
from evenscore.designs.sg import both_forms
from evenscore.designs.targets import Margin, Mixtures, Targets
from evenscore.options import number, pair, refuse
from evenscore.scores.columns import Source
from evenscore.scores.samples import tabulate


class CB(Design):
    """Two random samples that took both forms, in opposite orders.

    `score` names X's column and Y's, the same in both frames.
    """

    name, title = "CB", "counterbalanced"

    def __init__(
        self,
        x_first: Any,
        y_first: Any,
        *,
        score: Any = ("x", "y"),
        score_range: Any = None,
        count: Any = None,
    ) -> None:
        variables = both_forms(score, score_range)
        self.samples = tuple(
            tabulate(Source.of(data, f"the {form}-first sample"), variables, counted)
            for data, form, counted in zip(
                (x_first, y_first), "XY", pair(count, "count"), strict=True
            )
        )

    @property
    def forms(self) -> tuple[Sequence[tuple[int, int]], Sequence[tuple[int, int]]]:
        return [(0, 0), (1, 0)], [(0, 1), (1, 1)]

    def plan(self, method: str, *, weight: Any = None, **given: Any) -> Plan:
        refuse(f"to the {self.title} design", **given)
        weights = pair(1 if weight is None else weight, "weight")
        return Plan(weight=tuple(number(w, "weight", 0, 1) for w in weights))

    def targets(self, tables: Sequence[Array], plan: Plan) -> Targets:
        """Each form's weight goes to the sample that took it first (Qu, equations 7 and 8)."""
        x, y = (np.reshape(weight, (-1, 1)) for weight in plan.weight)
        margins = {
            "x": [Margin(0, 0, x), Margin(1, 0, 1 - x)],
            "y": [Margin(0, 1, 1 - y), Margin(1, 1, y)],
        }
        return Mixtures(tables, {"x": self.range_of(0), "y": self.range_of(1)}, margins)
