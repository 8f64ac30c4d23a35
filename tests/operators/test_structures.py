"""The paged collections against plain dicts, with state written out and read back along the way."""

import random

import pytest

from headrace.operators.structures import IndexedRows, Map, Pages, Sorted, map, sorted
from headrace.state.memory import MemoryStore

KEY = "k"


@pytest.fixture(autouse=True)
def tiny_pages(monkeypatch):
    monkeypatch.setattr(sorted, "PAGE_ITEMS", 4)
    monkeypatch.setattr(map, "INLINE_ITEMS", 3)


class Stored:
    def __init__(self, kind, *arguments):
        self.kind, self.arguments = kind, arguments
        self.open(MemoryStore())

    def open(self, store):
        self.store = store
        self.collection = self.kind(Pages(lambda part, empty: store.space(f"test/{part}", empty)), *self.arguments)
        self.roots = store.space("test/root", self.kind.new)

    def __getattr__(self, method):
        return lambda *arguments: getattr(self.collection, method)(KEY, self.roots.edit[KEY], *arguments)

    def steps(self, draw):
        """Says whether to add, in a run that mostly grows and then mostly shrinks."""
        for step in range(400):
            if draw.random() < 0.05:
                self.open(self.store.reloaded())
            yield draw.random() < (0.8 if step < 200 else 0.25)


@pytest.mark.parametrize("seed", range(8))
def test_sorted_agrees_with_a_dict(seed):
    draw, stored, model = random.Random(seed), Stored(Sorted), {}
    for adding in stored.steps(draw):
        rank = draw.randrange(150)
        if adding:
            model[rank] = draw.random()
            stored.put(rank, model[rank])
        elif model and draw.random() < 0.5:
            assert stored.pop_first() == (min(model), model.pop(min(model)))
        else:
            assert stored.remove(rank) == model.pop(rank, None)
        assert stored.get(rank) == model.get(rank)
        assert list(stored.items(rank)) == [(r, model[r]) for r in range(rank, 150) if r in model]
        assert not model or stored.last() == (max(model), model[max(model)])
    for rank in model:
        stored.remove(rank)
    assert stored.store.entry_count() == 0


@pytest.mark.parametrize("seed", range(8))
def test_values_of_one_rank_leave_in_the_order_that_they_came(seed):
    draw, stored, model = random.Random(seed), Stored(Sorted), []
    for number, adding in enumerate(stored.steps(draw)):
        if adding and draw.random() < 0.1:
            rank, values = draw.randrange(6), [number + place / 20 for place in range(draw.randrange(1, 12))]
            model += [(rank, value) for value in values]
            model.sort()
            stored.enqueue_all(rank, values)
        elif adding or not model:
            model.append((draw.randrange(6), number))
            model.sort()
            stored.enqueue(*max(model, key=lambda item: item[1]))
        else:
            assert stored.pop_first() == model.pop(0)
    assert [stored.pop_first() for _ in model] == model
    assert stored.store.entry_count() == 0


@pytest.mark.parametrize("empty", [lambda queue: list(queue.drain()), lambda queue: queue.clear()])
def test_a_long_queue_keeps_its_order_and_leaves_nothing(empty):
    stored = Stored(Sorted)
    assert [stored.append(n) for n in range(300)] == list(stored.values()) == list(range(300))
    assert empty(stored) in (None, list(range(300)))
    assert stored.store.entry_count() == 0


@pytest.mark.parametrize("seed", range(8))
def test_map_agrees_with_a_dict(seed):
    draw, stored, model = random.Random(seed), Stored(Map), {}
    for adding in stored.steps(draw):
        name = (draw.choice([None, "a", "b"]), draw.randrange(12))
        if adding:
            model[name] = stored.put(name, draw.random())
        else:
            assert stored.remove(name) == model.pop(name, None)
        assert stored.get(name) == model.get(name)
        assert list(stored.items()) == list(model.items())
    stored.clear()
    assert stored.store.entry_count() == 0


@pytest.mark.parametrize("seed", range(8))
def test_an_index_finds_the_rows_that_a_scan_would(seed):
    draw, model = random.Random(seed), {}
    stored = Stored(IndexedRows, {"first": lambda key, row: row[0]})
    for adding in stored.steps(draw):
        if adding or not model:
            row = [draw.choice([None, *range(6)]), draw.random()]
            model[stored.append(row)] = row
        else:
            number = draw.choice(list(model))
            assert stored.remove(number) == model.pop(number)
        value = draw.randrange(6)
        found = list(stored.matching("first", value, lambda: stored.roots.edit[KEY]))
        wanted = [row for row in model.values() if row[0] == value]
        assert found == wanted or (len(model) <= 8 and found == list(model.values()))
    assert list(stored.drain()) == list(model.values())
    assert stored.store.entry_count() == 0
