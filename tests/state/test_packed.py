"""A table's packed rows are stored as any others, and come back whole."""

from random import Random

import pytest

from headrace.codegen import build_task
from headrace.codegen.host import Host
from headrace.codegen.task import Batch
from headrace.load import load_text
from headrace.state.cache import Cache
from headrace.state.memory_hashes import MemoryHashes
from headrace.state.slot import Slot
from tests.rules.driver import plan_of

PROGRAM = """
    CREATE STREAM Writes (k string, amount decimal(38, 0), note string, share double, data bytes);
    CREATE STREAM Deletes (k string);
    CREATE STREAM Reads (k string);
    CREATE TABLE T WITH (primary.key = 'k') (k string, amount decimal(38, 0), note string, share double, data bytes);
    UPDATE OR INSERT INTO T ON T.k == k SELECT k, amount, note, share, data FROM Writes;
    DELETE T ON T.k == k SELECT k FROM Deletes;
    INSERT INTO Out SELECT r.k, t.amount, t.note, t.share, t.data FROM Reads AS r JOIN T AS t ON t.k == r.k;
"""
KEYS = ["a", "", "cut \ud83d", "é" * 300, None]
VALUES = [
    [None, 0, -(10**37), 2**64],
    [None, "", "cut \ud83d", "x" * 5000],
    [None, -0.0, 0.1, float("inf")],
    [None, b"", b"\xc1"],
]


def play(seed, budget_bytes, rules_off):
    """Checks each look-up against a dict. Returns the changelog's records, and the forms that entries were held in."""
    plan, random = plan_of(load_text(PROGRAM), rules_off, keyed=True), Random(seed)
    [stage], refused, table, changelog, forms = plan.stages, [], {}, {}, set()
    inlets = {inlet.stream: number for number, inlet in enumerate(stage.inlets)}
    store = Cache(budget_bytes).open(Slot(MemoryHashes(), "app", 0, 1), None)
    task = build_task(plan, stage, Host(store, refused.append, lambda: 0, None), 0)
    task.start(0)
    for step in range(2000):
        key, stream = random.choice(KEYS), random.choices(["Writes", "Reads", "Deletes"], [10, 10, 1])[0]
        row = (key, *map(random.choice, VALUES)) if stream == "Writes" else (key,)
        task.run(Batch(inlets[stream], [(*row, 0)], [0], [key]))
        found = [chunk[:-1] for chunk in task.take_output().chunks]
        assert ascii(found) == ascii([table[key]] if stream == "Reads" and key in table else [])
        assert len(refused) == (stream == "Writes" and key is None)
        refused.clear()
        if stream == "Deletes":
            table.pop(key, None)
        elif stream == "Writes" and key is not None:
            table[key] = row
        forms.update(type(entry) for space in store.spaces.values() for entry in space.read.values())
        if random.random() < 0.1:
            changelog.update((changes := store.collect()).records())
            store.apply(b"%d" % step, changes)
            store.settle()
    return changelog, forms


@pytest.mark.parametrize("budget_bytes", [0, 2**26])
@pytest.mark.parametrize("seed", range(3))
def test_packed_rows_give_the_same_look_ups_and_the_same_records(seed, budget_bytes):
    packed, packed_forms = play(seed, budget_bytes, ())
    plain, plain_forms = play(seed, budget_bytes, ["one-row-table"])

    assert packed == plain and any(packed.values())
    assert (packed_forms, plain_forms) == ({list, bytearray}, {list})
