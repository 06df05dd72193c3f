"""Peak memory of the largest jobs, each in a process of its own and with its input counted (Unix)."""

import resource
import subprocess
import sys

import numpy as np
import pandas as pd
import rows
from inputs import anchor_counts, responses
from observed_scores import MODEL

import evenscore as es


def bootstrap():
    frames = anchor_counts(3, 7000, 80, 40, 0.2), anchor_counts(4, 7000, 80, 40)
    anchor = {"anchor_range": (0, 40), "anchor_type": "external"}
    data = es.NEAT(*frames, score_range=(0, 80), count="count", **anchor)
    return es.bootstrap(es.equate(data, approach="pse", presmooth=MODEL), 1000)


def calibration():
    answers = np.tile(responses(8, 20_000, 100, guessing=0), (5, 1))
    return es.irt.calibrate(pd.DataFrame(answers), "2pl").covariance


JOBS = {
    "NEAT, 1,000 replicates": bootstrap,
    "Propensity strata, 1,000,000 examinees, 10 covariates": lambda: rows.covariates(
        10**6, 10
    ).work(),
    "2PL, 100,000 examinees by 100 items, with standard errors": calibration,
}

if __name__ == "__main__" and len(sys.argv) > 1:
    JOBS[sys.argv[1]]()
    print(
        f"| {sys.argv[1]} | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:,.0f} MB |"
    )
elif __name__ == "__main__":
    print("| Work | Peak memory |\n| --- | ---: |", flush=True)
    for name in JOBS:
        subprocess.run([sys.executable, __file__, name], check=True)
