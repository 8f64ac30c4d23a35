"""Why a measurement gave no figure."""


class BenchError(Exception):
    """A processor ended, hung, or ran too briefly to time."""


class Disagreement(BenchError):
    """A processor wrote other rows than the oracle."""
