"""Checks that every public function applies to its settings."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from evenscore.arrays import Seed
from evenscore.errors import SettingError

MAX_SCORE_POINTS = 3001
MAX_EXAMINEES = 10**12
MAX_DEGREE = 12
MAX_REPLICATES = 200_000
DEFAULT_SEED = 20040101


def is_sequence(value: object) -> bool:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def pair(value: Any, name: str) -> tuple[Any, Any]:
    """X's and Y's value of a setting that is given once or twice."""
    if not is_sequence(value):
        return value, value
    if len(value) not in (1, 2):
        raise SettingError(
            f"{name} has {len(value)} values. Give one for both forms, or X's and then Y's."
            + " Four degrees are written LogLinear(4, 4, cross=(1, 1))." * (name == "presmooth")
        )
    return value[0], value[-1]


def choice(value: object, valid: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in valid:
        raise SettingError(f"{name} cannot be {value!r}. Choose from: {', '.join(valid)}.")
    return value


def number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and low <= float(value) <= high):
        bounds = f" from {low:g} to {high:g}" if math.isfinite(high) else f" of at least {low:g}"
        bounds = bounds if math.isfinite(low) else ""
        raise SettingError(f"{name} must be a finite number{bounds}, not {value!r}.")
    return float(value)


def whole_number(value: Any, name: str, low: int, high: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not low <= int(value) <= high:
        raise SettingError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(DEFAULT_SEED if rng is None else rng)
    except (TypeError, ValueError):
        raise SettingError(
            f"rng must be a seed of 0 or more or a Generator, not {rng!r}."
        ) from None


def refuse(reason: str, **settings: object) -> None:
    """Refuse any of these settings that was given."""
    for name, value in settings.items():
        if value is not None:
            raise SettingError(f"{name} does not apply {reason}. Leave it out.")


def some_of(items: Iterable[object], most: int = 5) -> str:
    """A short list for a message: 'a, b, c and 4 more'."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
