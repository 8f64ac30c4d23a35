"""The model of topologies/scoring, as a function that takes one row."""

from headrace.extend import function
from topologies.scoring.model import model


@function("fraud:risk(amount double, tries long, usual double) -> double")
def risk(amount: float, tries: int, usual: float) -> float:
    return float(model().predict_proba([[amount, tries, usual]])[0, 1])
