"""Random topologies under random accidents. SIM_SEEDS and SOAK_SIM_SEEDS, as FIRST:COUNT, choose other seeds."""

import os

import pytest

from headrace.catalog import default_catalog
from tests.simulation import programs
from tests.simulation.soak import run_seeds, scenario_of

FIRST, COUNT = map(int, os.environ.get("SIM_SEEDS", "0:20").split(":"))
SOAK_FIRST, SOAK_COUNT = map(int, os.environ.get("SOAK_SIM_SEEDS", "0:10000").split(":"))
# Each of these has found a fault.
ONCE_FAILED = (96, 175, 560, 753, 763, 1049, 1355, 1652, 1771, 2455, 2774, 3850, 5630, 8724, 51886, 67600)


@pytest.mark.parametrize("seed", sorted({*range(FIRST, FIRST + COUNT), *ONCE_FAILED}))
def test_a_cluster_gives_the_rows_of_one_process(seed):
    scenario_of(seed).run()


def test_the_random_programs_draw_on_every_window():
    catalog = default_catalog(())
    calls = programs.SPLITTING_WINDOWS + programs.OTHER_WINDOWS + programs.HANDLERS

    known = {entry.name for entry in (catalog.windows | catalog.buffers).values()}
    assert known - {call.removeprefix("#").partition("(")[0] for call in calls} == set()


@pytest.mark.soak
def test_a_cluster_gives_the_rows_of_one_process_for_many_more_seeds(capsys):
    tally = run_seeds(SOAK_FIRST, SOAK_COUNT, os.cpu_count())

    with capsys.disabled():
        print(f"\n{tally}")
    assert not tally.failures
