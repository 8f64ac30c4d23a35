"""`headrace query` and `headrace status`, beside a running worker."""

import re
import threading
from collections import Counter

import pytest
from redis import Redis

from headrace.connectors.redis.hashes import RedisHashes
from headrace.deployment.query import run_query
from headrace.load import load_file, load_on_demand
from headrace.plan.distribute import split
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from tests.cli.commands import headrace
from tests.deployment.tools import hashes, keep_for_ever, query, refusal, status, succeed, wait_until_at
from tests.harness import ROOT, Deployment, eventually

HOUR_MS = 1_750_003_200_000
PROGRAM = """
@App:playback
CREATE STREAM Sales (id long, shop string, price float);
CREATE STREAM Copies (id long, shop string, price float);
CREATE STREAM Probes (id long, shop string);

CREATE TABLE ById (id long, shop string, price float);
CREATE UNIQUE INDEX one ON TABLE ById (id);
INSERT INTO ById SELECT * FROM Sales;

CREATE TABLE InOneTask (id long, shop string, price float);
INSERT INTO InOneTask SELECT * FROM Copies;
INSERT INTO Dearer SELECT p.id FROM Probes AS p JOIN InOneTask AS t ON t.id > p.id;

CREATE TABLE Everywhere WITH (replicated='true') (id long, shop string, price float);
INSERT INTO Everywhere SELECT * FROM Sales;

CREATE TABLE Unused (id long);

CREATE WINDOW Latest (id long, shop string, price float) length(70);
INSERT INTO Latest SELECT * FROM Sales;

CREATE AGGREGATION Takings SELECT shop, count() AS sales FROM Sales GROUP BY shop AGGREGATE EVERY min ... day;
"""
SALES = [{"id": n, "shop": f"shop-{n * n % 7}", "price": n * 37 % 200 + 0.1} for n in range(200)]
TABLES = ["ById", "InOneTask", "Everywhere"]


@pytest.fixture(scope="module")
def running(brokers, redis_url, tmp_path_factory):
    """A sale every second from the full hour on, in three slots."""
    with Deployment(brokers, redis_url, tmp_path_factory.mktemp("query")) as deployment:
        file = deployment.topology(PROGRAM)
        for stream in ("Sales", "Copies"):
            deployment.send_events({"stream": stream, "time": HOUR_MS + 1000 * s["id"], "data": s} for s in SALES)
        worker = deployment.start_worker(file, "--partitions", 3)
        wait_until_at(deployment, file, worker, HOUR_MS + 199_000)
        eventually(lambda: query(deployment, file, "select count() as n from InOneTask") == [{"n": 200}])
        yield deployment, file


def test_the_tables_are_laid_out_in_three_ways(running):
    plan = split(load_file(running[1]))
    modes = {name: stage.mode for stage in plan.stages for name in (*stage.shared, *stage.nodes)}
    assert [modes[name] for name in (*TABLES, "Takings")] == ["keyed", "single", "free", "keyed"]


@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_read_as_one_whatever_its_slots(running, table):
    assert query(*running, f"select * from {table} order by id") == SALES
    assert query(*running, f"select shop, price from {table} on id == 17") == [{"shop": "shop-2", "price": 29.1}]
    assert query(*running, f"from {table} on id == 200 select id") == []
    dearest = sorted(SALES, key=lambda sale: -sale["price"])
    found = query(*running, f"select id from {table} on price < 199 order by price desc limit 3 offset 1")
    assert found == [{"id": sale["id"]} for sale in dearest[2:5]]
    assert len(query(*running, f"select id from {table} limit 5")) == 5


@pytest.mark.parametrize("table", TABLES)
def test_groups_span_the_slots(running, table):
    counts = Counter(sale["shop"] for sale in SALES if sale["id"] >= 10)
    statement = f"select shop, count() as n from {table} on id >= 10 group by shop having n > 30 order by shop desc"
    assert query(*running, statement) == [
        {"shop": s, "n": n} for s, n in sorted(counts.items(), reverse=True) if n > 30
    ]
    assert len(query(*running, f"select id, count() as n from {table} group by id")) == 200


def test_a_named_window_gives_its_rows_oldest_first(running):
    assert query(*running, "select * from Latest") == SALES[-70:]
    assert query(*running, "select max(id) as last from Latest on id < 150") == [{"last": 149}]


