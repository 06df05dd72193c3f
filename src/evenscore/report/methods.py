"""A paragraph that says how an equating was made, for a technical manual."""

from typing import Any

from evenscore.designs.base import DESIGNS
from evenscore.equating.result import Equating
from evenscore.scores.ranges import ScoreRange
from evenscore.version import __version__

_KERNEL_BOOK = "von Davier, Holland and Thayer, 2004"
_DESIGNS = {
    "EG": "an equivalent groups design",
    "SG": "a single group design",
    "CB": "a counterbalanced design",
    "NEAT": "a nonequivalent groups design with an anchor test",
    "NEC": "a nonequivalent groups design with covariates",
}
_METHODS = {
    "kernel": f"kernel equating ({_KERNEL_BOOK})",
    "equipercentile": "equipercentile equating with percentile ranks (Kolen and Brennan, 2004)",
    "linear": "linear equating (Kolen and Brennan, 2004)",
    "mean": "mean equating (Kolen and Brennan, 2004)",
    "circle-arc": "simplified circle-arc equating (Livingston and Kim, 2009)",
    "identity": "the identity function",
    "irt-true": "IRT true-score equating (Kolen and Brennan, 2004)",
}
_APPROACHES = {
    "chained": "The forms were chained through {middle}.",
    "pse": "The score distributions were {adjusted} a target population that gives X's population "
    "a weight of {weight:.3g}.",
    "tucker": "The Tucker method was used, with a weight of {weight:.3g} on X's population.",
    "levine": "The Levine observed-score method was used, with a weight of {weight:.3g} on X's "
    "population.",
    "levine-true": "The Levine true-score method was used.",
    "nominal": "Nominal weights were used, with a weight of {weight:.3g} on X's population.",
    "weighted": "Where they were taken first, X had a weight of {weight[0]:.3g} and Y one of "
    "{weight[1]:.3g} (Qu, 2007).",
    "first": "Only the forms taken first were used.",
    "second": "Only the forms taken second were used.",
    "averaged": "The equatings of the forms taken first and of those taken second were averaged.",
    "x-first": "Only the group that took X first was used.",
    "y-first": "Only the group that took Y first was used.",
    "pooled": "The two groups were pooled, and their order ignored.",
}
_CRITERIA = {
    "aic": "the AIC",
    "bic": "the BIC",
    "lrt": "likelihood-ratio tests",
    "lrt-last": "likelihood-ratio tests",
    "asee": "the lowest mean standard error of equating",
    "pre": "the lowest percent relative error",
}
_SELECTORS = {
    "auto": "a plug-in rule for distribution functions",
    "penalty": "minimising the squared distance of the density from the score probabilities",
    "penalty2": "minimising the density's distance from the score probabilities and its dips",
    "cv": "cross-validation (Liang and von Davier, 2014)",
    "cv-unscaled": "cross-validation of an unscaled kernel (Liang and von Davier, 2014)",
}


def methods_paragraph(fit: Equating) -> str:
    if fit.links:
        steps = [f"Link {i}: {' '.join(_steps(link))}" for i, link in enumerate(fit.links, start=1)]
        opening = f"The new form was equated to the base form by a chain of {len(steps)} equatings."
        sentences = [opening, *steps]
    else:
        sentences = _steps(fit)
    closing = f"The analysis used evenscore {__version__}."
    return " ".join([*sentences, *_errors(fit), *_reporting(fit.reporting), closing])


def _steps(fit: Equating) -> list[str]:
    (start, end), settings, summary = fit.form_names, fit.settings, fit.summary
    sizes = " and ".join(f"{sample['size']:,}" for sample in summary.samples)
    design = _DESIGNS.get(summary.design, f"the {DESIGNS[summary.design].title} design")
    sentences = [
        f"Form {start} (scores {_span(fit.conversion.source)}) was equated to form {end} "
        f"({_span(fit.conversion.target)}) by {_method(settings)}, in {design}, "
        + (f"with {sizes} examinees." if sizes else "from item parameters."),
        *_sampling(summary.samples),
        _adjustment(fit),
        _approach(fit),
        _presmoothing(fit.presmoothing),
        _irregularities(settings.get("presmooth", ())),
        _continuization(settings, fit.bandwidths),
    ]
    return [sentence for sentence in sentences if sentence]


