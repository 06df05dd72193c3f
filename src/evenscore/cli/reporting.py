"""The options that turn equated scores into reported ones."""

from typing import Any

from evenscore.cli.parsing import flag, given, option
from evenscore.equating.result import Equating
from evenscore.errors import SettingError
from evenscore.files.reading import read_table
from evenscore.options import refuse
from evenscore.scaling.cuts import cut_score
from evenscore.scaling.scales import scale


def _parse_formula(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


REPORTING_OPTIONS = [
    option(
        "--scale",
        "FILE",
        "The old form's raw-to-scale table, with columns score and scale.",
        dest="scale_file",
    ),
    option(
        "--scale-formula",
        "SLOPE,INTERCEPT",
        "The old form's scale, as a line.",
        type=_parse_formula,
    ),
    option("--rounding", "STEP", "Reported scores are multiples of this. Default: 1.", type=float),
    option("--floor", "SCORE", "The lowest reported score. Default: the old form's.", type=float),
    option(
        "--ceiling", "SCORE", "The highest reported score. Default: the old form's.", type=float
    ),
    option("--raw-cut", "SCORE", "The lowest passing raw score on the old form.", type=float),
    option("--scale-cut", "SCORE", "The lowest passing reported score.", type=float),
]


def with_reporting(fit: Equating, values: dict[str, Any]) -> Equating:
    scales, cuts = (
        given(values, "scale_file", "scale_formula"),
        given(values, "raw_cut", "scale_cut"),
    )
    rules = given(values, "rounding", "floor", "ceiling")
    if len(scales) > 1 or len(cuts) > 1:
        raise SettingError(
            "Give one of --scale and --scale-formula, and one of --raw-cut and --scale-cut."
        )
    if scales:
        old = scales.get("scale_formula") or read_table(scales["scale_file"], ["score", "scale"])
        fit = scale(fit, old, **rules)
    else:
        refuse(
            "without --scale or --scale-formula",
            **{flag(name): value for name, value in rules.items()},
        )
    for name, cut in cuts.items():
        fit = cut_score(fit, cut, on_scale=name == "scale_cut")
    return fit