def test_an_aggregation_gives_its_buckets_in_order_of_time(running):
    counts = Counter((HOUR_MS + sale["id"] // 60 * 60_000, sale["shop"]) for sale in SALES)
    within = f"within {HOUR_MS + 60_000}L, {HOUR_MS + 180_000}L"
    found = query(*running, f"select AGG_TIMESTAMP as at, shop, sales from Takings {within} per 'minutes'")
    assert [tuple(row.values()) for row in found] == [
        (*bucket, sales) for bucket, sales in sorted(counts.items()) if 60_000 <= bucket[0] - HOUR_MS < 180_000
    ]
    one_shop = "select sales from Takings on shop == 'shop-0' within '2025-**-** **:**:**' per 'days'"
    assert query(*running, one_shop) == [{"sales": 29}]
    assert query(*running, f"select sum(sales) as n from Takings {within} per 'minutes'") == [{"n": 120}]


def test_the_manuals_reader_of_the_redis_layout_works(running):
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "state.md").read_text(), re.DOTALL)[1], example)
    with Redis.from_url(running[0].redis_url) as redis:
        assert example["read_row"](redis, running[0].name, "ById", 17) == [17, "shop-2", pytest.approx(29.1)]
        assert example["read_row"](redis, running[0].name, "ById", 200) is None


def test_a_table_that_nothing_writes_is_empty(running):
    assert query(*running, "select * from Unused") == []


@pytest.mark.parametrize("source", [*TABLES, "Latest", "Unused"])
def test_totals_of_no_rows_are_one_row_as_in_sql(running, source):
    totals = "count() + 1 as n, distinctCount(id) as ids, sum(id) as total, max(id) as top"
    assert query(*running, f"select {totals} from {source} on id < 0") == [
        {"n": 1, "ids": 0, "total": None, "top": None}
    ]
    assert query(*running, f"select count() as n from {source} on id < 0 having n > 0") == []
    assert query(*running, f"select id, count() as n from {source} on id < 0 group by id") == []


def test_a_long_answer_can_be_cut_off(running):
    deployment, file = running
    plan = split(load_file(file))
    request = load_on_demand("select id from ById order by id", plan.topology)
    cut, whole = (run_query(plan, deployment.name, RedisHashes(deployment.redis_url), request, n) for n in (2, 200))
    assert (cut.values(), cut.truncated, whole.truncated) == ([[0], [1]], True, False)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("delete ById on ById.id == 1", "can only read"),
        ("select 1L as id, 'x' as shop, 2f as price insert into ById", "can only read"),
        ("select * from Sales", "is a stream"),
        ("select * from ByID", "did you mean `ById`"),
        ("select id from ById on (InOneTask.id == ById.id) in InOneTask", "second table"),
        ("select shop from Takings", "within"),
        ("select cast(shop, 'long') as n from ById", "the statement failed: cast"),
    ],
)
def test_what_cannot_be_answered_is_refused_with_its_cause(running, statement, cause):
    assert cause in refusal(running[0], "query", running[1], statement)


def test_reading_leaves_every_entry_as_it_was(running):
    def entries():
        return {name: records | {b"checkpoint": b""} for name, records in hashes(running[0]).items()}

    before = entries()
    assert query(*running, "select shop, distinctCount(id) as n from InOneTask on shop == 'shop-1' group by shop")
    assert entries() == before


def test_a_wrong_name_or_another_layout_is_not_taken_for_an_empty_table(running):
    deployment, file = running
    outcome = headrace("query", file, "select * from ById", "--redis", deployment.redis_url, "--name", "absent")
    assert outcome.status == 1
    assert "no state of `absent`" in outcome.err
    changed = deployment.topology(PROGRAM.replace("price float", "price double"))
    assert "no `ById` as this file defines it" in refusal(deployment, "query", changed, "select * from ById")


