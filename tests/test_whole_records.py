"""A record that stays whole for a `batch` window brings older rows. A restart must not change what becomes of them."""

import pytest

from headrace.testing import TopologyTest

START_MS = 1_800_000_000_000
PROGRAM = """
@source(type='kafka', time='ts') define stream A (k string, v int, ts long);
from A#window.batch() select count() as n insert into Sizes;
"""
QUERIES = {
    "pattern": "partition with (k of A) begin from every a=A[v == 1] -> b=A[v == 2] select a.k insert into Out; end;",
    "tied pattern": "from every a=A[v == 1] -> b=A[v == 2 and k == a.k] select a.k insert into Out;",
    "session": "from A#window.session(100 millisec, k) select k, v insert into Out;",
    "deduplicate": "from A#unique:deduplicate(k, 100 millisec) select k, v insert into Out;",
}


def outcome(query, records, restarts):
    with TopologyTest.from_text(PROGRAM + QUERIES[query], allow_failures=True) as test:
        for record in records:
            test.send("A", [{"k": k, "v": v, "ts": START_MS + ms} for k, v, ms in record])
            if restarts:
                test.restart()
        return test.rows("Out"), test.failures, test._runner.store.contents()


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize(("key", "is_refused"), [("new", False), ("seen", True)])
def test_an_older_row_is_refused_only_for_what_its_own_key_has_seen(query, key, is_refused):
    records = [
        [("seen", 1, 960)],
        [("other", 1, 1090)],
        [(key, 1, 1050 if query == "session" else 950), (key, 2, 1100)],
    ]
    rows, failures, _ = outcome(query, records, restarts=True)

    assert (rows, failures) == outcome(query, records, restarts=False)[:2]
    assert bool(failures) == is_refused


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("restarts", [1, 2])
def test_an_older_row_is_refused_for_what_its_key_saw_before_anything_was_stored(query, restarts):
    """As after an upgrade, or an edit that first keeps records whole."""
    with TopologyTest.from_text(PROGRAM + QUERIES[query], allow_failures=True) as test:
        test.send("A", {"k": "seen", "v": 1, "ts": START_MS + 960})
        test.send("A", {"k": "other", "v": 1, "ts": START_MS + 1090})
        for name, entries in test._runner.store.contents().items():
            for address in list(entries) if "-changes/" in name else ():
                test._runner.store.space(name, list).delete(address)
        for _ in range(restarts):
            test.restart()
        older_ms = 1050 if query == "session" else 950
        test.send("A", [{"k": "seen", "v": v, "ts": START_MS + ms} for v, ms in ((1, older_ms), (2, 1100))])

        assert test.failures


@pytest.mark.parametrize("query", QUERIES)
def test_what_is_stored_for_that_goes_after_a_minute(query):
    records = [[(f"key {number}", 2, 1000 * number)] for number in range(300)]
    [times] = (entries for name, entries in outcome(query, records, False)[2].items() if name.endswith("/times"))

    assert 58 <= len(times) <= 72
