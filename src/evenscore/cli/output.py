"""Where a command's result goes."""

from collections.abc import Sequence
from typing import Any

import click

from evenscore.cli.parsing import option
from evenscore.files.writing import FORMATS, Result, check_output, result_bytes, write_files

OUTPUT_OPTIONS = [
    option(
        "--out",
        "FILE",
        "Write the table (.csv, .tsv, .xlsx) or the whole result (.json). Repeatable.",
        None,
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
]


def check_outputs(values: dict[str, Any], inputs: Sequence[str]) -> dict[str, Any]:
    """Take the output options out of `values`, and refuse bad paths before any work is done."""
    paths = values.pop("out") or ()
    for path in paths:
        check_output(path, FORMATS, inputs)
    return {"paths": paths, "as_json": values.pop("as_json")}


def emit(result: Result, paths: Sequence[str], as_json: bool, views: Sequence[object] = ()) -> None:
    printed = (
        result_bytes(result, "_.json")
        if as_json
        else "\n\n".join(map(str, [result, *views])) + "\n"
    )
    write_files({path: result_bytes(result, path) for path in paths})
    click.echo(printed, nl=False)
