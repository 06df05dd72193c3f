"""Work that needs each examinee's row: covariates and item responses."""

import numpy as np
import pandas as pd
from harness import Case, PythonPeer, RPeer
from inputs import responses

import evenscore as es

R_PROPENSITY = """
both <- rbind(cbind(p, z = 1), cbind(q, z = 0))
e <- fitted(glm(z ~ d0 + d1, binomial, both))
stratum <- cut(e, quantile(e, 0:20 / 20), labels = FALSE, include.lowest = TRUE)
fit <- function(z) {
  d <- kefreq(both$score[both$z == z], 0:40, stratum[both$z == z], 1:20)
  glm(frequency ~ poly(X, 4) + poly(A, 3) + X:A, poisson, d, x = TRUE)
}
kequate("NEC", 0:40, 0:40, fit(1), fit(0))
"""


def covariates(examinees, count):
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(rng.normal(size=(examinees, count))).add_prefix("d")
    ability = frame.sum(axis=1) / count**0.5
    takes_x = rng.random(examinees) < 1 / (1 + np.exp(-0.7 * ability))
    scored = frame.assign(score=rng.binomial(40, 1 / (1 + np.exp(-0.8 * ability))))
    p, q = scored[takes_x], scored[~takes_x]

    def ours():
        data = es.NEC(p, q, score_range=(0, 40), covariates=list(frame))
        return es.equate(data, strata=20, presmooth="4,3,1,1")

    def logit():
        import statsmodels.api as sm

        return sm.Logit(takes_x, sm.add_constant(frame)).fit(disp=0)

    name = f"Propensity strata, {examinees:,} examinees, {count} covariates"
    if count == 2:
        return Case(
            name,
            ours,
            RPeer("`glm` and kequate", R_PROPENSITY, {"p": p, "q": q}, package="kequate"),
            50,
        )
    return Case(name, ours, PythonPeer("statsmodels, regression alone", logit, "statsmodels"), 1)


def calibration(model):
    answers = responses(8, 3000, 53, guessing=0.18 * (model == "3pl"))
    frame, name = (
        pd.DataFrame(answers).add_prefix("q"),
        f"{model.upper()}, 3,000 examinees by 53 items",
    )

    def theta():
        import theta

        priors = {"priors": theta.Priors(c_a=5, c_b=17)} if model == "3pl" else {}
        return theta.fit(answers, model.upper(), **priors)

    def mirt():
        import mirt

        return mirt.fit_mirt(answers.astype(int), model.upper(), compute_standard_errors=False)

    def ours():
        return es.irt.calibrate(frame, model)

    prior = "\nPRIOR = (1-53, g, expbeta, 5, 17)" * (model == "3pl")
    code = f'mirt(d, mirt.model("F = 1-53{prior}"), "{model.upper()}", SE = TRUE, verbose = FALSE)'
    yield Case(name, ours, PythonPeer("theta-irt", theta, "theta"), 2)
    if model == "2pl":
        yield Case(name, ours, PythonPeer("mirt (PyPI)", mirt, "mirt"), 2)
    peer = RPeer("mirt (R)", code, {"d": frame}, package="mirt")
    yield Case(f"{name}, with standard errors", lambda: ours().covariance, peer, 20)


def cases():
    yield covariates(10_000, 2)
    yield covariates(1_000_000, 10)
    yield from calibration("2pl")
    yield from calibration("3pl")
