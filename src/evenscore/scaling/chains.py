"""Chains of equatings, from a new form back to a base form."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from evenscore.arrays import Array, Mask
from evenscore.equating.accuracy import MOMENTS, standard_errors
from evenscore.equating.conversions import Composed
from evenscore.equating.equate import SEE_REPLICATES
from evenscore.equating.result import Details, Equating, no_data_of_its_own
from evenscore.equating.summary import Summary
from evenscore.errors import DataError, SettingError
from evenscore.inference.overlap import Overlap
from evenscore.inference.recognition import same_examinees
from evenscore.inference.routes import Route
from evenscore.options import is_sequence
from evenscore.scaling.cuts import cut_score
from evenscore.scaling.scales import scale

MAX_LINKS = 100


def chain(links: Sequence[Equating]) -> Equating:
    """One equating through several, given from the newest form to the base form.

    Samples that links share are recognised by their scores, and the standard errors allow for
    them. Any scale or cut score of the last link is the base form's, and is carried over.
    """
    if not (is_sequence(links) and len(links) > 1 and all(isinstance(x, Equating) for x in links)):
        raise SettingError("A chain needs a list of two or more results of equate or load.")
    steps = tuple(step for link in links for step in Route.of(link).links)
    if len(steps) > MAX_LINKS:
        raise SettingError(f"A chain can have up to {MAX_LINKS} links, not {len(steps):,}.")
    for number, (one, following) in enumerate(pairwise(steps), start=1):
        if one.conversion.target != following.conversion.source:
            raise DataError(
                f"Link {number} ends on a form of range {one.conversion.target}, but link "
                f"{number + 1} starts on one of {following.conversion.source}. Give the links "
                "from the newest form to the base form, each in that direction."
            )
    return _with_reporting(_joined(steps, inverted=False), links[-1].reporting)


def _with_reporting(fit: Equating, base: dict[str, Any]) -> Equating:
    if rules := dict(base.get("scale", {})):
        old_form = rules.pop("old_form")
        fit = scale(fit, lambda _: old_form, **rules)
    if cut := base.get("cut"):
        fit = cut_score(fit, cut["cut"], on_scale=cut["on_scale"])
    return fit


def _joined(links: tuple[Equating, ...], inverted: bool) -> Equating:
    route, conversion = Route(links), Composed([link.conversion for link in links])
    sampled = [i for i, link in enumerate(links) if link.summary.samples]
    sets = [
        [(sampled[d], s) for d, s in members]
        for members in same_examinees([links[i].details.design() for i in sampled])
    ]
    sharing = {index for members in sets if len(members) > 1 for index, _ in members}
    # Only the rows can show whether two links have clusters in common.
    clustered = {i for i in sampled if any("clusters" in s for s in links[i].summary.samples)}
    sharing |= clustered if len(clustered) > 1 else set()
    together = [i for i in sampled if i in sharing or _has_derivative(links[i])]
    variance, see_method = _joint_variance(route, together)
    for index in set(range(len(links))) - set(together):
        own = np.interp(route.stops[index], links[index].scores, links[index].see)
        variance = variance + (own * route.onward(index)) ** 2
        see_method = "bootstrap" if links[index].see_method == "bootstrap" else see_method
    details = Details(
        summary=lambda: _summary(links, sets),
        no_data=lambda: _unsupported(route),
        pre=lambda: np.full(MOMENTS, np.nan),
        design=no_data_of_its_own,
        origin=no_data_of_its_own,
        inverse=cache(lambda: _joined(tuple(x.inverse() for x in links[::-1]), not inverted)),
    )
    see, critical = standard_errors(variance, conversion), max(link.critical for link in links)
    return Equating(
        conversion, route.stops[-1], see, details, see_method, inverted, critical, links
    )


def _has_derivative(link: Equating) -> bool:
    try:
        return link.origin.run.is_differentiable
    except DataError:
        return False


def _joint_variance(route: Route, indices: Sequence[int]) -> tuple[Array, str]:
    variance, origins = np.zeros(len(route.stops[0])), [route.links[i].origin for i in indices]
    if not origins:
        return variance, "analytic"
    overlap = Overlap([origin.estimator for origin in origins])
    if all(origin.run.is_differentiable for origin in origins):
        responses = overlap.joined([route.responses(i) for i in indices])
        return variance + overlap.sampling.variance(responses)[0], "analytic"
    found = route.resample(overlap, indices, SEE_REPLICATES, origins[0].estimator.settings.seed)
    return found.values.var(axis=0, ddof=1), "bootstrap"


def _unsupported(route: Route) -> Mask:
    marks = [
        np.interp(scores, link.scores, link.details.no_data()) > 0.5
        for link, scores in zip(route.links, route.stops, strict=False)
    ]
    return np.asarray(np.any(marks, axis=0))


def _summary(links: Sequence[Equating], sets: Sequence[list[tuple[int, int]]]) -> Summary:
    samples = [
        links[members[0][0]].summary.samples[members[0][1]]
        | {"links": sorted(index + 1 for index, _ in members)}
        for members in sorted(sets)
    ]
    notes = [f"Link {i}: {note}" for i, link in enumerate(links, start=1) for note in link.notes]
    settings = {"method": "chain", "links": [link.settings for link in links]}
    return Summary("chain", settings, samples, {}, {}, {}, _order_notes(links) + notes)


def _order_notes(links: Sequence[Equating]) -> list[str]:
    """Equal ranges hide a wrong order, but a sample in the wrong place gives it away."""
    return [
        f"Links {number} and {number + 1} share scores, but not on the form where they meet. "
        "Check their order and direction."
        for number, (one, following) in enumerate(pairwise(link.counts for link in links), start=1)
        if one
        and following
        and not np.array_equal(one[1], following[0])
        and any(np.array_equal(a, b) for a in one for b in following)
    ]
