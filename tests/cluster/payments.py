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

    Most bursts hold a record that is no JSON. A burst may be lost with its broker: the topic says what was sent.
    """

    def __init__(self, deployment, seed):
        self._deployment, self._random = deployment, random.Random(seed)
        self._time_ms, self._count = time.time_ns() // 1_000_000 - YEAR_MS, 0
        self._producer = self._thread = None
        self._stopping = threading.Event()
        deployment.create_topic("Payments", PARTITIONS)

    def start(self):
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self):
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def close_windows(self):
        """Moves time on with a payment that the queries filter out, and returns its id."""
        last = self._payment(amount=0)
        assert any(self._send([last]) for _ in range(10)), "the broker takes no transaction"
        return self._count

    def _run(self):
        while not self._stopping.wait(0.1):
            burst = [self._payment(self._random.randint(1, 999)) for _ in range(_PAYMENTS_A_BURST)]
            self._send(burst + [f"torn {self._count}"] * (self._random.random() < 0.7))

    def _payment(self, amount):
        self._count += 1
        payer, payee = f"payer-{self._random.randrange(60)}", f"payee-{self._random.randrange(20)}"
        return json.dumps({"id": self._count, "payer": payer, "payee": payee, "amount": amount})

    def _send(self, values):
        deployment = self._deployment
        self._time_ms += _BURST_GAP_MS
        try:
            if self._producer is None:
                settings = {"transactional.id": f"{deployment.name}-load", "retry.backoff.ms": 10, "log_level": 0}
                self._producer = Producer({**deployment.client, **settings, "reconnect.backoff.max.ms": 500})
                self._producer.init_transactions(10)
            self._producer.begin_transaction()
            for value in values:
                self._time_ms += self._random.randint(1, 4000)
                partition = self._random.randrange(PARTITIONS)
                self._producer.produce(deployment.prefix + "Payments", value, None, partition, timestamp=self._time_ms)
            self._producer.commit_transaction(10)
        except KafkaException:
            self._producer = None
        return self._producer is not None
