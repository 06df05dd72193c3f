"""The options that describe the data, and the design that they make."""

import inspect
from collections.abc import Sequence
from typing import Any

import click

from evenscore.cli.parsing import flag, given, option, parse_range, parse_scores
from evenscore.designs.base import Design
from evenscore.designs.registry import DESIGNS
from evenscore.errors import SettingError
from evenscore.files.reading import read_table


def _parse_cut(text: str) -> tuple[str, int | tuple[float, ...]]:
    column, _, points = text.rpartition("=")
    return column, int(points[:-1]) if points.endswith("p") else parse_scores(points)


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
    option("--covariate", "COLUMN", "NEC: a covariate. Repeatable.", None, dest="covariates"),
    option(
        "--categorical", "COLUMN", "NEC: a covariate whose numbers are codes. Repeatable.", None
    ),
    option("--powers", "D", "NEC: the highest power in the propensity model.", type=int),
    click.option(
        "--interactions", is_flag=True, default=None, help="NEC: add products of covariates."
    ),
    option("--propensity", "COLUMN", "NEC: your own propensity scores."),
    option(
        "--cut",
        "COLUMN=POINTS",
        "NEC, raw: as in age=20,30, or age=4p for 4 parts at percentiles. Repeatable.",
        None,
        dest="cuts",
        type=_parse_cut,
    ),
    option("--decimal", "MARK", "The decimal mark, . or , where numbers like 1,234 leave it open."),
]
_REQUIRED = {
    "score_range": "the lowest and highest possible score, which the data cannot show",
    "anchor_range": "the lowest and highest possible anchor score",
    "anchor_type": "internal if the anchor's items count in the score, and else external",
}
_COLUMNS = ("score", "count", "anchor", "covariates", "propensity")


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
    chosen = given(values, *_COLUMNS, *_REQUIRED, "categorical", "powers", "interactions", "cuts")
    if "cuts" in chosen:
        chosen["cuts"] = dict(chosen["cuts"])
    for key in chosen.keys() - parameters.keys():
        raise SettingError(
            f"{flag(key)} does not apply to the {design.title} design. Leave it out."
        )
    for key, meaning in _REQUIRED.items():
        if key in parameters and key not in chosen:
            raise SettingError(f"{flag(key)} is required: {meaning}.")
    named = [chosen.get(key, parameters[key].default) for key in _COLUMNS if key in parameters]
    columns = [
        column
        for names in named
        for column in (names if isinstance(names, tuple) else [names])
        if column
    ]
    return design(*(read_table(file, columns, **reading) for file in files), **chosen)
