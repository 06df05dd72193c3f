"""What an equating says about itself, as plain data."""

from dataclasses import asdict, dataclass
from typing import Any

from evenscore.designs.base import Design
from evenscore.equating.averaged_targets import AveragedTargets
from evenscore.equating.blend import BlendedRun
from evenscore.equating.estimator import Estimator
from evenscore.equating.pipeline import Run
from evenscore.equating.settings import Blend, Model, Settings, keywords, resolve
from evenscore.equating.weights import weighing_record
from evenscore.irt.settings import IRT
from evenscore.presmoothing.diagnostics import candidate_rows, fit_statistics
from evenscore.presmoothing.loglinear import LogLinearFit
from evenscore.presmoothing.models import Averaged, LogLinear, Search


@dataclass(frozen=True)
class Summary:
    design: str
    settings: dict[str, Any]
    samples: list[dict[str, Any]]
    bandwidths: dict[str, float]
    presmoothing: dict[str, dict[str, Any]]
    diagnostics: dict[str, Any]
    notes: list[str]


def summarise(estimator: Estimator, run: Run | BlendedRun) -> Summary:
    design, settings = estimator.design, estimator.settings
    first = run
    while isinstance(first, BlendedRun):
        first = first.parts[0]
    plan = settings.plan if isinstance(settings, Settings) else first.stages.settings.plan
    found, notes = first.stages.tabulation.findings()
    diagnostics = design.diagnostics(plan) | found
    if isinstance(run, Run) and run.weighing:
        diagnostics["weights"] = weighing_record(run.weighing)
    return Summary(
        design=design.name,
        settings=settings_record(settings),
        samples=design.sample_records(),
        bandwidths=_bandwidths(run) if isinstance(run, Run) else {},
        presmoothing=_presmoothing(first, found.get("irt", {}).get("model"))
        if isinstance(settings, Settings)
        else {},
        diagnostics=diagnostics,
        notes=design.notes(plan) + notes + _choice_notes(first),
    )


def _choice_notes(run: Run) -> list[str]:
    models = run.stages.settings.presmooth
    sparing = {m.criterion for m in models if isinstance(m, Search)} - {"aic"}
    return [
        f"The analytic SEE takes the model that {criterion} chose as given, and can be much too "
        "small when that choice is close. The bootstrap counts the choice."
        for criterion in sorted(sparing)
    ]


def settings_record(settings: Settings | Blend) -> dict[str, Any]:
    if isinstance(settings, Blend):
        parts = [settings_record(part) for part in settings.parts]
        return {"method": "average", "parts": parts, "weights": list(settings.weights)}
    record = {**keywords(settings), "presmooth": list(map(_model_record, settings.presmooth))}
    return {name: _listed(value) for name, value in record.items()}


def settings_from(design: Design, record: dict[str, Any]) -> Settings | Blend:
    if "parts" in record:
        parts = tuple(settings_from(design, part) for part in record["parts"])
        return Blend(parts, tuple(record["weights"]))
    models = [
        model if isinstance(model, str) else _model_type(model)(**model)
        for model in record["presmooth"]
    ]
    return resolve(design, **{**record, "presmooth": models})


def _model_type(record: dict[str, Any]) -> type:
    return Search if "criterion" in record else LogLinear if "degree" in record else Averaged


def _model_record(model: Model) -> dict[str, Any] | str:
    if model is None or model == Averaged():
        return "auto" if model else "none"
    given = {name: v for name, v in asdict(model).items() if v is not None and v != ()}
    return {name: _listed(v) for name, v in given.items() if v or name != "teeth_degree"}


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _bandwidths(run: Run) -> dict[str, float]:
    if run.targets is None:
        return {}
    ranges = run.targets.ranges
    names = sorted(run.choices, key=lambda name: (len(name), name))
    return {name: float(run.choices[name].bandwidth[0] * ranges[name].step) for name in names}


def _presmoothing(run: Run, model: str | None) -> dict[str, dict[str, Any]]:
    stages = run.stages
    records = []
    for i, fit in enumerate(stages.smoothed):
        record, spec = fit.describe(), stages.settings.presmooth[i]
        if isinstance(spec, IRT):
            record["model"] = model
        if isinstance(fit, LogLinearFit):
            counts = stages.tabulation.tables[i][0] * stages.tabulation.samples[i].size
            record["fit"] = fit_statistics(counts, fit)
            if isinstance(spec, Search) and (searched := run.searches[i]):
                record["criterion"] = spec.criterion
                record["candidates"] = candidate_rows(counts, searched, fit)
        records.append(record)
    averages = run.targets.averages if isinstance(run.targets, AveragedTargets) else {}
    averaged = {name: average.describe(place) for name, (average, place) in averages.items()}
    return {"x": records[0], "y": records[-1]} | averaged
