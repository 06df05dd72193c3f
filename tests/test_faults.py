"""A full disk and an interrupt, in a real process."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from helpers import examinees

resource = pytest.importorskip("resource", reason="these faults are made by Unix calls")
EQUATE = "equate sg in.csv --range 0:30"


def start(line, largest_file=resource.RLIM_INFINITY, **streams):
    def prepare():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file,) * 2)
        # A shell starts background jobs with this signal ignored, and their children inherit that.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen(
        [sys.executable, "-m", "evenscore", *line.split()],
        preexec_fn=prepare,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def saved(run):
    examinees(1).to_csv("in.csv", index=False)
    run(f"{EQUATE} --out a.json")


WRITERS = {
    "csv": pd.DataFrame.to_csv,
    "xlsx": pd.DataFrame.to_excel,
    "parquet": pd.DataFrame.to_parquet,
    "sav": pyreadstat.write_sav,
}


@pytest.mark.parametrize("kind", [*WRITERS, "json"])
def test_a_full_disk_leaves_everything_as_it_was(kind):
    line = f"{EQUATE} --out table.csv --out out.json"
    if kind in WRITERS:
        WRITERS[kind](examinees(1), f"in.{kind}")
        line = f"convert a.json in.{kind} --score x --out out.{kind}"
    Path(f"out.{kind}").write_text("old")
    before, process = folder(), start(line, largest_file=4000)
    message = process.communicate()[1]
    assert (process.returncode, folder()) == (2, before)
    assert message.startswith(f"Error: Cannot write out.{kind}")
    assert "Traceback" not in message


def test_full_standard_output():
    with Path("printed").open("w") as printed:
        process = start(EQUATE, largest_file=100, stdout=printed)
    assert process.communicate()[1].startswith("Error: Cannot write the result")
    assert process.returncode == 2


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing(sent):
    Path("long.csv").write_text("x\n" + "3\n" * 20_000_000)
    before = sorted(Path().iterdir())
    process = start("convert a.json long.csv --score x --out out.csv")
    while not list(Path().glob(".out.csv.*")) and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(sent)
    assert process.communicate()[1] == "Error: Interrupted. No file was left half written.\n"
    assert (process.returncode, sorted(Path().iterdir())) == (130, before)
