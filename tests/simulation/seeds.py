"""Which seeds every run of the tests takes, and which are left to `make soak`."""

import pytest


def seeds(count, always):
    """Parameters for the seeds below `count`. Those that are not in `always` are marked as soak tests."""
    return [pytest.param(seed, marks=() if seed in always else pytest.mark.soak) for seed in range(count)]
