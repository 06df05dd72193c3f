"""The bandwidth selectors by name. A new one needs only an entry in SELECTORS."""

from collections.abc import Callable
from dataclasses import dataclass

from evenscore.continuization.criteria import Choice, Task
from evenscore.continuization.crossvalidation import cross_validation
from evenscore.continuization.penalty import penalty, penalty2
from evenscore.continuization.plugin import (
    automatic,
    double_smoothing,
    leave_one_out,
    rule_of_thumb,
)


@dataclass(frozen=True)
class Selector:
    """`scaled` says whether the kernel keeps the variance, in the choice and in the equating."""

    choose: Callable[[Task], Choice]
    scaled: bool = True


SELECTORS = {
    "auto": Selector(automatic),
    "penalty": Selector(penalty),
    "penalty2": Selector(penalty2),
    "cv": Selector(cross_validation),
    "cv-unscaled": Selector(cross_validation, scaled=False),
    "double-smoothing": Selector(double_smoothing),
    "rule-of-thumb": Selector(rule_of_thumb),
    "leave-one-out": Selector(leave_one_out),
}
