import random

import pytest

from headrace.deployment.moved_timers import GrowingQueue
from headrace.operators.timers import TimerQueue
from headrace.state.memory import MemoryStore


@pytest.mark.parametrize("count", [0, 10, 65, 9000])
def test_a_queue_that_was_taken_in_parts_is_the_one_that_a_task_would_build(count):
    dice, whole_store = random.Random(count), MemoryStore()
    growing, whole, taken = GrowingQueue("q"), TimerQueue(whole_store, "q"), []
    for number in range(count):
        for queue in (growing, whole):
            queue.add(f"key-{number}", number // 3)
        if dice.random() < 0.02:
            taken += growing.take_finished()
    taken += growing.take_finished()
    rest = list(growing.take_rest())
    # The root, the page numbers, and a page for each level.
    assert len(rest) <= 4
    expected = [(space, *pair) for space, entries in whole_store.contents().items() for pair in entries.items()]
    assert sorted(taken + rest, key=repr) == sorted(expected, key=repr)
