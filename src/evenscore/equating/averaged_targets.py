"""Presmoothing the distributions that are linked, after the design function has made them.

An equating depends on nothing else, and a model of the whole table would bring in the misfit of its
cross terms.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenscore.caching import cached_property
from evenscore.designs.base import Tabulation
from evenscore.designs.targets import Gradients, Mixtures, Parts
from evenscore.presmoothing.averaging import ModelAverage, average_models
from evenscore.presmoothing.models import Averaged
from evenscore.scores.distributions import Distribution
from evenscore.scores.samples import Sample, Variable


@dataclass(frozen=True, eq=False)
class AveragedTargets(Mixtures):
    """`averages` gives a smoothed target's average, and its place there."""

    observed: Mixtures
    averages: Mapping[str, tuple[ModelAverage, int]]

    @cached_property
    def distributions(self) -> dict[str, Distribution]:
        smoothed = {
            name: Distribution(self.ranges[name], average.probabilities(place))
            for name, (average, place) in self.averages.items()
        }
        return self.observed.distributions | smoothed

    def pull_back(self, gradients: Gradients) -> Parts:
        pulled = dict(gradients)
        for average in {average for average, _ in self.averages.values()}:
            names = [name for name, (own, _) in self.averages.items() if own is average]
            pulled.update(
                zip(names, average.pull_back([gradients[name] for name in names]), strict=True)
            )
        return self.observed.pull_back(pulled)


def average_targets(targets: Mixtures, tabulation: Tabulation, specs: Sequence[object]) -> Mixtures:
    """The forms share one average, and the two anchor distributions another."""
    averages: dict[str, tuple[ModelAverage, int]] = {}
    for names in (("x", "y"), ("anchor_x", "anchor_y")):
        problems = {}
        for name in names:
            margins = targets.margins.get(name, ())
            if margins and isinstance(spec := specs[margins[0].sample], Averaged):
                source = tabulation.samples[margins[0].sample]
                size, observed = (
                    tabulation.effective_size(margins),
                    targets.distributions[name].probabilities,
                )
                variable = Variable(source.variables[margins[0].axis].column, targets.ranges[name])
                sample = Sample(
                    source.name if len(margins) == 1 else "both samples",
                    (variable,),
                    observed[0, :, None] * source.size,
                )
                problems[name] = sample, observed, size, _for_axis(spec, margins[0].axis)
        if problems:
            average = average_models(list(problems.values()))
            averages |= {name: (average, place) for place, name in enumerate(problems)}
    if not averages:
        return targets
    return AveragedTargets(targets.tables, targets.ranges, targets.margins, targets, averages)


def _for_axis(spec: Averaged, axis: int) -> Averaged:
    if not (spec.lumps or spec.teeth or spec.second_lumps or spec.second_teeth):
        return spec
    lumps, teeth = (spec.second_lumps, spec.second_teeth) if axis else (spec.lumps, spec.teeth)
    degree = spec.teeth_degree if teeth else 0
    return replace(
        spec, lumps=lumps, teeth=teeth, teeth_degree=degree, second_lumps=(), second_teeth=()
    )
