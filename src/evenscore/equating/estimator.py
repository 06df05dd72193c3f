"""From draws of the data to a batch of equatings, with every step that is estimated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenscore.arrays import Array
from evenscore.designs.base import Design
from evenscore.designs.targets import Mixtures
from evenscore.equating.accuracy import equated_with_errors
from evenscore.equating.bandwidths import Stages
from evenscore.equating.blend import Average, BlendedRun
from evenscore.equating.model_choice import choose_by_equating
from evenscore.equating.pipeline import Run, link
from evenscore.equating.postsmoothing import smooth_function
from evenscore.equating.settings import Blend, Settings
from evenscore.presmoothing.smoothers import presmooth


@dataclass(frozen=True, eq=False)
class Estimator:
    """A design and its settings. An `inverted` one converts Y to X."""

    design: Design
    settings: Settings | Blend
    inverted: bool = False

    def run(self, draws: Sequence[Array]) -> Run | BlendedRun:
        return _estimate(self.design, self.settings, draws)

    def equated(self, draws: Sequence[Array]) -> Array:
        conversion = self.run(draws).conversion
        conversion = conversion.inverse() if self.inverted else conversion
        return conversion(conversion.source.scores[None])


def _estimate(
    design: Design, settings: Settings | Blend, draws: Sequence[Array]
) -> Run | BlendedRun:
    if isinstance(settings, Blend):
        parts = [_estimate(design, part, draws) for part in settings.parts]
        return BlendedRun(parts, settings.weights)
    tabulation = design.tabulate(draws, settings.plan)
    smoothed, searches = presmooth(tabulation.samples, tabulation.tables, settings.presmooth)
    stages = choose_by_equating(design, Stages(settings, tabulation, smoothed), searches)
    run = link(design, stages, searches)
    return run if settings.postsmooth is None else _postsmooth(run, settings.postsmooth)


def _postsmooth(run: Run, smoothness: float) -> Run:
    """For symmetry, the mean of the spline from X to Y and the inverse of the one from Y to X."""
    assert isinstance(run.targets, Mixtures)
    forward, backward = (
        smooth_function(
            conversion,
            *equated_with_errors(run, conversion),
            run.targets.distributions[form].probabilities,
            smoothness,
        )
        for conversion, form in ((run.conversion, "x"), (run.conversion.inverse(), "y"))
    )
    return replace(run, conversion=Average([forward, backward.inverse()], [0.5, 0.5]))