def _span(scores: ScoreRange) -> str:
    return f"{scores.low:g} to {scores.high:g}" + f" in steps of {scores.step:g}" * (
        scores.step != 1
    )


def _method(settings: dict[str, Any]) -> str:
    if "parts" not in settings:
        return _METHODS[settings["method"]]
    pairs = zip(settings["parts"], settings["weights"], strict=True)
    return "an average of " + " and ".join(
        f"{_method(p)}{_named_approach(p)} with weight {w:.3g}" for p, w in pairs
    )


def _named_approach(settings: dict[str, Any]) -> str:
    return f", by the approach {settings['approach']}," if "approach" in settings else ""


def _irregularities(models: Any) -> str:
    kept = [
        f"the {what} at {', '.join(f'{score:g}' for score in scores)}"
        for model in models
        if isinstance(model, dict)
        for name, what in (("lumps", "frequencies"), ("teeth", "total frequency"))
        for scores in (model.get(name), model.get(f"second_{name}"))
        if scores
    ]
    return f"The smoothing kept {' and '.join(dict.fromkeys(kept))}." if kept else ""


def _sampling(samples: list[dict[str, Any]]) -> list[str]:
    left_out = sum(sample["left_out"] for sample in samples)
    worth, clusters = (
        " and ".join(f"{s[name]:,}" for s in samples if name in s)
        for name in ("effective_size", "clusters")
    )
    shared = (
        f", {n:,} of them in both samples"
        if (n := samples and samples[0].get("shared_clusters"))
        else ""
    )
    return [
        f"Examinees with a missing score{' or no weight' * bool(worth)} ({left_out:,}) were left out."
        if left_out
        else "",
        worth and f"Sampling weights were applied, for effective sample sizes of {worth}.",
        clusters and f"The examinees were sampled in {clusters} clusters{shared}.",
    ]


def _adjustment(fit: Equating) -> str:
    if not (balance := fit.diagnostics.get("balance")):
        return ""
    names = ", ".join(
        dict.fromkeys(row["covariate"].split("=")[0] for row in balance["covariates"])
    )
    if weighting := fit.settings.get("weighting"):
        kind = "minimum discriminant information" if weighting == "mdi" else "inverse propensity"
        way = f"{kind} weights"
    elif fit.settings["adjust"] == "raw":
        way = f"their {len(balance['strata'])} cells"
    else:
        way = f"{len(balance['strata'])} strata of the propensity score (Wallin and Wiberg, 2019)"
    if fit.settings["adjust"] != "raw" and "coefficients" not in fit.diagnostics["adjustment"]:
        return f"The groups were adjusted by {way}. The propensity scores were given, and treated as known."
    return f"The groups were adjusted for the covariates{f' ({names})' * bool(names)} by {way}."


def _approach(fit: Equating) -> str:
    settings, found = fit.settings, fit.diagnostics
    anchor, chosen = found.get("anchor"), found.get("weights")
    middle = (
        f"the {anchor['type']} anchor"
        if anchor
        else "the strata"
        if "balance" in found
        else "the anchor"
    )
    is_mixed = "irt" in found or "weighting" in settings
    text = _APPROACHES.get(settings.get("approach", ""), "").format(
        middle=middle,
        adjusted="estimated for" if is_mixed else f"post-stratified on {middle} to",
        weight=(chosen["x"], chosen["y"]) if chosen else settings.get("weight"),
    )
    if (link := found.get("irt", {}).get("link")) and settings.get("approach") != "chained":
        text = f"The ability scales were linked by the {link['method']} method. {text}"
    return (
        f"{text} The weights were chosen from the data. {chosen['reason']}" if chosen else text
    ).strip()


