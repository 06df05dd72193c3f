"""Bias and SEE with covariates, in 1,000 samples of Wallin and Wiberg's Setup A."""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import evenscore as es

PAPER = {"strata": 20, "presmooth": "none", "bandwidth": "penalty"}
METHODS = {
    "20 strata, unsmoothed": PAPER,
    "20 strata, presmoothed": {"strata": 20},
    "20 strata, chained, unsmoothed": PAPER | {"approach": "chained"},
    "Raw cells, presmoothed": {"adjust": "raw"},
    "Inverse-propensity weights": {"adjust": "weighting"},
    "Minimum-discriminant weights": {"adjust": "weighting", "weighting": "mdi"},
}
SCORES = slice(15, 36)


def examinees(seed, size):
    rng = np.random.default_rng(seed)
    d1, d2 = rng.uniform(1, 5, (2, size))
    x = -6 + 4 * d1 + 5 * d2 + rng.normal(2, 1.5, size)
    y = -9 + 3 * d1 + 6 * d2 + rng.normal(0, 1, size)
    takes_x = rng.random(size) < 1 / (1 + np.exp(3.5 - 0.6 * d1 - 0.55 * d2))
    return pd.DataFrame({"x": x, "y": y}).round().clip(0, 40).assign(d1=d1, d2=d2), takes_x


def sample(seed):
    frame, takes_x = examinees(seed, 10_000)
    data = es.NEC(
        frame[takes_x],
        frame[~takes_x],
        score=("x", "y"),
        score_range=(0, 40),
        covariates=["d1", "d2"],
    )
    fits = [es.equate(data, **settings) for settings in METHODS.values()]
    return [(fit.equated[SCORES], fit.see[SCORES]) for fit in fits]


def main(samples):
    truth = es.equate(
        es.SG(examinees(10**6, 4 * 10**6)[0], score_range=(0, 40)), presmooth="none"
    ).equated
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        found = np.array(list(pool.map(sample, range(samples), chunksize=20)))
    print(
        "| Adjustment | Mean absolute bias | Mean SD | SEE over SD |\n| --- | ---: | ---: | --- |"
    )
    for name, (equated, see) in zip(METHODS, found.transpose(1, 2, 0, 3), strict=True):
        spread, bias = (
            equated.std(axis=0, ddof=1),
            np.abs(equated.mean(axis=0) - truth[SCORES]).mean(),
        )
        ratio = np.sqrt((see**2).mean(axis=0)) / spread
        print(
            f"| {name} | {bias:.3f} | {spread.mean():.3f} | {ratio.min():.2f} to {ratio.max():.2f} |"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
