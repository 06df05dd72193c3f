import shlex

import pytest
from click.testing import CliRunner

from evenscore.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(line):
        words = shlex.split(line.removeprefix("evenscore "))
        return CliRunner().invoke(main, words, catch_exceptions=False)

    return invoke
