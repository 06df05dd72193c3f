"""The error of each way of weighting the two orders, over order effects and sample sizes."""

import sys

import numpy as np
import pandas as pd
from common import design_of, middle, simulate, two_scores
from scipy.optimize import brentq

import evenscore as es

EFFECTS, SIZES = (0, 0.025, 0.05, 0.1, 0.15, 0.2), (50, 100, 300, 500, 1000)
RULES = {"0.5": 0.5, "1": 1, "order-test": "order-test", "seed-test": "seed-test", "auto": "auto"}


def population(extra, on_x):
    """Taking X second adds the share `on_x` of `extra` to ability. Y loses the rest."""
    orders = (0.2, (on_x - 1) * extra), (0.2 + on_x * extra, 0)
    return [two_scores(40, 40, easier=easier) for easier in orders]


def exact(tables):
    return es.equate(design_of("CB", [1e9 * table for table in tables]), presmooth="none")


def conditions(samples, on_x):
    for effect in EFFECTS:
        extra = brentq(
            lambda e, d=effect: (
                exact(population(e, on_x)).diagnostics["order_effect"]["effect_size"] + d
            ),
            -0.1,
            1,
        )
        tables = population(extra, on_x)
        truth, shares = exact(tables).equated, tables[0].sum(axis=1)
        for size in SIZES:
            for rule, weight in RULES.items():
                equated, see = simulate("CB", tables, size, samples, weight=weight, presmooth=4)
                errors = equated - truth
                covered = (np.abs(errors) <= 1.96 * see)[:, middle(tables[0])].mean()
                yield effect, size, rule, (errors**2 @ shares).mean() ** 0.5, covered


def main(samples, on_x):
    found = pd.DataFrame(
        conditions(samples, on_x), columns=["effect", "size", "rule", "rmse", "coverage"]
    )
    rmse, coverage = (
        found.pivot(index=["effect", "size"], columns="rule", values=v)
        for v in ("rmse", "coverage")
    )
    print("| Weight | Mean RMSE | Worst ratio to weight 1 | At effect, examinees | Coverage |")
    print("| --- | ---: | ---: | --- | --- |")
    for rule in RULES:
        ratio = rmse[rule] / rmse["1"]
        worst = "{:g}, {:g}".format(*ratio.idxmax())
        covered = f"{coverage[rule].min():.0%} to {coverage[rule].max():.0%}"
        print(f"| `{rule}` | {rmse[rule].mean():.3f} | {ratio.max():.2f} | {worst} | {covered} |")


if __name__ == "__main__":
    for pattern, share in (
        ("Practice on X, fatigue on Y", 0.5),
        ("Practice on both, twice as much on X", 2),
    ):
        print(f"\n{pattern}\n")
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, share)
