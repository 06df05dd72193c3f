"""Where a command's result goes."""

import sys
from collections.abc import Sequence
from typing import Any

import click

from evenscore.cli.parsing import option
from evenscore.equating.result import Equating
from evenscore.errors import warn
from evenscore.files.writing import (
    FORMATS,
    REPORT_FORMATS,
    Result,
    check_output,
    result_bytes,
    write_files,
)

OUTPUT_OPTIONS = [
    option(
        "--out",
        "FILE",
        "Write the table (.csv, .tsv, .xlsx) or the whole result (.json). Repeatable.",
        None,
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
]


REPORT_OPTION = option("--report", "FILE", "Write a technical report, as one HTML file.")


def check_outputs(values: dict[str, Any], inputs: Sequence[str]) -> dict[str, Any]:
    """Take the output options out of `values`, and refuse bad paths before any work is done."""
    paths, report = values.pop("out") or (), values.pop("report", None)
    inputs = [*inputs, *filter(None, [values.get("criterion")])]
    for path in paths:
        check_output(path, FORMATS, inputs)
    if report is not None:
        check_output(report, REPORT_FORMATS, inputs)
    return {"paths": paths, "as_json": values.pop("as_json"), "report": report}


def emit(
    result: Result,
    paths: Sequence[str],
    as_json: bool,
    report: str | None,
    views: Sequence[object] = (),
) -> None:
    printed = (
        result_bytes(result, "_.json")
        if as_json
        else "\n\n".join(map(str, [result, *views])) + "\n"
    )
    contents = {path: result_bytes(result, path) for path in paths}
    if isinstance(result, Equating):
        for note in result.notes if as_json or not sys.stdout.isatty() else ():
            warn(note)
        if report is not None:
            from evenscore.report.page import report_html

            contents[report] = report_html(result).encode()
    write_files(contents)
    click.echo(printed, nl=False)
