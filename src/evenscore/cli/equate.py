"""evenscore equate"""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from evenscore.cli.data import DATA_OPTIONS, DESIGN_NAMES, read_design
from evenscore.cli.parsing import option, options
from evenscore.cli.settings import SETTING_OPTIONS, read_settings
from evenscore.equating.equate import equate
from evenscore.equating.result import Equating
from evenscore.files.saved import to_json
from evenscore.files.writing import FORMATS, check_output, equating_bytes, write_files
from evenscore.inference.bootstrap import bootstrap
from evenscore.inference.sensitivity import sensitivity
from evenscore.options import MAX_REPLICATES, refuse, whole_number
from evenscore.report.evidence import describe_candidates, describe_model_fit

VIEWS: dict[str, Callable[[Equating], object]] = {
    "candidates": describe_candidates,
    "fit": describe_model_fit,
    "sensitivity": sensitivity,
    "bandwidths": partial(sensitivity, over="bandwidth"),
    "methods": partial(sensitivity, over="method"),
}


@click.command("equate")
@click.argument("design", type=DESIGN_NAMES)
@click.argument("files", nargs=-1, required=True, metavar="FILE [FILE]")
@options(DATA_OPTIONS)
@options(SETTING_OPTIONS)
@option("--bootstrap", "B", "Add standard errors from B resamples.", dest="replicates", type=int)
@option("--out", "FILE", "Write the table (.csv, .tsv) or the equating (.json). Repeatable.", None)
@option(
    "--show",
    "VIEW",
    f"Print more: {', '.join(VIEWS)}. Repeatable.",
    None,
    type=click.Choice(list(VIEWS)),
)
@click.option("--json", "as_json", is_flag=True, help="Print the saved equating, not the table.")
def equate_command(
    design: str,
    files: tuple[str, ...],
    replicates: int | None,
    out: tuple[str, ...] | None,
    show: tuple[str, ...] | None,
    as_json: bool,
    **values: Any,
) -> None:
    """Equate X, the new form, to Y, the old one.

    \b
    eg    X's file and Y's, from equivalent groups
    sg    one file, from a group that took both forms
    cb    the files of the groups that took X first and Y first
    neat  X's file and Y's, from groups that also took an anchor

    An option given once holds for both forms. Given twice, the first is X's and the second Y's.
    """
    for path in out or ():
        check_output(path, FORMATS, files)
    if replicates is not None:
        whole_number(replicates, "--bootstrap", 2, MAX_REPLICATES)
    if as_json:
        refuse("with --json, which prints only the saved equating", **{"--show": show})
    data = read_design(design, files, values)
    fit = equate(data, **read_settings(data, values))
    if replicates is not None:
        fit = fit.with_bootstrap(bootstrap(fit, replicates).record())
    views = [str(VIEWS[name](fit)) for name in show or ()]
    printed = to_json(fit) if as_json else "\n\n".join([str(fit), *views]) + "\n"
    write_files({path: equating_bytes(fit, path) for path in out or ()})
    click.echo(printed, nl=False)
