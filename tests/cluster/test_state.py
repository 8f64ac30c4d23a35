"""What a worker leaves in Redis and Kafka, and what the next one makes of it."""

import json
import re
import time

import pytest
from redis import Redis

from tests.cluster.programs import COUNT
from tests.harness import eventually

PURGED = """
    CREATE STREAM Visits (who string);
    @purge(enable = 'true', interval = '1 min', idle.period = '10 min')
    PARTITION WITH (who OF Visits)
    BEGIN INSERT INTO Counts SELECT who, count() AS n FROM Visits; END;
"""
SIGNAL = """
import signal
from headrace.extend import function

@function("stopAt(who string) -> string")
def stop_at(who):
    if who == "last":
        signal.raise_signal(signal.SIGTERM)
    return who
"""
# Only the stop can commit.
NO_COMMIT = "from headrace.runtime.worker import Worker; Worker._commit = lambda *_, **__: None"


@pytest.fixture
def redis(redis_url):
    with Redis.from_url(redis_url) as client:
        yield client


def visit(deployment, names, **record):
    for name in names:
        deployment.send("Visits", {"who": name}, flush=False, **record)
    deployment.flush()


def test_sigterm_commits_leaves_the_group_and_exits_0(deployment):
    (functions := deployment.folder / "functions.py").write_text(SIGNAL + NO_COMMIT)
    file = deployment.topology(
        "CREATE STREAM Visits (who string); INSERT INTO Seen SELECT stopAt(who) AS who FROM Visits;"
    )
    visit(deployment, ["first", "last"])
    worker = deployment.start_worker(file, "--import", functions, "--partitions", 1, "--session-timeout", 120)

    assert worker.wait() == 0
    assert [json.loads(record.value())["who"] for record in deployment.all_records("Seen")] == ["first", "last"]
    assert deployment.admin.describe_consumer_groups([deployment.name])[deployment.name].result().members == []


@pytest.mark.soak
def test_purge_deletes_idle_keys_from_redis_and_a_rebuild_does_not_bring_them_back(deployment, redis):
    slot, start_ms = f"{deployment.name}:slot:0", time.time_ns() // 1_000_000 - 86_400_000

    def stored_names():
        return set(
            re.findall(rb"guest-\d+", b" ".join(key + b" " + value for key, value in redis.hgetall(slot).items()))
        )

    worker = deployment.start_worker(deployment.topology(PURGED), "--partitions", 1)
    visit(deployment, [f"guest-{number:03}" for number in range(300)], timestamp=start_ms)
    eventually(lambda: len(stored_names()) == 300)

    visit(deployment, ["guest-007"], timestamp=start_ms + 3_600_000)
    eventually(lambda: stored_names() == {b"guest-007"})
    assert deployment.rows("Counts", 301)[-1] == {"who": "guest-007", "n": 1}
    assert redis.hlen(slot) < 10

    redis.delete(slot)
    eventually(lambda: worker.metric("headrace_rebuilds_total") == 1)
    assert stored_names() == {b"guest-007"}


@pytest.mark.soak
def test_a_rebuild_reports_its_progress_and_restores_every_key(deployment, redis):
    file, names = deployment.topology(COUNT), [f"guest-{number}" for number in range(12_000)]
    first = deployment.start_worker(file, "--partitions", 1)
    visit(deployment, names)
    deployment.records("Counts", len(names), linger_s=0)
    assert first.stop() == 0
    redis.delete(f"{deployment.name}:slot:0")

    second = deployment.start_worker(file)
    visit(deployment, names)
    assert deployment.rows("Counts", 2 * len(names))[len(names) :] == [{"who": name, "n": 2} for name in names]
    [report, *_] = re.findall(r"rebuilding slot 0 from the changelog: ([\d,]+) of ([\d,]+) records", second.log)
    done, total = (int(number.replace(",", "")) for number in report)
    assert 0 < done < len(names) < total
    assert "slot 0 is rebuilt" in second.log


@pytest.mark.soak
def test_a_corrupt_entry_in_redis_stops_the_worker_and_deleting_the_hash_mends_it(deployment, redis):
    file, slot = deployment.topology(COUNT), f"{deployment.name}:slot:0"
    first = deployment.start_worker(file, "--partitions", 1)
    visit(deployment, ["ada"])
    deployment.records("Counts", 1, linger_s=0)
    assert first.stop() == 0
    [key] = [key for key in redis.hkeys(slot) if b"ada" in key]
    redis.hset(slot, key, b"\x01\xc1")
    visit(deployment, ["ada"])

    assert re.search("corrupt|can't be read", deployment.start_worker(file).complaint())
    assert len(deployment.all_records("Counts")) == 1

    redis.delete(slot)
    deployment.start_worker(file)
    assert deployment.rows("Counts", 2) == [{"who": "ada", "n": 1}, {"who": "ada", "n": 2}]


def test_a_corrupt_shuffle_record_stops_the_worker_and_is_not_skipped(deployment):
    worker = deployment.start_worker(deployment.topology(COUNT), "--partitions", 2).wait_ready()
    topics = deployment.admin.list_topics(timeout=30).topics
    [shuffle] = [name for name in topics if name.startswith(f"{deployment.prefix}{deployment.name}.shuffle.")]
    deployment.send(shuffle.removeprefix(deployment.prefix), b"\x01\xc1", partition=1)

    assert re.search(f"shuffle record in {shuffle} partition 1 at \\d+ is corrupt", worker.complaint())
    assert deployment.all_records(deployment.dead_letters) == []


def test_a_changelog_that_has_lost_its_checkpoint_stops_a_rebuild(deployment, redis):
    file, changelog = deployment.topology(COUNT), f"{deployment.name}.changelog"
    first = deployment.start_worker(file, "--partitions", 1)
    visit(deployment, ["ada"])
    deployment.records("Counts", 1, linger_s=0)
    assert first.stop() == 0
    deployment.set_topic(changelog, "cleanup.policy", "delete")
    deployment.delete_before(changelog, deployment.ends(changelog)[0])
    redis.delete(f"{deployment.name}:slot:0")

    complaint = deployment.start_worker(file).complaint()
    assert "has lost the slot's last checkpoint" in complaint and "cleanup.policy=compact" in complaint
