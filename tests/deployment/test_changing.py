"""Running another file under the same name: `headrace plan-change`, `--reset` and `headrace reset`."""

import io
from itertools import count

import pytest

from tests.deployment.tools import admin, hashes, keep_for_ever, lose_redis, own_topics, refusal, stored_owners, succeed

HEAD = "@App:playback CREATE STREAM Tips (driver string, cents int);"
TOTAL = "@info(name='total') INSERT INTO Total SELECT driver, sum(cents) AS n FROM Tips GROUP BY driver;"
PEAK = "@info(name='peak') INSERT INTO Peak SELECT max(cents) AS n FROM Tips WINDOW length(5);"
SHORT_PEAK = PEAK.replace("length(5)", "length(4)")
COUNT = "@info(name='count') INSERT INTO Count SELECT driver, count() AS n FROM Tips GROUP BY driver;"


class Tipping:
    def __init__(self, deployment):
        self.deployment, self._times_ms, self._seen = deployment, count(1000, 1000), {}

    def file(self, *queries):
        return self.deployment.topology("\n".join([HEAD, *queries]))

    def start(self, file, *flags):
        self.worker = self.deployment.start_worker(file, "--partitions", 2, *flags)
        return self.worker

    def tip(self, cents, *sinks):
        """Sends one tip, and returns what each of these sinks says to it."""
        self.deployment.send("Tips", {"driver": "ada", "cents": cents}, timestamp=next(self._times_ms))
        return [self._next(sink) for sink in sinks]

    def _next(self, sink):
        self._seen[sink] = self._seen.get(sink, 0) + 1
        records = self.deployment.records(sink, self._seen[sink], linger_s=0)
        assert len(records) == self._seen[sink]
        return int(max(records, key=lambda record: record.timestamp()).value().rpartition(b":")[2][:-1])


@pytest.fixture
def tipping(deployment):
    """`total` and `peak` have seen a tip of 50, and their worker is still running."""
    tipping = Tipping(deployment)
    keep_for_ever(deployment, "Tips", "Total", "Peak", "Count")
    tipping.start(tipping.file(TOTAL, PEAK))
    assert tipping.tip(50, "Total", "Peak") == [50, 50]
    return tipping


def fates(deployment, file):
    *lines, verdict = succeed(deployment, "plan-change", file).splitlines()
    return {name: fate for fate, name in map(str.split, lines)}, verdict


@pytest.mark.soak
def test_unchanged_queries_keep_their_state_and_a_dropped_one_does_not_come_back_with_its_own(deployment, tipping):
    changed = tipping.file(COUNT, TOTAL.replace("sum(cents) AS n", "sum(cents) * 2 AS n"))
    found, verdict = fates(deployment, changed)
    assert (found, "--reset peak" in verdict) == ({"total": "keep", "count": "add", "peak": "drop"}, True)
    assert "present plan" in fates(deployment, tipping.file("-- A comment is no change.", TOTAL, PEAK))[1]

    old = tipping.worker
    assert "another plan" in tipping.start(changed, "--session-timeout", 1, "--reset", "peak").complaint()
    assert tipping.tip(5, "Total", "Peak") == [55, 50]
    assert old.stop() == 0
    assert "would delete" in tipping.start(changed).complaint()
    tipping.start(changed, "--reset", "peak")
    assert tipping.tip(1, "Total", "Count") == [112, 1]
    assert tipping.worker.stop() == 0
    assert stored_owners(deployment) == {"total", "count"}

    lose_redis(deployment)
    tipping.start(tipping.file(TOTAL, PEAK), "--reset", "count")
    assert tipping.tip(2, "Total", "Peak") == [58, 2]


def test_an_unsafe_change_is_refused_until_its_query_is_reset(deployment, tipping):
    assert tipping.worker.stop() == 0
    changed = tipping.file(TOTAL, SHORT_PEAK)
    found, verdict = fates(deployment, changed)
    assert (found, "--reset peak" in verdict) == ({"total": "keep", "peak": "reset"}, True)
    complaint = tipping.start(changed).complaint()
    assert "`peak` changed" in complaint
    assert "--reset peak" in complaint
    tipping.start(changed, "--reset", "peak")
    assert tipping.tip(7, "Total", "Peak") == [57, 7]
    # A flag that is left in a deployment's settings does no more.
    assert tipping.worker.stop() == 0
    tipping.start(changed, "--reset", "peak")
    assert tipping.tip(3, "Total", "Peak") == [60, 7]


@pytest.mark.soak
def test_reset_clears_one_query_after_confirmation(deployment, tipping, monkeypatch):
    file = tipping.file(TOTAL, PEAK)
    assert "is running" in refusal(deployment, "reset", file, "--query", "total", "--yes")
    assert tipping.worker.stop() == 0
    assert "did you mean `total`" in refusal(deployment, "reset", file, "--query", "totl", "--yes")
    for answer in ("", "no\n"):
        monkeypatch.setattr("sys.stdin", io.StringIO(answer))
        assert "nothing was deleted" in refusal(deployment, "reset", file, "--query", "total")
    assert stored_owners(deployment) == {"total", "peak"}

    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert admin(deployment, "reset", file, "--query", "total").status == 0
    assert stored_owners(deployment) == {"peak"}
    lose_redis(deployment)
    tipping.start(file)
    assert tipping.tip(4, "Total", "Peak") == [4, 50]


def test_reset_clears_the_app_and_the_next_worker_starts_over_with_any_plan(deployment, tipping):
    file = tipping.file(TOTAL, SHORT_PEAK)
    assert tipping.worker.stop() == 0
    # What a worker would refuse to read is no obstacle.
    deployment.send(f"{deployment.name}.plans", b"\xffnonsense")
    succeed(deployment, "reset", file, "--yes")
    assert hashes(deployment) == {}
    assert own_topics(deployment) == {"dead-letters"}
    assert "nothing of" in refusal(deployment, "reset", file, "--yes")
    deployment.start_worker(file, "--partitions", 3)
    assert [row["n"] for row in deployment.rows("Total", 2)] == [50, 50]
