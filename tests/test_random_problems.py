"""Awkward random problems: each ends in a finite, non-decreasing table or in one of our errors.

For a long run: python tests/test_random_problems.py 20000
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import evenscore as es
from evenscore.continuization.kernels import KERNELS
from evenscore.continuization.selectors import SELECTORS
from evenscore.designs.cb import APPROACHES as CB_APPROACHES
from evenscore.designs.cb import WEIGHT_RULES
from evenscore.designs.neat import APPROACHES

FAULTS = ("none", "none", "tiny", "spike", "ceiling", "gaps", "apart")


def pick(rng, options):
    return list(options)[rng.integers(len(options))]


def group(rng, fault, items, shift):
    size = rng.integers(3, 25) if fault == "tiny" else rng.integers(300, 3000)
    ability = rng.normal(shift + 2.5 * (fault == "ceiling"), 1, size)
    x, y, anchor = (rng.binomial(n, 1 / (1 + np.exp(-ability))) for n in items)
    if fault == "spike":
        x[rng.random(size) < rng.uniform(0.1, 0.9)] = rng.integers(items[0] + 1)
    if fault == "gaps":
        x, y = x - x % 3, y - y % rng.integers(2, 9)
    return pd.DataFrame({"x": x, "y": y, "anchor": anchor, "d": ability + rng.normal(size=size)})


def problem(seed):
    rng = np.random.default_rng(seed)
    fault, name = pick(rng, FAULTS), pick(rng, ("EG", "SG", "CB", "NEAT", "NEC"))
    items = [*rng.integers(15 if fault == "none" else 2, 50, 2), rng.integers(6, 14)]
    low, step = pick(rng, ((0, 1), (-5, 0.5)))
    frames = [
        low + step * group(rng, fault, items, shift)
        for shift in (0, 3 if fault == "apart" else 0.2)
    ]
    ranges = [(low, low + step * n, step) for n in items]
    more = {
        "NEAT": {"anchor_range": ranges[2], "anchor_type": "external"},
        "NEC": {"covariates": ["d"]},
    }
    method = pick(rng, ("kernel", "kernel", *APPROACHES))
    settings = {
        "method": method,
        "presmooth": pick(rng, ("auto", "auto", "none", 2, 5, "aic", "lrt", "asee")),
    }
    if method == "kernel":
        # Cross-validation is slow, so it comes up rarely.
        selectors = [s for s in SELECTORS if not s.startswith("cv") or seed % 20 == 0]
        settings |= {"kernel": pick(rng, KERNELS), "bandwidth": pick(rng, [*selectors, 0.2, 3])}
    settings |= {
        "NEAT": {"approach": pick(rng, APPROACHES[method])},
        "NEC": {"adjust": pick(rng, ("propensity", "raw", "weighting"))},
        "CB": pick(
            rng, ({"approach": pick(rng, CB_APPROACHES)}, {"weight": pick(rng, WEIGHT_RULES)})
        ),
    }.get(name, {})
    options = {"score": ("x", "y"), "score_range": ranges[:2], **more.get(name, {})}
    return fault, lambda: es.equate(
        getattr(es, name)(*frames[: 2 - (name == "SG")], **options), **settings
    )


def outcome(seed):
    fault, equate = problem(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", es.EvenscoreWarning)
        try:
            fit = equate()
        except es.EvenscoreError as error:
            # Unsmoothed post-stratification rightly refuses an anchor score that one group lacks.
            assert fault != "none" or "Anchor score" in str(error), error
            return "refused"
        assert np.isfinite(fit.table.to_numpy(float)).all()
        assert (np.diff(fit.equated) >= -1e-6).all()
        assert str(fit)
    return "equated"


@pytest.mark.parametrize("start", range(0, 300, 50))
def test_random_problems(start):
    assert Counter(map(outcome, range(start, start + 50)))["equated"] > 35


if __name__ == "__main__":
    found = Counter()
    for seed in range(int(sys.argv[1])):
        try:
            found[outcome(seed)] += 1
        except Exception as error:
            found["failed"] += 1
            print(seed, problem(seed)[0], repr(error)[:150], flush=True)
    print(dict(found))
