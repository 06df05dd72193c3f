"""evenscore convert"""

import click

from evenscore.cli.data_options import DECIMAL_OPTION
from evenscore.cli.parsing import option
from evenscore.errors import warn
from evenscore.files.loading import load
from evenscore.files.scoring.convert import convert_file
from evenscore.files.writing import check_output


@click.command("convert")
@click.argument("saved")
@click.argument("file")
@option("--score", "COLUMN", "The column of scores on the new form.", required=True)
@option("--out", "FILE", "Where to write the file with its new column.", required=True)
@DECIMAL_OPTION
def convert_command(saved: str, file: str, score: str, out: str, decimal: str | None) -> None:
    """Add each examinee's equated score to a file, from a saved equating."""
    check_output(out, None, [saved])
    converted, without_score = convert_file(
        load(saved), file, score=score, out=out, decimal=decimal
    )
    if without_score:
        warn(f"Rows with no score, and so no equated score: {without_score:,}.")
    click.echo(f"Converted {converted:,} scores.")
