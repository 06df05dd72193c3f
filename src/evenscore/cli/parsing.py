"""Turning the text of options into the library's values."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import click

from evenscore.errors import EvenscoreError, SettingError
from evenscore.scores.ranges import ScoreRange, score_range_of

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


def option(name: str, metavar: str, text: str, most: int | None = 1, **more: Any) -> Decorator:
    """An option that can be given `most` times, so that a repeat is never silently dropped.

    Its value is None if it is absent, the value itself if there is one, and else a tuple.
    """

    # Some versions of click drop the message of a function that is given as the type.
    parse = more.pop("type") if inspect.isfunction(more.get("type")) else lambda text: text

    def parsed(text: Any) -> Any:
        try:
            return parse(text)
        except EvenscoreError as error:
            raise SettingError(f"{name}: {error}") from None
        except ValueError:
            raise SettingError(f"{name} cannot be {text!r}. Write it as {metavar}.") from None

    def collect(_context: click.Context, _option: click.Parameter, texts: Sequence[Any]) -> Any:
        values = [parsed(text) for text in texts]
        if most is not None and len(values) > most:
            allowed = "once" if most == 1 else "once for both forms, or twice: X's, then Y's"
            raise SettingError(f"{name} is given {len(values)} times. Give it {allowed}.")
        return (values[0] if len(values) == 1 and most else tuple(values)) if values else None

    names = [name, more.pop("dest")] if "dest" in more else [name]
    return click.option(*names, metavar=metavar, help=text, multiple=True, callback=collect, **more)


def options(decorators: Sequence[Decorator]) -> Decorator:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def parse_range(text: str) -> ScoreRange:
    parts = [number_or_name(part) for part in text.split(":")]
    if len(parts) not in (2, 3) or any(isinstance(part, str) for part in parts):
        raise SettingError(f"{text!r} is not a range. Write LOW:HIGH or LOW:HIGH:STEP, as in 0:40.")
    return score_range_of(parts, "a range")


def parse_span(text: str) -> tuple[float, float]:
    low, _, high = text.partition(":")
    return float(low), float(high or low)


def parse_scores(text: str) -> tuple[float, ...]:
    """Scores separated by commas, each a number or a range."""
    return tuple(
        score
        for part in text.split(",")
        for score in (parse_range(part).scores.tolist() if ":" in part else [float(part)])
    )


def given(values: dict[str, Any], *names: str) -> dict[str, Any]:
    """Take these options out of `values`, and keep those that the user gave."""
    taken = {name: values.pop(name, None) for name in names}
    return {name: value for name, value in taken.items() if value is not None}


def flag(name: str) -> str:
    renamed = {"score_range": "range", "covariates": "covariate", "cuts": "cut"}
    return "--" + renamed.get(name, name).replace("_", "-")