def test_status_shows_owners_lag_and_size(running):
    deployment, file = running
    eventually(lambda: [slot["lag_records"] for slot in status(deployment, file)["slots"]] == [0, 0, 0])
    slots = status(deployment, file)["slots"]
    assert all(f"-{deployment.workers[0].process.pid}-" in slot["owner"] for slot in slots)
    assert [slot["entries"] for slot in slots] == [
        len(records) - 1 for _, records in sorted(hashes(deployment).items())
    ]
    assert all(slot["state_bytes"] > 1000 for slot in slots)
    lines = succeed(deployment, "status", file).splitlines()
    assert lines[0].split()[:3] == ["slot", "owner", "lag"]
    assert lines[-1].split()[:4] == ["all", "1", "worker", "0"]


def test_status_of_a_stopped_app_counts_what_has_come_since(deployment):
    file = deployment.topology("CREATE STREAM A (n int); INSERT INTO B SELECT n FROM A;")
    assert "has never run here" in refusal(deployment, "status", file)
    deployment.send("A", {"n": 1})
    worker = deployment.start_worker(file, "--partitions", 1)
    deployment.rows("B", 1, linger_s=0)
    assert worker.stop() == 0
    for number in range(5):
        deployment.send("A", {"n": number})
    assert [(slot["owner"], slot["lag_records"]) for slot in status(deployment, file)["slots"]] == [(None, 5)]


def test_status_gives_no_event_time_for_a_slot_where_a_stage_has_not_begun(deployment):
    file = deployment.topology("""
        @App:playback
        CREATE STREAM A (k string, n int);
        INSERT INTO B SELECT k, count() AS n FROM A GROUP BY k;
        INSERT INTO C SELECT n, count() AS rows FROM A GROUP BY n;
    """)
    keep_for_ever(deployment, "B", "C")
    deployment.send("A", {"k": "x", "n": 1}, timestamp=1_750_000_000_000)
    worker = deployment.start_worker(file, "--partitions", 1)
    wait_until_at(deployment, file, worker, 1_750_000_000_000)
    assert worker.stop() == 0

    with Redis.from_url(deployment.redis_url) as redis:
        checkpoint = CHECKPOINT_FORMAT.decode(redis.hget(f"{deployment.name}:slot:0", "checkpoint"))
        checkpoint.progress.clocks_ms.popitem()
        assert checkpoint.progress.clocks_ms
        redis.hset(f"{deployment.name}:slot:0", "checkpoint", CHECKPOINT_FORMAT.encode(checkpoint))

    assert [slot["event_time_ms"] for slot in status(deployment, file)["slots"]] == [None]


def test_a_reader_never_sees_half_a_commit(deployment):
    """Each record rewrites all 300 rows, which lie in many entries, with the next round's number."""
    file = deployment.topology("""
        CREATE STREAM Writes (id int, round int);
        CREATE STREAM Probes (id int);
        CREATE TABLE Cells (id int, round int);
        CREATE UNIQUE INDEX cell ON TABLE Cells (id);
        UPDATE OR INSERT INTO Cells ON Cells.id == id SELECT * FROM Writes;
        INSERT INTO Larger SELECT c.id FROM Probes AS p JOIN Cells AS c ON c.id > p.id;
    """)
    plan, redis, done = split(load_file(file)), RedisHashes(deployment.redis_url), threading.Event()
    request = load_on_demand("select min(round) as low, max(round) as high, count() as n from Cells", plan.topology)
    seen, fetch = set(), redis.get

    def write():
        number = 0
        while not done.wait(0.02):
            deployment.send("Writes", [{"id": cell, "round": (number := number + (not cell))} for cell in range(300)])

    def slow_get(name, keys):
        # A commit is sure to land in the middle of each read.
        if len(keys) > 1 and name.endswith(":0") and next(gets, False):
            before = fetch(name, [b"checkpoint"])
            eventually(lambda: fetch(name, [b"checkpoint"]) != before)
        return fetch(name, keys)

    deployment.start_worker(file, "--partitions", 1).wait_ready()
    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually(lambda: hashes(deployment) and run_query(plan, deployment.name, redis, request).rows[0][2])
        redis.get = slow_get
        while len(seen) < 3:
            gets = iter([True] * 5)
            [[low, high, rows]] = run_query(plan, deployment.name, redis, request).values()
            assert (low, rows) == (high, 300)
            seen.add(low)
    finally:
        done.set()
        writer.join()
    assert list(hashes(deployment)) == [f"{deployment.name}:slot:0"]
