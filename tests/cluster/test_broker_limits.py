"""A broker that restarts again and again, throttles the worker, or holds more than Redis takes in one command.

The twins that CI runs are test_broker_faults.py, and test_watch.py and test_state_is_kept.py in tests/deployment.
"""

import os
import random
import subprocess
import time
from contextlib import closing

import pytest

from headrace.connectors.kafka.admin_log import AdminLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.redis.hashes import RedisHashes
from headrace.runtime.checkpoint.checkpoint import Checkpoint, Progress
from headrace.runtime.checkpoint.commit import SlotCommit, commit_to_log
from headrace.runtime.checkpoint.recovery import Changelog, recover_now
from headrace.runtime.names import Names
from headrace.runtime.settings import wall_clock_ms
from headrace.state.records import PART_BYTES, Changes
from headrace.state.slot import Slot
from stack.kafka import Kafka, fetch_jars
from stack.programs import find
from stack.redis import Redis
from tests.cluster.rig import rigged
from tests.harness import Deployment, eventually

pytestmark = pytest.mark.soak

COPY = "CREATE STREAM A (n int, text string); INSERT INTO B SELECT n, text FROM A;"


def test_a_lone_broker_may_be_restarted_at_any_moment(redis_url, tmp_path):
    dice = random.Random(1)
    with Kafka() as broker, rigged(broker.address, redis_url, tmp_path) as rig, rig.under_load():
        for number in range(int(os.environ.get("SOAK_RESTARTS", "20"))):
            time.sleep(dice.random())
            broker.kill() if number % 3 else broker.stop()
            broker.start()
            rig.wait_for_commits()


def test_a_quota_that_slows_a_commit_past_its_time_out_only_slows_the_worker(redis_url, tmp_path):
    count = 12_000
    with Kafka() as broker, Deployment(broker.address, redis_url, tmp_path) as deployment:
        for n in range(count):
            deployment.send("A", {"n": n, "text": "x" * 300}, flush=False)
        deployment.flush()
        tool = [find("java"), "-cp", str(fetch_jars() / "*"), "kafka.admin.ConfigCommand"]
        quota = "--alter --add-config producer_byte_rate=50000 --entity-type clients --entity-default"
        subprocess.run([*tool, "--bootstrap-server", broker.address, *quota.split()], check=True)
        worker = deployment.start_worker(deployment.topology(COPY), "--partitions", 1)
        assert [row["n"] for row in deployment.rows("B", count, timeout_s=600)] == list(range(count))
        assert "a transaction ran out of time" in worker.log


def test_a_tail_of_more_than_512_mb_is_restored():
    names, value, commits, each = Names("large"), b"x" * PART_BYTES, 55, 40
    with (
        Kafka() as broker,
        Redis() as server,
        closing(AdminLog(Connection(broker.address), names.app, "writer")) as log,
        closing(RedisHashes(server.url)) as hashes,
    ):
        log.create_topics([names.changelog_spec(1)])
        changelog = Changelog(names.changelog, log.describe_topics([names.changelog])[names.changelog].incarnation)
        log.watch(changelog.topic)
        log.begin_session(1_000_000)
        slot = Slot(hashes, names.app, 0, 1)
        for number in range(1, commits + 1):
            checkpoint = Checkpoint(number, changelog.incarnation, 0, wall_clock_ms(), "writer", 1, {}, Progress())
            commit = SlotCommit(0, checkpoint, Changes([b"%d:%d" % (number, n) for n in range(each)], [value] * each))
            commit_to_log(log, changelog.topic, [commit], {}, {})
            if number == 1:
                slot.apply(None, commit.encoded, commit.changes)
        assert (commits - 1) * each * len(value) > 512 * 2**20
        assert recover_now(log, changelog, slot, wall_clock_ms()) == commit.encoded
        assert (slot.record_count(), slot.at(commit.encoded).get([b"30:7"])) == (commits * each, [value])


def test_a_transaction_that_hangs_shows_in_the_probe_the_log_and_the_metrics(deployment):
    deployment.create_topic("A")
    worker = deployment.start_worker(deployment.topology(COPY), "--partitions", 1).wait_ready()
    with deployment.transaction(abort=True):
        deployment.send("B", {"n": 0, "text": ""})
        eventually(lambda: "stuck" in worker.get("/readyz")[1], 55, "the probe to fail")
        assert worker.get("/readyz")[0] == 503
        assert f"{deployment.prefix}B partition 0 is stuck" in worker.log
        assert worker.metric("headrace_stuck_partitions", topic=f"{deployment.prefix}B") == 1
    worker.wait_ready()
