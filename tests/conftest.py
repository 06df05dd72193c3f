import shlex

import pytest
from click.testing import CliRunner
from threadpoolctl import threadpool_limits

from evenscore.cli.main import commands


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The tests already run on every core, where more threads only wait for each other."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(line):
        words = shlex.split(line.removeprefix("evenscore "))
        return CliRunner().invoke(commands, words, catch_exceptions=False)

    return invoke
