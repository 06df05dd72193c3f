"""The options that say how to equate."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from evenscore.cli.parsing import flag, given, number_or_name, option, parse_scores
from evenscore.continuization.kernels import KERNELS
from evenscore.continuization.selectors import SELECTORS
from evenscore.designs.base import Design
from evenscore.equating.equate import equate
from evenscore.equating.settings import METHODS, Model, presmoothing_model
from evenscore.errors import SettingError
from evenscore.files.loading import load
from evenscore.irt.settings import LINKINGS, MODEL_CRITERIA, MODELS
from evenscore.options import pair

PRIORS_OPTION = option("--priors", "NAME", "IRT: guessing (default), all or none.")
SETTING_OPTIONS = [
    option("--method", "NAME", f"{', '.join(METHODS)}. Default: kernel."),
    option(
        "--approach",
        "NAME",
        "NEAT: chained (default), pse, tucker, levine, levine-true or nominal. "
        "CB: weighted (default), first, second, averaged, x-first, y-first or pooled. "
        "NEC: pse (default) or chained.",
    ),
    option(
        "--weight",
        "W",
        "NEAT, NEC: the share of X's population. CB: the weight on a form taken first (default 1), "
        "or auto, order-test, seed-test or rmse.",
        2,
        type=number_or_name,
    ),
    option("--criterion", "SAVED", "With --weight rmse: the equating to come close to."),
    option("--adjust", "NAME", "NEC: propensity (default), raw or weighting."),
    option(
        "--strata",
        "N",
        "NEC: how many propensity strata, or auto.",
        type=lambda text: int(text) if text.isdecimal() else text,
    ),
    option("--weighting", "NAME", "NEC: inverse-propensity (default) or mdi."),
    option(
        "--presmooth",
        "MODEL",
        "auto (default), none, a degree, four degrees as in 4,4,1,1, aic, bic, lrt, asee or pre. "
        f"With --items, also {', '.join([*MODELS, *MODEL_CRITERIA])}.",
        2,
    ),
    option("--max-degree", "D", "The highest marginal degree that a search tries.", 2, type=int),
    option("--max-cross", "D", "The highest cross degree that a search tries.", 2, type=int),
    option(
        "--focus", "SCORES", "asee: the scores whose SEE counts, as in 22:26.", type=parse_scores
    ),
    option(
        "--lumps",
        "SCORES",
        "Scores that keep their own frequency, as in 0,40.",
        2,
        type=parse_scores,
    ),
    option(
        "--teeth",
        "SCORES",
        "Scores that keep their total frequency, as in 0:40:5.",
        2,
        type=parse_scores,
    ),
    option("--teeth-degree", "D", "How many moments the teeth keep as well.", 2, type=int),
    option("--linking", "NAME", f"IRT: {', '.join(LINKINGS)}."),
    PRIORS_OPTION,
    option("--kernel", "NAME", f"{', '.join(KERNELS)}. Default: gaussian.", 2),
    option("--bandwidth", "H", f"A number, {', '.join(SELECTORS)}.", 2, type=number_or_name),
    option(
        "--postsmooth",
        "S",
        "equipercentile: smooth by a cubic spline; 0.01 to 1 is usual.",
        type=float,
    ),
    option(
        "--seed", "S", "For the steps that draw random numbers. The default is fixed.", type=int
    ),
]
_PASSED_ON = list(inspect.signature(equate).parameters)[1:]


def read_settings(design: Design, values: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `equate`, taken out of `values`."""
    settings = given(values, *_PASSED_ON)
    if "criterion" in settings:
        settings["criterion"] = load(settings["criterion"])
    terms = given(
        values,
        "max_degree",
        "max_cross",
        "teeth_degree",
        "lumps",
        "teeth",
        "focus",
        "linking",
        "priors",
    )
    if terms:
        models = pair(settings.get("presmooth", "auto"), "presmooth")
        settings["presmooth"] = tuple(
            _with_terms(design, presmoothing_model(model), terms, form)
            for form, model in enumerate(models)
        )
    return settings


def _with_terms(design: Design, model: Model, terms: dict[str, Any], form: int) -> Model:
    changes = {}
    for name, value in terms.items():
        field = "score_weights" if name == "focus" else name
        if not hasattr(model, field):
            raise SettingError(f"{flag(name)} does not apply to this --presmooth. Leave it out.")
        if name == "focus":
            distances = np.abs(design.range_of(0).scores[:, None] - value)
            changes[field] = (distances.min(axis=1) < 1e-6).astype(float)
        elif name in ("lumps", "teeth"):
            x, y = value if isinstance(value[0], tuple) else (value, value)
            shares_table = design.forms[1][0][1] == 1
            changes |= {name: x, f"second_{name}": y} if shares_table else {name: (x, y)[form]}
        else:
            changes[name] = pair(value, name)[form]
    return model and replace(model, **changes)
