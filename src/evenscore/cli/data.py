"""The options that describe the data, and the design that they make."""

import inspect
from collections.abc import Sequence
from typing import Any

import click

from evenscore.cli.parsing import flag, given, number_or_name, option, parse_range, parse_scores
from evenscore.designs.base import Design
from evenscore.designs.registry import DESIGNS
from evenscore.errors import SettingError
from evenscore.files.reading import read_table
from evenscore.irt import GivenForms, Items, read_parameters
from evenscore.options import refuse


def _parse_cut(text: str) -> tuple[str, int | tuple[float, ...]]:
    column, _, points = text.rpartition("=")
    return column, int(points[:-1]) if points.endswith("p") else parse_scores(points)


DESIGN_NAMES = click.Choice([name.lower() for name in DESIGNS], case_sensitive=False)
ITEM_OPTIONS = [
    option(
        "--items",
        "PATTERN",
        "The columns of item responses, as in 'q*', or a list with commas.",
        type=lambda text: text.split(","),
    ),
    option(
        "--omitted",
        "CODE",
        "The code of a skipped item, which scores 0, or blank.",
        type=number_or_name,
    ),
]
PARAMETER_OPTIONS = [
    option(
        "--parameters",
        "D",
        "The files are item parameters, with this constant: 1 or 1.7.",
        dest="scale",
        type=float,
    ),
    option("--polytomous", "MODEL", "The model of parameters b1, b2 and so on: gpcm or grm."),
]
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
    *ITEM_OPTIONS,
    *PARAMETER_OPTIONS,
    option("--decimal", "MARK", "The decimal mark, . or , where numbers like 1,234 leave it open."),
]
_REQUIRED = {
    "score_range": "the lowest and highest possible score, which the data cannot show",
    "anchor_range": "the lowest and highest possible anchor score",
    "anchor_type": "internal if the anchor's items count in the score, and else external",
}
# Each option that names columns, with the names that hold if it is not given.
_COLUMNS = {
    "score": ("score", "x", "y"),
    "anchor": "anchor",
    "count": (),
    "covariates": (),
    "propensity": (),
}
_OTHERS = ("categorical", "powers", "interactions", "cuts", "items", "omitted")


def read_item_parameters(files: Sequence[str], values: dict[str, Any]) -> list[Items]:
    """The files as tables of item parameters, if --parameters says that they are."""
    chosen = given(values, "scale", "polytomous")
    if "scale" not in chosen:
        refuse("without --parameters", **chosen)
        return []
    tables = [
        read_table(file, ["item", "a", "b", "c", *(f"b{k}" for k in range(1, 21))])
        for file in files
    ]
    return [
        read_parameters(table, D=chosen["scale"], polytomous=chosen.get("polytomous"))
        for table in tables
    ]


def read_design(name: str, files: Sequence[str], values: dict[str, Any]) -> Design:
    """Build a design from its files, taking the data options out of `values`."""
    design = DESIGNS[name.upper()]
    parameters = inspect.signature(design).parameters
    needed = sum(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters.values())
    if len(files) != needed:
        raise SettingError(
            f"The {design.title} design takes {needed} file{'s' * (needed > 1)}, not {len(files)}."
        )
    reading, chosen = given(values, "decimal"), given(values, *_COLUMNS, *_REQUIRED, *_OTHERS)
    for key in chosen.keys() - parameters.keys():
        raise SettingError(
            f"{flag(key)} does not apply to the {design.title} design. Leave it out."
        )
    from_items = "items" in chosen or values["scale"] is not None
    for key, meaning in _REQUIRED.items():
        if key in parameters and key not in chosen and not (from_items and key.endswith("range")):
            raise SettingError(f"{flag(key)} is required: {meaning}.")
    if forms := read_item_parameters(files, values):
        if "items" not in parameters:
            raise SettingError("--parameters applies to the designs eg and neat.")
        anchor_type = chosen.pop("anchor_type", None)
        refuse(
            "to tables of item parameters", **{flag(key): value for key, value in chosen.items()}
        )
        return GivenForms(*forms, anchor_type=anchor_type, **given(values, "linking"))
    if "cuts" in chosen:
        chosen["cuts"] = dict(chosen["cuts"])
    named = [chosen.get(key, usual) for key, usual in _COLUMNS.items() if not from_items]
    columns = [name for names in named for name in ([names] if isinstance(names, str) else names)]
    return design(*(read_table(file, columns, **reading) for file in files), **chosen)
