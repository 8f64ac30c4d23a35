"""A steady load for ledger.sql."""

import json
import random
import threading
import time

from confluent_kafka import KafkaException, Producer

from tests.cluster.reference import YEAR_MS

PARTITIONS = 4
_PAYMENTS_A_BURST = 25
# Far longer than any test is silent, so that time never drifts past a payment that is still to come.
_BURST_GAP_MS = 600_000


class Payments:
    """Each burst is a transaction, so no partition looks idle while an earlier payment is on its way to it.

    Most bursts hold a record that is no JSON. Some are aborted, and one may be lost with its broker: the topic says
    what was sent. `count` is the id of the latest payment.
    """

    def __init__(self, deployment, seed, pause_s):
        self._deployment, self._random, self._pause_s = deployment, random.Random(seed), pause_s
        self._time_ms, self.count = time.time_ns() // 1_000_000 - YEAR_MS, 0
        self._producer = self._thread = None
        self._stopping, self._hurried = threading.Event(), threading.Event()
        deployment.create_topic("Payments", PARTITIONS)

    def start(self):
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        self.hurry()
        if self._thread:
            self._thread.join()

    def hurry(self):
        """The next burst does not wait for its time."""
        self._hurried.set()

    def close_windows(self):
        """Moves time on with a payment that the queries filter out."""
        assert any(self._send([self._payment(amount=0)]) for _ in range(20)), "the broker takes no transaction"

    def _run(self):
        while not self._stopping.is_set():
            self._hurried.clear()
            burst = [self._payment(self._random.randint(1, 999)) for _ in range(_PAYMENTS_A_BURST)]
            burst += [f"torn {self.count}"] * (self._random.random() < 0.7)
            aborts = self._random.random() < 0.05
            if self._send(burst, abort=aborts) and not aborts:
                self._hurried.wait(self._pause_s)

    def _payment(self, amount):
        self.count += 1
        payer, payee = f"payer-{self._random.randrange(60)}", f"payee-{self._random.randrange(20)}"
        return json.dumps({"id": self.count, "payer": payer, "payee": payee, "amount": amount})

    def _send(self, values, abort=False):
        deployment = self._deployment
        self._time_ms += _BURST_GAP_MS
        try:
            if self._producer is None:
                settings = {"transactional.id": f"{deployment.name}-load", "retry.backoff.ms": 10, "log_level": 0}
                settings |= {"reconnect.backoff.max.ms": 500, "transaction.timeout.ms": 10_000}
                self._producer = Producer({**deployment.client, **settings})
                self._producer.init_transactions(10)
            self._producer.begin_transaction()
            for value in values:
                self._time_ms += self._random.randint(1, 4000)
                partition = self._random.randrange(PARTITIONS)
                self._producer.produce(deployment.prefix + "Payments", value, None, partition, timestamp=self._time_ms)
            self._producer.flush(10)
            (self._producer.abort_transaction if abort else self._producer.commit_transaction)(10)
        except (KafkaException, SystemError):
            self._producer = None
        return self._producer is not None
