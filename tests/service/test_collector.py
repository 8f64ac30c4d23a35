"""The garbage collector leaves growing state alone, and still frees cycles."""

import gc
import weakref

import pytest

from headrace.service import collector
from headrace.service.collector import Collector


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.fixture
def running(monkeypatch):
    monkeypatch.setattr(collector, "_AFTER_OBJECTS", 10_000)
    with Collector() as one:
        gc.collect()
        yield one


def is_collected_within(object_count):
    garbage = weakref.ref(Cycle())
    kept = [[] for _ in range(object_count)]
    return len(kept) == object_count and garbage() is None


def test_cycles_are_freed_while_the_cache_stands_still(running):
    assert is_collected_within(20_000)


def test_the_objects_of_a_growing_cache_start_no_collection(running):
    running.note_cache(10 * 2**20)

    assert not is_collected_within(20_000)


def test_a_cache_that_has_grown_is_allowed_for_only_once(running):
    running.note_cache(10 * 2**20)
    assert is_collected_within(100_000)
    running.note_cache(10 * 2**20)

    assert is_collected_within(20_000)
