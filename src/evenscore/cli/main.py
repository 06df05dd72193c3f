"""The entry point, and what every subcommand does with errors and warnings."""

import warnings
from functools import partial
from typing import Any

import click

from evenscore.cli.chain import chain_command
from evenscore.cli.compare import compare_command, invariance_command
from evenscore.cli.convert import convert_command
from evenscore.cli.equate import equate_command
from evenscore.cli.example import example_command
from evenscore.cli.items import calibrate_command, link_command
from evenscore.cli.simulation import plan_command, study_command
from evenscore.errors import EvenscoreError, EvenscoreWarning
from evenscore.report.layout import printable
from evenscore.version import __version__


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("always", EvenscoreWarning)
            warnings.showwarning = partial(_warn_once, set())
            try:
                return super().invoke(ctx)
            except EvenscoreError as error:
                raise _Refusal(printable(error)) from None


def _warn_once(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        click.echo(f"Warning: {printable(message)}", err=True)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="evenscore")
def main() -> None:
    """Make the scores on two forms of a test interchangeable."""


main.add_command(equate_command)
main.add_command(convert_command)
main.add_command(chain_command)
main.add_command(compare_command)
main.add_command(invariance_command)
main.add_command(calibrate_command)
main.add_command(link_command)
main.add_command(plan_command)
main.add_command(study_command)
main.add_command(example_command)
