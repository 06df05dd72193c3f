"""Does the analytic SEE match the spread of 2,000 samples of 1,000 examinees, for each selector?

python validation/selectors_see.py [SELECTOR ...]
"""

import sys

import numpy as np
from common import beta_binomial, middle, simulate, two_scores

from evenscore.continuization.selectors import SELECTORS

EG = "EG", [beta_binomial(30, 6, 4), beta_binomial(30, 4, 3.2)], {}
NEAT = "NEAT", [two_scores(30, 12, 0.2), two_scores(30, 12, 0, (0.2, 0))], {}
PSE = *NEAT[:2], {"approach": "pse"}
CRITERIA = ["auto", "aic", "bic", "lrt", "asee", "pre"]


def ratios(case, **settings):
    name, tables, more = case
    equated, see = simulate(name, tables, 1000, 2000, **more, **settings)
    ratio = (np.sqrt((see**2).mean(axis=0)) / equated.std(axis=0, ddof=1))[middle(tables[0])]
    return f"{ratio.min():.2f} to {ratio.max():.2f}"


def main(wanted):
    print("| Bandwidth | EG, unsmoothed | EG, degree 4 |\n| --- | --- | --- |")
    for name in (name for name in wanted if name in SELECTORS):
        cells = [ratios(EG, bandwidth=name, presmooth=model) for model in ("none", 4)]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    print("\n| Presmoothing | EG | NEAT, chained | NEAT, pse |\n| --- | --- | --- | --- |")
    for name in (name for name in wanted if name in CRITERIA):
        cells = [ratios(case, presmooth=name) for case in (EG, NEAT, PSE)]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(dict.fromkeys([*SELECTORS, *CRITERIA])))
