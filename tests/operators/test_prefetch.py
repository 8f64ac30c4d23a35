"""A batch's state is asked for ahead, so that a cold cache costs a round trip a batch and not one a row."""

import pytest

from headrace.codegen import build_task
from headrace.codegen.host import Host
from headrace.codegen.task import Batch
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.state.memory import MemoryStore


class ColdStore(MemoryStore):
    all_cached = False

    def __init__(self):
        super().__init__()
        self.asked = []

    def prefetch(self, wanted):
        self.asked += [space.read[address] for space, addresses in wanted for address in addresses]


@pytest.mark.parametrize("window", ["", "#window.length(1000)", "#window.timeBatch(1 min)"])
def test_the_groups_of_the_coming_rows_are_asked_for(window):
    plan = split(
        load_text(f"create stream In (k string); insert into Out select k, count() as n from In{window} group by k")
    )
    store = ColdStore()
    task = build_task(plan, plan.stages[0], Host(store, None, None, None), 0)
    keys = [f"key {number}" for number in range(100)]
    batch = Batch(0, [(key, 0) for key in keys], [0] * len(keys), keys)
    task.run(batch)
    store.asked.clear()

    task.run(batch, start=97)

    assert len(store.asked) == 3
    assert all(entry[0] or entry[1] for entry in store.asked)
