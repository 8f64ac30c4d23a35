"""`/api/figures` and `/api/samples`, between endpoints that share a Redis."""

import pytest

from headrace.connectors.redis.hashes import RedisHashes
from headrace.runtime.samples import Sample
from headrace.runtime.status import InputStatus, SlotStatus
from headrace.service.health import now_ms
from headrace.state.memory_hashes import MemoryHashes
from stack.server import HOST, free_port
from tests.harness import eventually
from tests.service.served import app_for, running, sharing

TIMED = """
CREATE STREAM Clicks (page string);
INSERT INTO Counts SELECT count() AS n FROM Clicks WINDOW TUMBLING_TIME(1 min);
"""


def slot(number, lag=0, **changes):
    facts = {"paused": False, "holds_time": False, **changes}
    return SlotStatus(number, held_rows=1, state_bytes=100, inputs=(InputStatus("T", number, "Clicks", lag, **facts),))


def test_any_endpoint_has_the_figures_and_samples_of_all_and_says_what_it_lacks():
    hashes, samples = MemoryHashes(), {"tally": (Sample(7, b'["home",12345678901234567890]'),)}
    other = app_for([running(worker="w2", slots=(slot(1, 20), slot(2, 300)), samples=samples)], hashes=hashes)
    with sharing(app_for([running(slots=(slot(0, 1),))], hashes=hashes)) as client:

        def figures():
            return client.get("/api/figures").json

        with sharing(other):
            whole = eventually(lambda: (found := figures())["missing"] is None and found)
            rows = eventually(lambda: client.get("/api/samples/n1").json["rows"])
        partial = eventually(lambda: (found := figures())["missing"] and found)

    assert [one["owner"] for one in whole["slots"]] == ["w1", "w2", "w2"]
    assert (whole["nodes"]["n0"]["lag_records"], whole["trends"]["state_bytes"][-1]) == (321, 300)
    assert rows == [{"time_ms": 7, "values": ["home", 12345678901234567890]}]
    assert "slots 1, 2" in partial["missing"]
    assert (whole["state_unknown"], partial["state_unknown"]) == (None, "not every slot has been heard from")


def test_nothing_is_written_to_redis_while_nobody_looks():
    class Counting(MemoryHashes):
        scans = 0

        def scan(self, *arguments):
            self.scans += 1
            return super().scan(*arguments)

    with sharing(app_for([running()], hashes=(hashes := Counting()))):
        eventually(lambda: hashes.scans >= 2)
    assert hashes.hashes == {}


def test_without_redis_an_endpoint_gives_its_own_figures_and_the_cause():
    address = f"{HOST}:{free_port()}"
    with sharing(app_for([running(slots=(slot(0, 4),))], hashes=RedisHashes(f"redis://:hunter22@{address}"))) as client:
        figures = eventually(lambda: address in (found := client.get("/api/figures").json)["missing"] and found)
    assert figures["trends"]["lag_records"][-1] == 4
    assert address in figures["state_unknown"]
    assert "hunter22" not in str(figures)


@pytest.mark.parametrize(
    ("facts", "why"),
    [
        ({"holds_time": True, "unread_records": 5}, "is behind"),
        ({"holds_time": True}, "is silent"),
        ({"paused": True}, "is ahead in event time"),
        ({"latest_ms": now_ms() + 86_400_000}, "a clock that is ahead"),
        ({}, "2 sec past them"),
    ],
)
def test_an_input_that_waits_says_why(facts, why):
    with sharing(app_for([running(slot_count=1, slots=(slot(0, 5, **facts),))], TIMED)) as client:
        figures = client.get("/api/figures").json
    [told] = figures["nodes"]["n0"]["waits"]
    assert why in told
    assert figures["slots"][0]["waits"] == [told]


def test_a_sources_samples_are_the_end_of_its_topic_with_every_field_and_the_bad_records():
    app = app_for([running()], "CREATE STREAM A (n int, unread string); INSERT INTO B SELECT n FROM A;")
    app.broker.create("A", 2)
    for n in range(40):
        app.broker.partition(("A", n % 2)).append(None, b'{"n": %d, "unread": "%s"}' % (n, b"x" * 20 * n), 1000 + n)
    app.broker.partition(("A", 0)).append(None, b"{", 2000)
    bad, *rows = app.test_client().get("/api/samples/n0").json["rows"]
    assert "JSON" in bad["error"]
    assert [row["values"] for row in rows] == [[n, "x" * 499 + "…"] for n in range(39, 30, -1)]
