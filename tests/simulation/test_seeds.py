"""Random topologies under random accidents. SIM_SEEDS=FIRST:COUNT chooses other seeds, or more."""

import os

import pytest

from tests.simulation.scenario import Scenario

FIRST, COUNT = map(int, os.environ.get("SIM_SEEDS", "0:250").split(":"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_cluster_gives_the_rows_of_one_process(seed):
    Scenario(seed).run()


@pytest.mark.soak
@pytest.mark.parametrize("first", range(10_000, 15_000, 100))
def test_a_cluster_gives_the_rows_of_one_process_for_many_more_seeds(first):
    for seed in range(first, first + 100):
        Scenario(seed).run()
