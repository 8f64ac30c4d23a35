"""Three Kafka brokers that replicate every topic. Each is a controller too, so any one may be lost."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from stack.kafka import Kafka

_REPLICATED = {
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
    "offsets.topic.replication.factor": "3",
    "transaction.state.log.min.isr": "2",
    "transaction.state.log.replication.factor": "3",
}
# A lost broker is noticed within seconds, and one that is back soon leads again.
_QUICK_FAILOVER = {
    "broker.session.timeout.ms": "3000",
    "leader.imbalance.check.interval.seconds": "10",
    "replica.fetch.backoff.ms": "200",
    "replica.lag.time.max.ms": "6000",
}
# The three share one machine's cores.
_FEW_THREADS = {"num.network.threads": "1", "num.io.threads": "2", "group.coordinator.threads": "1"}


class KafkaCluster:
    """Use it in a `with` block. `brokers` is by node id."""

    def __init__(self) -> None:
        settings = _REPLICATED | _QUICK_FAILOVER | _FEW_THREADS
        self.brokers = {n: Kafka(settings={**settings, "node.id": str(n)}) for n in (1, 2, 3)}
        self.address = ",".join(broker.address for broker in self.brokers.values())
        voters = ",".join(f"{number}@{broker.controller}" for number, broker in self.brokers.items())
        for broker in self.brokers.values():
            broker.settings["controller.quorum.voters"] = voters

    def start(self, numbers: Iterable[int]) -> None:
        """Side by side, since none is ready until most of the controllers are up."""
        with ThreadPoolExecutor() as threads:
            list(threads.map(Kafka.start, [self.brokers[number] for number in numbers]))

    def __enter__(self) -> Self:
        try:
            self.start(self.brokers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.brokers.values():
            broker.discard()
