"""The options that describe the data, and the design that they make."""

import inspect
from collections.abc import Sequence
from typing import Any

import click

from evenscore.cli.parsing import flag, given, option, parse_range
from evenscore.designs.base import Design
from evenscore.designs.registry import DESIGNS
from evenscore.errors import SettingError
from evenscore.files.reading import read_table
from evenscore.options import pair

DESIGN_NAMES = click.Choice([name.lower() for name in DESIGNS], case_sensitive=False)
DATA_OPTIONS = [
    option("--score", "COLUMN", "The column of scores. Default: score, or x and y.", 2),
    option(
        "--range",
        "LOW:HIGH[:STEP]",
        "The possible scores. Required.",
        2,
        dest="score_range",
        type=parse_range,
    ),
    option("--count", "COLUMN", "How many examinees each row stands for.", 2),
    option("--anchor", "COLUMN", "NEAT: the column of anchor scores. Default: anchor.", 2),
    option(
        "--anchor-range",
        "LOW:HIGH[:STEP]",
        "NEAT: the possible anchor scores. Required.",
        2,
        type=parse_range,
    ),
    option(
        "--anchor-type",
        "TYPE",
        "NEAT: internal, if the anchor counts in the score, or external. Required.",
    ),
    option("--decimal", "MARK", "The decimal mark, . or , where numbers like 1,234 leave it open."),
]
_REQUIRED = {
    "score_range": "the lowest and highest possible score, which the data cannot show",
    "anchor_range": "the lowest and highest possible anchor score",
    "anchor_type": "internal if the anchor's items count in the score, and else external",
}
_COLUMNS = ("score", "count", "anchor")


def read_design(name: str, files: Sequence[str], values: dict[str, Any]) -> Design:
    """Build a design from its files, taking the data options out of `values`."""
    design = DESIGNS[name.upper()]
    parameters = inspect.signature(design).parameters
    needed = sum(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters.values())
    if len(files) != needed:
        raise SettingError(
            f"The {design.title} design takes {needed} file{'s' * (needed > 1)}, not {len(files)}."
        )
    reading = given(values, "decimal")
    chosen = given(values, *_COLUMNS, *_REQUIRED)
    for key in chosen.keys() - parameters.keys():
        raise SettingError(
            f"{flag(key)} does not apply to the {design.title} design. Leave it out."
        )
    for key, meaning in _REQUIRED.items():
        if key in parameters and key not in chosen:
            raise SettingError(f"{flag(key)} is required: {meaning}.")
    named = [chosen.get(key, parameters[key].default) for key in _COLUMNS if key in parameters]
    columns = [column for names in named for column in pair(names, "") if column]
    return design(*(read_table(file, columns, **reading) for file in files), **chosen)
