"""evenscore plan and evenscore study"""

from pathlib import Path
from typing import Any

import click

from evenscore.cli.data_options import DATA_OPTIONS, DESIGN_NAMES
from evenscore.cli.equate import equated
from evenscore.cli.output import OUTPUT_OPTIONS, check_outputs, emit
from evenscore.cli.parsing import given, option, options
from evenscore.cli.settings import SETTING_OPTIONS
from evenscore.files.writing import table_bytes, write_files
from evenscore.simulation.planning import plan
from evenscore.simulation.studies import STUDIES


@click.command("plan")
@click.argument("design", type=DESIGN_NAMES)
@click.argument("files", nargs=-1, required=True, metavar="FILE [FILE]")
@option(
    "--target", "SEE", "The standard error to reach, in points of Y.", type=float, required=True
)
@option("--at", "SCORE", "Reach it at this score of X, such as a cut score.", type=float)
@options([*OUTPUT_OPTIONS, *DATA_OPTIONS, *SETTING_OPTIONS])
def plan_command(
    design: str, files: tuple[str, ...], target: float, at: float | None, **values: Any
) -> None:
    """From pilot data, find how many examinees an equating needs."""
    output = check_outputs(values, files)
    emit(plan(equated(design, files, values), target, score=at), **output)


@click.command("study")
@click.argument("name", type=click.Choice(list(STUDIES)))
@click.option(
    "--quick", is_flag=True, help="A trial with few replicates, too few to judge the claims."
)
@option(
    "--out",
    "FOLDER",
    "Keep results, findings and figures here. A stopped run resumes from it.",
    dest="folder",
)
@option("--workers", "N", "The number of processes. Default: one for each core.", type=int)
def study_command(name: str, quick: bool, folder: str | None, **values: Any) -> None:
    """Repeat a published simulation study, or score the defaults."""
    from evenscore.report.studies import describe_study, study_image

    study = STUDIES[name](
        quick, folder=folder and Path(folder) / "conditions", **given(values, "workers")
    )
    if folder:
        contents = {
            "csv": table_bytes(study.results, "results.csv"),
            "md": describe_study(study).encode(),
            "png": study_image(study),
        }
        write_files(
            {str(Path(folder) / f"{name}.{kind}"): content for kind, content in contents.items()}
        )
    click.echo(describe_study(study), nl=False)
