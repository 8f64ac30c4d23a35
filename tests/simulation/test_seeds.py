"""Random topologies under random accidents. SIM_SEEDS=FIRST:COUNT chooses other seeds, or more."""

import os

import pytest

from headrace.catalog import default_catalog
from tests.simulation import programs
from tests.simulation.scenario import Scenario

FIRST, COUNT = map(int, os.environ.get("SIM_SEEDS", "0:120").split(":"))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_cluster_gives_the_rows_of_one_process(seed):
    Scenario(seed).run()


def test_the_random_programs_draw_on_every_window():
    catalog = default_catalog(())
    calls = programs.SPLITTING_WINDOWS + programs.OTHER_WINDOWS + programs.HANDLERS

    known = {entry.name for entry in (catalog.windows | catalog.buffers).values()}
    assert known - {call.removeprefix("#").partition("(")[0] for call in calls} == set()


@pytest.mark.soak
@pytest.mark.parametrize("first", [120, *range(10_000, 15_000, 100)])
def test_a_cluster_gives_the_rows_of_one_process_for_many_more_seeds(first):
    for seed in range(first, first + 100):
        Scenario(seed).run()