def _presmoothing(records: dict[str, dict[str, Any]]) -> str:
    x, y = (_model(records[form]) if form in records else "" for form in "xy")
    if x == y:
        return x and f"The score distributions were presmoothed by {x}."
    return (
        f"The first sample was presmoothed by {x or 'no model'}, and the second by {y or 'none'}."
    )


def _model(record: dict[str, Any]) -> str:
    if record["model"] == "averaged":
        top = record["candidates"][-2]["degrees"][0]
        return (
            f"an average of polynomial log-linear models of degrees 2 to {top} and the observed "
            "distribution, weighted by their penalised likelihoods"
        )
    if record["model"] != "loglinear":
        names = {"none": "", "given": "the given item parameters", "rasch": "the Rasch model"}
        return names.get(record["model"], f"the {record['model'].upper()} item response model")
    first, *rest = record["degrees"]
    text = f"a polynomial log-linear model of degree {first}"
    if rest:
        text += f" and {rest[0]}, with products up to powers {rest[1]} and {rest[2]}"
    return text + (f", chosen by {_CRITERIA[record['criterion']]}" if "criterion" in record else "")


def _continuization(settings: dict[str, Any], bandwidths: dict[str, float]) -> str:
    if "postsmooth" in settings:
        smoothness = settings["postsmooth"]
        return (
            f"The function was postsmoothed by cubic splines with S = {smoothness:g} (Kolen, 1984)."
        )
    if "kernel" not in settings:
        return ""
    kernels = " and ".join(dict.fromkeys(settings["kernel"]))
    kernels = kernels.replace("gaussian", "Gaussian").replace("epanechnikov", "Epanechnikov")
    ways = [
        f"chosen by {_SELECTORS.get(way, way)}" if isinstance(way, str) else "fixed in advance"
        for way in settings["bandwidth"]
    ]
    values = (
        f" of {bandwidths['x']:.3g} for X and {bandwidths['y']:.3g} for Y," if bandwidths else ""
    )
    return (
        f"The {kernels} kernel made the distributions continuous, with bandwidths{values} "
        f"{' and '.join(dict.fromkeys(ways))}."
    )


def _errors(fit: Equating) -> list[str]:
    samples = fit.summary.samples
    if not samples:
        return ["The item parameters were treated as exact, so no standard errors were estimated."]
    if fit.settings["method"] == "identity":
        return ["Nothing was estimated, so the standard errors are zero."]
    counted = {
        "the weights": any("effective_size" in sample for sample in samples),
        "the clusters": any("clusters" in sample for sample in samples),
        "the samples that links share": any(len(s.get("links", ())) > 1 for s in samples),
    }
    allowed = " and ".join(name for name, applies in counted.items() if applies)
    way = "the delta method" if fit.see_method == "analytic" else "the bootstrap"
    sentences = [f"Standard errors came from {way}{f', allowing for {allowed}' * bool(allowed)}."]
    if "weights" in fit.diagnostics and fit.see_method == "analytic":
        sentences.append(
            "They are those of the forms taken first, enlarged by the distance from that equating, "
            "since the chosen weights can hide a bias."
        )
    if fit.bootstrap:
        sentences.append(
            f"They were checked by {fit.bootstrap['replicates']:,} bootstrap replicates."
        )
    return sentences


def _reporting(record: dict[str, Any]) -> list[str]:
    sentences = []
    if scale := record.get("scale"):
        sentences.append(
            "Equated scores were put on the old form's scale by linear interpolation, rounded to "
            "multiples of {rounding:g} with halves going up, and kept from {floor:g} to "
            "{ceiling:g}.".format(**scale)
        )
    if cut := record.get("cut"):
        sentences.append(
            f"The cut score is {cut['new_raw']:g}, the lowest raw score whose equivalent reaches "
            f"{cut['cut']:g} on {'the scale' if cut['on_scale'] else 'the old form'}."
        )
    return sentences
