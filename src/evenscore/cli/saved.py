"""Saved equatings as a command's input, with their examinees' rows where those are needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import click
import numpy as np

from evenscore.cli.equate import equate_command, equated
from evenscore.cli.parsing import option
from evenscore.cli.provenance import found_again, places_of
from evenscore.equating.result import Equating
from evenscore.errors import DataError, RowsNeeded
from evenscore.files.loading import load
from evenscore.files.writing import check_output
from evenscore.inference.routes import Route

Result = TypeVar("Result")

FOLDER_OPTION = option(
    "--data",
    "FOLDER",
    "Where the saved equatings' input files are now, if their rows are needed.",
    dest="folder",
)


def with_saved(
    work: Callable[[list[Equating]], Result],
    paths: Sequence[str],
    folder: str | None,
    outputs: Sequence[str],
) -> Result:
    """If the saved tables are too little for the work, read the examinees' files again."""
    fits = [load(path) for path in paths]
    folders = [Path(path).parent for path in paths] + ([Path(folder)] if folder else [])
    links = [link for fit in fits for link in Route.of(fit).links]
    inputs = [known for link in links for known in link.provenance.get("inputs", ())]
    for output in outputs:
        check_output(
            output, None, [p for known in inputs for p in places_of(known["path"], folders)]
        )
    # One file gives tables that look unrelated, if each equating left out other rows of it.
    shares_a_file = len({known["sha256"] for known in inputs}) < len(inputs)
    if not (shares_a_file and any(s["left_out"] for link in links for s in link.summary.samples)):
        with suppress(RowsNeeded):
            return work(fits)
    try:
        return work([_with_rows(fit, folders) for fit in fits])
    except RowsNeeded as error:
        raise DataError(
            f"{error.args[0]} Put the input files of 'evenscore equate', unchanged, beside the saved "
            "equatings, or name their folder with --data."
        ) from None


def _with_rows(fit: Equating, folders: Sequence[Path]) -> Equating:
    """The same equating from its files, or as it is if they are gone."""
    if fit.links:
        return replace(fit, links=tuple(_with_rows(link, folders) for link in fit.links))
    words = fit.provenance.get("command", [])
    if words[:2] != ["evenscore", "equate"] or "inputs" not in fit.provenance:
        return fit
    try:
        values = equate_command.make_context("equate", words[2:], help_option_names=[]).params
    except click.UsageError:
        return fit
    paths = [*values.pop("files"), values["criterion"]]
    *files, criterion = (path and found_again(path, fit.provenance, folders) for path in paths)
    if not all(files) or (paths[-1] and not criterion):
        return fit
    again = equated(values.pop("design"), list(map(str, files)), values | {"criterion": criterion})
    again = again.inverse() if fit.inverted else again
    is_same = again.equated.shape == fit.equated.shape and np.allclose(again.equated, fit.equated)
    return replace(fit, details=again.details) if is_same else fit
