"""The analytic SEE of 2PL equating against the spread of 1,000 samples of 3,000 examinees."""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import evenscore as es

METHODS = {
    "Kernel, chained": {},
    "Kernel, post-stratification": {"approach": "pse"},
    "True scores": {"method": "irt-true"},
}
SLOPES, PLACES = np.random.default_rng(0).uniform((0.7, -1.5), (1.8, 1.5), (50, 2)).T


def answers(rng, items, mean, spread):
    chances = expit(SLOPES[items] * (rng.normal(mean, spread, (3000, 1)) - PLACES[items]))
    return pd.DataFrame(1 * (rng.random(chances.shape) < chances), columns=items).add_prefix("q")


def sample(seed):
    rng = np.random.default_rng(seed + 1)
    frames = answers(rng, range(30), 0.4, 1.2), answers(rng, range(20, 50), 0, 1)
    data = es.NEAT(*frames, items="q*", anchor_type="internal")
    fits = [es.equate(data, presmooth="2pl", **settings) for settings in METHODS.values()]
    return [(fit.equated[1:-1], fit.see[1:-1]) for fit in fits]


def main(samples):
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        found = np.array(list(pool.map(sample, range(samples), chunksize=20)))
    print("| Method | SEE over SD |\n| --- | --- |")
    for name, (equated, see) in zip(METHODS, found.transpose(1, 2, 0, 3), strict=True):
        ratio = np.sqrt((see**2).mean(axis=0)) / equated.std(axis=0, ddof=1)
        print(f"| {name} | {ratio.min():.2f} to {ratio.max():.2f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
