"""A fraud model as a function that takes a batch. A real one would be loaded from a file with `joblib.load`."""

from functools import cache

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from headrace.extend import function


@cache
def model() -> RandomForestClassifier:
    """Learns from made-up payments that many tries, or a leap in the amount, mean fraud."""
    random = np.random.default_rng(0)
    usual, tries = random.uniform(1, 500, 3000), random.integers(1, 8, 3000)
    amount = usual * random.uniform(0.2, 3.5, 3000)
    is_fraud = (tries > 4) | (amount > 2.5 * usual)
    return RandomForestClassifier(20, random_state=0).fit(np.column_stack([amount, tries, usual]), is_fraud)


@function("fraud:risk(amount double, tries long, usual double) -> double", batch="numpy")
def risk(amount: np.ndarray, tries: np.ndarray, usual: np.ndarray) -> np.ndarray:
    chances: np.ndarray = model().predict_proba(np.column_stack([amount, tries, usual]))
    return chances[:, 1]
