"""Simulated examinees for the benchmarks."""

import numpy as np
import pandas as pd


def responses(seed, examinees, items, ability=0.0, difficulty=0.0, guessing=0.15):
    rng = np.random.default_rng(seed)
    slopes, places = rng.lognormal(0, 0.2, items), rng.normal(difficulty, 1, items)
    abilities = rng.normal(ability, 1, (examinees, 1))
    chance = guessing + (1 - guessing) / (1 + np.exp(-slopes * (abilities - places)))
    return (rng.random(chance.shape) < chance).astype(np.int8)


def score_counts(seed, examinees, items, difficulty=0.0):
    scores = responses(seed, examinees, items, difficulty=difficulty).sum(axis=1)
    return pd.DataFrame(
        {"score": range(items + 1), "count": np.bincount(scores, minlength=items + 1)}
    )


def anchor_counts(seed, examinees, items, anchor_items, ability=0.0):
    """Every cell, with the score running fastest, as kequate wants them."""
    answers = responses(seed, examinees, items + anchor_items, ability)
    cells = answers[:, items:].sum(axis=1) * (items + 1) + answers[:, :items].sum(axis=1)
    size = (items + 1) * (anchor_items + 1)
    anchor, score = np.divmod(np.arange(size), items + 1)
    return pd.DataFrame(
        {"score": score, "anchor": anchor, "count": np.bincount(cells, minlength=size)}
    )


def examinees(seed, count, items=40, anchor_items=12, ability=0.0):
    """Two forms, an external anchor, a covariate, a weight, a school and a region."""
    rng = np.random.default_rng(seed)
    abilities = rng.normal(ability, 0.9, count)
    x, y, anchor = (
        rng.binomial(n, 1 / (1 + np.exp(harder - abilities)))
        for n, harder in ((items, 0.15), (items, 0), (anchor_items, 0.1))
    )
    others = {
        "grade": rng.normal(abilities, 0.6).round(3),
        "w": rng.lognormal(0, 0.4, count).round(3),
        "school": rng.integers(max(count // 25, 2), size=count),
        "region": rng.integers(3, size=count),
    }
    return pd.DataFrame({"score": x, "x": x, "y": y, "anchor": anchor, **others})


def item_forms(count, items, common):
    """Two groups' responses, with the same name for each common item."""
    frames = []
    for start, ability in ((0, 0.2), (items - common, 0)):
        answers = responses(9, count + start, 2 * items, ability, guessing=0)[:count]
        frames.append(pd.DataFrame(answers).add_prefix("q").iloc[:, start : start + items])
    return frames
