"""Three workers that run ledger.sql under load, and the check that they have kept their promises."""

import json
from contextlib import contextmanager
from pathlib import Path

from redis import Redis

from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from tests.cluster.payments import Payments
from tests.cluster.reference import assert_same, from_file
from tests.harness import Deployment, eventually

LEDGER = Path(__file__).with_name("ledger.sql")
SLOTS = 3
_KEYS = {"Debits": "payer", "Credits": "payee", "Statements": "payee"}
_FLAGS = ["--partitions", SLOTS, "--session-timeout", 3, "-X", "transaction.timeout.ms=5000"]


@contextmanager
def rigged(brokers, redis_url, folder, seed=1):
    with Deployment(brokers, redis_url, folder) as deployment:
        rig = Rig(deployment, seed)
        rig.scale_to(3)
        yield rig


class Rig:
    def __init__(self, deployment, seed):
        self.deployment, self.workers = deployment, []
        self.redis = Redis.from_url(deployment.redis_url)
        self._payments = Payments(deployment, seed)
        # A result bears its event's time, so the default retention would soon delete these.
        for topic in _KEYS:
            deployment.create_topic(topic, SLOTS)

    def scale_to(self, count):
        while len(self.workers) < count:
            self.workers.append(self.deployment.start_worker(LEDGER, *_FLAGS))
        while len(self.workers) > count:
            assert self.workers.pop(0).stop() == 0
        self.wait_until_shared(self.workers)

    def replace_a_worker(self):
        self.workers.pop(0).kill()
        self.scale_to(3)

    def wait_until_shared(self, workers):
        """Until these workers are ready, and own every slot between them."""

        def shared():
            owned = [worker.wait_ready(120).metric("headrace_slot_owned") for worker in workers]
            return sum(owned) == SLOTS and all(owned)

        eventually(shared, 120, "the workers to share the slots")

    def total(self, metric, **labels):
        return sum(worker.metric(metric, **labels) for worker in self.workers)

    def checkpoints(self):
        """The number of each slot's checkpoint in Redis, or 0."""
        stored = (self.redis.hget(f"{self.deployment.name}:slot:{slot}", "checkpoint") for slot in range(SLOTS))
        return [CHECKPOINT_FORMAT.decode(one).number if one else 0 for one in stored]

    def wait_for_commits(self, count=3):
        before = self.checkpoints()

        def committed():
            self._assert_running()
            return all(now >= then + count for now, then in zip(self.checkpoints(), before, strict=True))

        eventually(committed, 120, "every slot to commit")

    @contextmanager
    def under_load(self):
        """Payments flow before, during and after the block. Then all results so far must be the file runner's."""
        self._payments.start()
        try:
            self.wait_for_commits()
            yield
            self.wait_until_shared(self.workers)
            self.wait_for_commits()
        finally:
            self._payments.stop()
        self._check()

    def _check(self):
        deployment = self.deployment
        last_id = self._payments.close_windows()
        sent = sorted(deployment.all_records("Payments"), key=lambda record: record.timestamp())
        torn = [record.value() for record in sent if record.value().startswith(b"torn")]
        events = [
            {"stream": "Payments", "time": record.timestamp()[1], "data": json.loads(record.value())}
            for record in sent
            if not record.value().startswith(b"torn")
        ]
        assert events[-1]["data"]["id"] == last_id
        expected = from_file(LEDGER, events, deployment.folder)
        for topic, field in _KEYS.items():
            assert_same(deployment, topic, expected[topic], field)
        letters = deployment.records(deployment.dead_letters, len(torn), linger_s=0.2)
        assert sorted(letter.value() for letter in letters) == sorted(torn)
        self._assert_running()

    def _assert_running(self):
        for worker in self.workers:
            assert worker.process.poll() is None, worker.log
