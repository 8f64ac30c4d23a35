"""Workers that run ledger.sql under load, and the check that they have kept their promises."""

import json
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from redis import Redis

from headrace.connectors.redis.hashes import RedisHashes
from headrace.errors import Outage
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.state.slot import Slot
from tests.cluster.audit import KEYS, Audit
from tests.cluster.payments import Payments
from tests.harness import Deployment, eventually

LEDGER = Path(__file__).with_name("ledger.sql")
SLOTS = 3
PATIENCE_S = 180
_FLAGS = ["--partitions", SLOTS, "--session-timeout", 3, "--history-wait", 0.2, "-X", "transaction.timeout.ms=5000"]
# Empty fetches would take much of the brokers' time.
_FLAGS += ["-X", "fetch.wait.max.ms=400"]


@contextmanager
def rigged(brokers, redis_url, folder, seed=1, size=3, pause_s=0.1):
    """`size` is the usual number of workers, and `pause_s` the time between bursts of payments."""
    with Deployment(brokers, redis_url, folder) as deployment, closing(Rig(deployment, seed, size, pause_s)) as rig:
        rig.scale_to(size)
        yield rig


class Rig:
    def __init__(self, deployment, seed, size, pause_s):
        self.deployment, self.size, self.workers = deployment, size, []
        self._hashes = RedisHashes(deployment.redis_url)
        self.slots = [Slot(self._hashes, deployment.name, number, SLOTS) for number in range(SLOTS)]
        self.payments = Payments(deployment, seed, pause_s)
        for topic in (*KEYS, deployment.dead_letters):
            deployment.create_topic(topic, SLOTS if topic == "Credits" else 1)
        # The audit reads every row that the view publishes, so the cleaner must leave them alone.
        deployment.create_topic("Receipts", 1, {"cleanup.policy": "compact", "segment.ms": str(10**12)})
        self.audit = Audit(deployment)

    @cached_property
    def redis(self):
        """A client of a single server. It can't read a URL that names Sentinels."""
        return Redis.from_url(self.deployment.redis_url)

    def close(self):
        self.audit.close()
        self._hashes.close()

    def start_worker(self):
        self.workers.append(self._new_worker())

    def _new_worker(self):
        return self.deployment.start_worker(LEDGER, *_FLAGS)

    def scale_to(self, count):
        while len(self.workers) < count:
            self.start_worker()
        while len(self.workers) > count:
            leaving = self.workers.pop(0)
            assert leaving.stop() == 0, leaving.log[-3000:]
        self.wait_until_shared(self.workers)

    def wait_until_shared(self, workers):
        """Until these workers are ready, and own every slot between them."""

        def shared():
            # As a supervisor does.
            self.workers[:] = [self._new_worker() if _found_no_broker(one) else one for one in self.workers]
            statuses = [status_of(worker) for worker in workers]
            owned = [status and status["workers"][0]["ready"] and _owned(status) for status in statuses]
            return all(owned) and sum(owned) == SLOTS

        self.wait_for(shared, "the workers to share the slots")

    def total(self, metric, **labels):
        return sum(worker.metric(metric, **labels) for worker in self.workers)

    def recoveries(self):
        return sum(status_of(worker)["recoveries"] for worker in self.workers)

    def checkpoints(self):
        """The number of each slot's checkpoint in Redis, or 0."""

        def read():
            with suppress(Outage):
                return [slot.checkpoint() for slot in self.slots]

        return [CHECKPOINT_FORMAT.decode(one).number if one else 0 for one in self.wait_for(read, "Redis")]

    def wait_for_commits(self, count=3):
        before = self.checkpoints()
        self.payments.hurry()

        def committed():
            return all(now >= then + count for now, then in zip(self.checkpoints(), before, strict=True))

        self.wait_for(committed, "every slot to commit")

    def wait_for_output(self):
        """Until payments that are yet to be made have given their results."""
        latest = self.payments.count
        self.payments.hurry()
        self.wait_for(lambda: self.audit.has_credited_after(latest), "new results")

    def wait_for(self, condition, what):
        def holds():
            for worker in list(self.workers):
                if worker.process.poll() is not None and worker in self.workers:
                    assert _found_no_broker(worker), worker.log[-3000:]
            return condition()

        return eventually(holds, PATIENCE_S, f"{what}, in {self.deployment.name}")

    @contextmanager
    def under_load(self):
        """Payments flow before, during and after the block. Then each result so far must be there, once."""
        self.payments.start()
        try:
            self.wait_for_output()
            yield
            self.wait_until_shared(self.workers)
            self.wait_for_output()
        finally:
            self.payments.stop()
        self.payments.close_windows()
        self.audit.check()
        self.wait_until_shared(self.workers)

    def finish(self):
        while self.workers:
            assert self.workers.pop().stop() == 0
        self.audit.check_nothing_more()


def status_of(worker):
    """None while it does not listen yet."""
    code, text = worker.get("/api/status")
    return json.loads(text) if code == 200 else None


def _found_no_broker(worker):
    """Whether it gave up at its start. Once it has joined the app, it must wait out any outage."""
    return worker.process.poll() == 1 and " joins " not in worker.log and "Kafka at " in worker.complaint()


def _owned(status):
    return sum(slot["local"] for slot in status["slots"])
