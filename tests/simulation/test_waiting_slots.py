"""Slots that have only waited are left out of a commit, so a restart finds their time set back."""

from collections import Counter

import pytest

from headrace.state.records import CHECKPOINT
from tests.simulation.cluster import APP, EPOCH_MS, SESSION_TIMEOUT_MS
from tests.simulation.test_wide import SOURCE, TOTALS, Totals

SLOTS = 24


def checkpoints_for_one_event(text):
    app = Totals(SLOTS, 1, SLOTS, text)
    app.send(SLOTS)
    app.cluster.run(20_000)
    before = Counter(record.key for record in app.cluster.records(f"{APP}.changelog"))
    app.cluster.produce("A", 0, {"k": "new", "v": 1}, EPOCH_MS + 1000)
    assert app.cluster.run_until(lambda: any(row["k"] == "new" for row in app.cluster.rows("Out")))
    return app, (Counter(record.key for record in app.cluster.records(f"{APP}.changelog")) - before)[CHECKPOINT]


def test_an_event_costs_checkpoints_only_in_the_slots_that_it_passes():
    assert checkpoints_for_one_event(TOTALS)[1] <= 3


def test_every_slot_commits_its_time_where_late_events_are_restamped():
    source = "@source(type='kafka', on.late='run')" + SOURCE

    assert checkpoints_for_one_event(TOTALS.replace(SOURCE, source))[1] >= SLOTS


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("partition", [0, 1, 2])
def test_a_row_from_behind_what_a_slot_had_claimed_is_counted_once_after_a_crash(workers, partition):
    cluster = checkpoints_for_one_event(TOTALS)[0].cluster
    cluster.living[0].kill()
    cluster.produce("A", partition, {"k": "new", "v": 10}, EPOCH_MS + 500)
    for _ in range(workers):
        cluster.add_worker()
    cluster.run(SESSION_TIMEOUT_MS + 3000)
    cluster.living[0].kill()
    cluster.add_worker()
    cluster.produce("A", 3, {"k": "new", "v": 100}, EPOCH_MS + 2000)
    cluster.run(SESSION_TIMEOUT_MS + 5000)

    assert [row["total"] for row in cluster.rows("Out") if row["k"] == "new"] == [1, 11, 111]
