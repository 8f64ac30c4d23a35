"""Workers die, freeze, come and go under load, and nothing is lost or repeated."""

import pytest

from tests.cluster import faults
from tests.cluster.rig import rigged


@pytest.fixture(scope="module")
def rig(brokers, redis_url, tmp_path_factory):
    with rigged(brokers, redis_url, tmp_path_factory.mktemp("rig")) as rig:
        yield rig


def test_the_others_take_over_from_a_killed_worker_without_a_rebuild(rig):
    with rig.under_load():
        faults.kill_a_worker(rig)
    assert rig.total("headrace_rebuilds_total") == 0


def test_a_worker_that_wakes_after_losing_its_slots_commits_nothing_for_them(rig):
    with rig.under_load():
        victim, recoveries = rig.workers[0], rig.workers[0].metric("headrace_recoveries_total")
        faults.freeze_a_worker(rig)
    assert victim.metric("headrace_recoveries_total") > recoveries


@pytest.mark.soak
def test_scaling_from_one_worker_to_three_and_back(rig):
    rig.scale_to(1)
    with rig.under_load():
        rig.scale_to(3)
        rig.wait_for_commits()
        rig.scale_to(1)
