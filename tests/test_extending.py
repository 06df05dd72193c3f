"""The architecture page's kernel, selector and design work through the whole product."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import examinees

PAGE = Path(__file__).resolve().parents[1] / "docs" / "architecture.md"
# It changes the tables of kernels, selectors and designs, so it gets a process of its own.
SCRIPT = """
import numpy as np
from evenscore.continuization.criteria import Choice
from evenscore.continuization.kernels import KERNELS, Kernel
from evenscore.continuization.selectors import SELECTORS, Selector
from evenscore.designs.base import Design
from evenscore.designs.neat import possible_cells
from evenscore.designs.sg import both_forms
from evenscore.designs.targets import plain_margins
from evenscore.scores.columns import Source
from evenscore.scores.counting import Counting
from evenscore.scores.tabulating import tabulate

KERNELS["triangular"] = {}
{}
SELECTORS["half-sd"] = Selector(half_sd)
{}
from evenscore.cli.main import commands

for line in (
    "equate wp p.csv --score x_total --score anchor --range 0:28 --range 0:8 --kernel triangular "
    "--bandwidth half-sd --presmooth 4 --bootstrap 1000 --out a.json --out a.csv --report a.html",
    "compare a.json a.json",
):
    commands(line.split(), standalone_mode=False)
"""


def test_the_examples_need_no_other_change(run):
    examinees(1, 3000).to_csv("p.csv", index=False)
    pieces = re.findall(r"```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    subprocess.run([sys.executable, "-c", SCRIPT.format(*pieces)], check=True, capture_output=True)
    table = pd.read_csv("a.csv")[6:23]
    assert table["see"].to_numpy() == pytest.approx(table["see_bootstrap"], rel=0.15)
    assert "whole to part" in Path("a.html").read_text("utf-8")
