"""What one method gives on each of a batch of samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evenscore.arrays import Array
from evenscore.continuization.percentiles import PercentileRanks
from evenscore.continuization.smooth import KernelCdf
from evenscore.equating.accuracy import (
    MOMENTS,
    equated_with_errors,
    has_analytic_errors,
    percent_relative_errors,
)
from evenscore.equating.averaged_targets import AveragedTargets
from evenscore.equating.blend import BlendedRun
from evenscore.equating.conversions import Chain
from evenscore.equating.equate import check_tables
from evenscore.equating.pipeline import Run
from evenscore.equating.preparation import prepare
from evenscore.equating.resampling import surviving
from evenscore.errors import DataError
from evenscore.irt.design import Modelled
from evenscore.irt.settings import MODELS
from evenscore.presmoothing.loglinear import LogLinearFit
from evenscore.simulation.population import Batch

# Each form's four degrees, two counterbalanced weights, and an IRT model's place in MODELS.
_CHOICES = 11


@dataclass(frozen=True)
class Recorder:
    """Packs a run's outcomes into a row for each member, with NaN for what it lacks."""

    scores: int
    see: bool
    density: bool

    @property
    def places(self) -> dict[str, slice]:
        widths = {
            "equated": self.scores,
            "see": self.scores,
            "density": self.scores,
            "pre": MOMENTS,
            "choices": _CHOICES,
        }
        ends = np.cumsum(list(widths.values())).tolist()
        return {
            name: slice(end - width, end)
            for (name, width), end in zip(widths.items(), ends, strict=True)
        }

    def blank(self, members: int) -> Array:
        return np.full((members, self.places["choices"].stop), np.nan)

    def __call__(self, run: Run | BlendedRun) -> Array:
        conversion, places = run.conversion, self.places
        if self.see and has_analytic_errors(run):
            equated, see = equated_with_errors(run)
        else:
            equated, see = conversion(conversion.source.scores[None]), np.full((1, 1), np.nan)
        check_tables(
            equated, np.nan_to_num(see) if np.isnan(see).all() else see, conversion.target.step
        )
        rows = self.blank(len(equated))
        rows[:, places["equated"]], rows[:, places["see"]] = equated, see
        rows[:, places["pre"]] = percent_relative_errors(run, equated=equated)
        if isinstance(run, Run):
            _note_choices(run, rows[:, places["choices"]])
        if self.density and isinstance(conversion, Chain):
            form, positions = (
                conversion.forms["x"],
                np.tile(conversion.source.positions, (len(rows), 1)),
            )
            if isinstance(form, KernelCdf):
                rows[:, places["density"]] = form.slopes(positions, form.rank(positions)).by_score
            elif isinstance(form, PercentileRanks):
                rows[:, places["density"]] = form.distribution.probabilities
        return rows

    def record(self, batch: Batch, settings: Mapping[str, Any]) -> tuple[Array, dict[str, int]]:
        """A row for each sample, blank where it failed, and the failures by reason."""
        design, draws = batch
        rows = self.blank(1 if draws is None else len(draws[0]))
        try:
            estimator = prepare(design, **settings)
            draws = estimator.design.observed() if draws is None else draws
            values, alive, failures = surviving(lambda part: estimator.measure(part, self), draws)
        except DataError as error:
            return rows, {str(error): len(rows)}
        if len(alive):
            rows[alive] = values
        return rows, dict(failures)


def _note_choices(run: Run, choices: Array) -> None:
    averages = run.targets.averages if isinstance(run.targets, AveragedTargets) else {}
    for form, (name, fit) in enumerate(zip("xy", run.stages.smoothed, strict=False)):
        if isinstance(fit, LogLinearFit) and run.searches[form]:
            choices[:, 4 * form : 4 * form + 4] = fit.degrees
        elif name in averages:
            average, place = averages[name]
            weightiest = average.degrees(place)[average.weights.argmax(axis=1)]
            choices[:, 4 * form : 4 * form + 4] = np.outer(weightiest, [1, 0, 0, 0])
    if run.weighing:
        choices[:, 8:10] = run.weighing.weights
    if isinstance(tabulation := run.stages.tabulation, Modelled):
        choices[:, 10] = [MODELS.index(found["model"]) for found in tabulation.choices]


def choice_labels(choices: Array) -> dict[str, list[str]]:
    """For each kind of choice that was made, every member's as text."""
    labels = {}
    for name, part in (
        ("x", choices[:, :4]),
        ("y", choices[:, 4:8]),
        ("weights", choices[:, 8:10]),
    ):
        if not np.isnan(part).any():
            rows = part[:, :1] if name != "weights" and not part[:, 1].any() else part
            labels[name] = [",".join(f"{value:g}" for value in row) for row in rows]
    if not np.isnan(choices[:, 10]).any():
        labels["model"] = [MODELS[int(place)] for place in choices[:, 10]]
    return labels
