"""Real workers with more state than cache. The soak forms have the full sizes, and print what they measure."""

import pytest
from redis import Redis

from tests.deployment.tools import hashes, keep_for_ever, lose_redis, query, status, stored_owners, wait_until_at
from tests.harness import eventually

START_MS = 1_750_000_000_000
MB = 2**20
SLOW = [pytest.mark.soak, pytest.mark.timeout(3600)]


def send(deployment, topic, rows, first_ms=START_MS):
    """One row a millisecond. Returns the last one's time."""
    for time_ms, row in enumerate(rows, first_ms):
        deployment.send(topic, row, timestamp=time_ms, flush=time_ms % 20_000 == 0)
    deployment.flush()
    return time_ms


def check_memory(worker, cache_mb, state_mb):
    print(f"cache {cache_mb} MB, Redis {state_mb:.0f} MB, peak resident {worker.peak_mb:.0f} MB")
    assert state_mb >= 10 * cache_mb
    assert worker.metric("headrace_cache_misses_total") > 0
    # The last commit's entries can be evicted only once Redis has them.
    eventually(lambda: worker.metric("headrace_cache_bytes") <= cache_mb * MB)
    assert worker.peak_mb < cache_mb + 200


def state_mb(deployment):
    """Of every field. `headrace status` takes a sample, which can be far off where a few are large."""
    with Redis.from_url(deployment.redis_url) as redis:
        return sum(redis.memory_usage(name, samples=0) for name in redis.scan_iter(f"{deployment.name}:slot:*")) / MB


@pytest.mark.parametrize(
    ("keys", "note_bytes", "cache_mb"),
    [(6000, 1000, 1), pytest.param(1_000_000, 20, 16, marks=SLOW), pytest.param(160_000, 2000, 64, marks=SLOW)],
)
def test_many_keys(deployment, keys, note_bytes, cache_mb):
    """Each key comes twice, and its second row is right only if its first was kept."""
    file = deployment.topology("""
        @App:playback
        CREATE STREAM Notes (who string, n long, note string);
        PARTITION WITH (who OF Notes) BEGIN
            INSERT INTO #Pairs SELECT n, sum(n) AS total, count() AS rows, str:length(firstval(note)) AS size
            FROM Notes WINDOW length(2);
            INSERT INTO Checked SELECT n, total - n AS before, size FROM #Pairs[rows == 2];
        END;
    """)
    keep_for_ever(deployment, "Checked")
    # The second round visits the keys in another order.
    second = [number * 7919 % keys for number in range(keys)]
    rows = ({"who": f"key-{key}", "n": n, "note": "x" * note_bytes} for n, key in enumerate([*range(keys), *second]))
    send(deployment, "Notes", rows)
    worker = deployment.start_worker(file, "--cache-mb", cache_mb, "--partitions", 2)
    found = deployment.rows("Checked", keys, timeout_s=60 + keys / 500)
    assert sorted(tuple(row.values()) for row in found) == [(keys + n, key, note_bytes) for n, key in enumerate(second)]
    check_memory(worker, cache_mb, state_mb(deployment))


@pytest.mark.parametrize(
    ("rows", "note_bytes", "cache_mb"), [(12_000, 1000, 1), pytest.param(1_000_000, 150, 16, marks=SLOW)]
)
@pytest.mark.soak
def test_one_key_with_many_rows_in_its_window(deployment, rows, note_bytes, cache_mb):
    file = deployment.topology("""
        @App:playback
        CREATE STREAM Notes (who string, n long, note string);
        INSERT INTO Totals SELECT n, count() AS rows, min(n) AS oldest, sum(str:length(note)) AS size
        FROM Notes WINDOW time(1 hour) GROUP BY who HAVING n < 0 OR rows % 1000 == 0;
    """)
    keep_for_ever(deployment, "Totals")
    send(deployment, "Notes", ({"who": "ada", "n": n, "note": "x" * note_bytes} for n in range(rows)))
    worker = deployment.start_worker(file, "--cache-mb", cache_mb, "--partitions", 2)
    waits = {"timeout_s": 60 + rows / 500, "linger_s": 0}
    full = deployment.rows("Totals", rows // 1000, **waits)[-1]
    assert full == {"n": rows - 1, "rows": rows, "oldest": 0, "size": rows * note_bytes}
    stored_mb = eventually(lambda: (size := state_mb(deployment)) > rows * note_bytes / MB and size)

    # One event makes all but the last ten rows expire.
    send(deployment, "Notes", [{"who": "ada", "n": -1, "note": ""}], START_MS + 3_600_000 + rows - 11)
    last = deployment.rows("Totals", rows // 1000 + 1, **waits)[-1]
    assert last == {"n": -1, "rows": 11, "oldest": -1, "size": 10 * note_bytes}
    eventually(lambda: sum(slot["entries"] for slot in status(deployment, file)["slots"]) < 20)
    check_memory(worker, cache_mb, stored_mb)


@pytest.mark.soak
def test_keys_that_have_emptied_or_outlived_their_time_leave_nothing_in_redis(deployment):
    file = deployment.topology("""
        @App:playback
        CREATE STREAM Visits (who string, page string);
        CREATE STREAM Probes (who string);

        @info(name='windowed') INSERT INTO A SELECT who, count() AS n FROM Visits WINDOW time(1 min) GROUP BY who;
        @info(name='grouped') @ttl('10 min') INSERT INTO B SELECT who, count() AS n FROM Visits GROUP BY who;

        CREATE TABLE Keyed WITH (ttl='10 min') (who string, page string);
        CREATE UNIQUE INDEX one ON TABLE Keyed (who);
        INSERT INTO Keyed SELECT * FROM Visits;

        CREATE TABLE InOneTask WITH (ttl='20 min') (who string, page string);
        INSERT INTO InOneTask SELECT * FROM Visits;
        INSERT INTO C SELECT t.page FROM Probes AS p JOIN InOneTask AS t ON t.who != p.who;
    """)
    keep_for_ever(deployment, "Probes")
    last_ms = send(deployment, "Visits", ({"who": f"guest-{n}", "page": "home"} for n in range(500)))
    worker = deployment.start_worker(file, "--partitions", 2, "--cache-mb", 1)
    wait_until_at(deployment, file, worker, last_ms)
    assert stored_owners(deployment) == {"windowed", "grouped", "Keyed", "InOneTask"}

    for minutes, left in {2: {"grouped", "Keyed", "InOneTask"}, 11: {"InOneTask"}, 21: set()}.items():
        wait_until_at(deployment, file, worker, send(deployment, "Probes", [{"who": None}], last_ms + minutes * 60_000))
        assert stored_owners(deployment) == left
    assert query(deployment, file, "select * from Keyed") == []

    lose_redis(deployment)
    eventually(lambda: [list(records) for records in hashes(deployment).values()] == [[b"checkpoint"]] * 2)
