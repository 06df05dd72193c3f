"""The command from start to finish, and a comparison beside the equatings that it compares."""

import subprocess
import sys

from harness import Case, PythonPeer
from inputs import anchor_counts

import evenscore as es


def python(*words):
    return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True)


def cases():
    imports = PythonPeer(
        "importing pandas and scipy.special", python("-c", "import pandas, scipy.special")
    )
    yield Case("The command on a small file", python("-m", "evenscore", "example"), imports, 0.67)

    frames = anchor_counts(3, 7000, 80, 40, 0.2), anchor_counts(4, 7000, 80, 40)
    anchor = {"anchor_range": (0, 40), "anchor_type": "external"}
    data = es.NEAT(*frames, score_range=(0, 80), count="count", **anchor)
    for label, first, second in (
        ("kernel", {}, {"approach": "pse"}),
        ("linear", {"method": "linear"}, {"method": "linear", "approach": "tucker"}),
    ):
        yield comparison(f"Comparing two {label} NEAT equatings", data, first, second)


def comparison(name, data, *settings):
    def both():
        return [es.equate(data, **each) for each in settings]

    fits = both()
    return Case(name, lambda: es.compare(*fits), PythonPeer("making them", both), 1)
