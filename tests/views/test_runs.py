"""A join of streams packs a key's new rows together, and finds each of them again."""

from collections import Counter
from random import Random

import pytest

from headrace.state.packing import pack
from headrace.state.records import Writer
from tests.views.rig import Rig, comparable
from tests.views.test_work import ColdRig

STREAMS = "CREATE STREAM A (k int, v int, id int); CREATE STREAM B (k int, v int, id int);"
JOIN = STREAMS + "CREATE VIEW V AS SELECT a.id, b.id AS other FROM A a JOIN B b ON a.k = b.k"
BAND = " AND a.v BETWEEN b.v - 2 AND b.v + 1"


def is_in_band(a, b):
    return None not in (a, b) and b - 2 <= a <= b + 1


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("condition", "matches"), [("", lambda a, b: True), (BAND, is_in_band)], ids=["key", "band"])
def test_rows_that_mostly_come_in_order_are_all_matched(condition, matches, seed, small_pages):
    random, rig = Random(seed), (ColdRig if seed % 2 else Rig)(JOIN + condition)
    rows, newest = {"A": [], "B": []}, 0
    for _ in range(8):
        events = []
        for _ in range(random.choice([1, 5, 40])):
            name, newest = random.choice("AAB"), newest + random.choice([0, 0, 1])
            value = random.choices([newest, random.randint(0, newest), None], [20, 3, 1])[0]
            rows[name].append(row := [random.randrange(2), value, len(rows[name])])
            events.append(rig.row(name, row))
        rig.send(events)

        pairs = [(a[2], b[2]) for a in rows["A"] for b in rows["B"] if a[0] == b[0] and matches(a[1], b[1])]
        assert rig.contents["V"] == Counter(map(comparable, pairs))


@pytest.mark.parametrize("condition", ["", BAND], ids=["key", "band"])
def test_a_stored_row_takes_few_objects(condition):
    rig = Rig(JOIN + condition)
    rig.send([rig.row("A", [1, v, v]) for v in range(2000)])

    def objects(value):
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        return 1 + sum(map(objects, parts))

    assert objects(rig.store.contents()) < 500


@pytest.mark.parametrize(("revision", "stored"), [(0, lambda change: change), (1, pack)])
def test_rows_that_were_stored_in_an_earlier_layout_are_found(revision, stored):
    rig = ColdRig(
        "CREATE STREAM A (k int, v int); CREATE STREAM B (k int); CREATE VIEW V AS SELECT v FROM A JOIN B USING (k)"
    )
    [name] = (name.removesuffix("rows") for name in rig.store.spaces if name.endswith("-left/rows"))
    writer, old = Writer({}), [stored(((v, 500), 1)) for v in range(70)]
    writer.put(f"{name}pages", {(500, 0): old[:64]}, revision)
    writer.put(f"{name}rows", {500: [old[64:], 1]}, revision)
    rig.store.apply(b"old", writer.take())
    rig.store.settle(wait=True)
    for space in rig.store.spaces.values():
        space.clear()

    rig.send([rig.row("A", [500, 70])])
    rig.send([rig.row("B", [500])])

    assert set(rig.contents["V"]) == {comparable((v,)) for v in range(71)}
