"""The ceiling: a loop over confluent-kafka written for one job, with transactions, a changelog and Redis.

It has no group membership, recovery, timers or handling of bad records.
"""

import gc
import sys
import time
from collections.abc import Callable
from typing import Final

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic
from redis import Redis

_PARTITIONS: Final = 6


class Login(msgspec.Struct, gc=False):
    userID: str
    succeeded: bool


class Outcome(msgspec.Struct, gc=False):
    userID: str
    outcome: str


class Alert(msgspec.Struct, gc=False):
    userID: str
    failures: int


decode: Final = msgspec.json.Decoder(Login).decode
encode: Final = msgspec.json.Encoder().encode
pack: Final = msgspec.msgpack.Encoder().encode

# The user's failures in a row, and those of them that have changed since the last commit.
failures: Final[dict[str, int]] = {}
changed: Final[set[str]] = set()


def map_logins(messages: list[Message], produce: Callable[..., None], output: str) -> None:
    for message in messages:
        login = decode(message.value())  # type: ignore[arg-type]
        outcome = Outcome(login.userID, "accepted" if login.succeeded else "refused")
        produce(output, encode(outcome), login.userID, timestamp=message.timestamp()[1])


def alert_on_logins(messages: list[Message], produce: Callable[..., None], output: str) -> None:
    rows = [(one.timestamp()[1], one.partition(), one.offset(), decode(one.value())) for one in messages]  # type: ignore[arg-type]
    rows.sort()
    for time_ms, _, _, login in rows:
        user = login.userID
        failures[user] = count = 0 if login.succeeded else failures.get(user, 0) + 1
        changed.add(user)
        if count >= 3:
            produce(output, encode(Alert(user, 3)), user, timestamp=time_ms)


def main(workload: str, name: str, brokers: str, prefix: str, output: str, commit_ms: str, redis_url: str) -> None:
    gc.disable()
    process = {"map": map_logins, "logins": alert_on_logins}[workload]
    changelog, redis = f"{name}.changelog", Redis.from_url(redis_url)
    client = {"bootstrap.servers": brokers, "retry.backoff.ms": 10, "socket.nagle.disable": True}
    admin = AdminClient({"bootstrap.servers": brokers})
    admin.create_topics([NewTopic(changelog, _PARTITIONS, config={"cleanup.policy": "compact"})])[changelog].result()
    consumer = Consumer({**client, "group.id": name, "enable.auto.commit": False, "fetch.queue.backoff.ms": 10})
    inputs = [TopicPartition(f"{prefix}Logins", number, OFFSET_BEGINNING) for number in range(_PARTITIONS)]
    sending = {"partitioner": "murmur2_random", "delivery.report.only.error": True, "queue.buffering.max.messages": 0}
    producer = Producer({**client, **sending, "linger.ms": 50, "transactional.id": name})
    producer.init_transactions()
    producer.list_topics()
    consumer.assign(inputs)
    while True:
        producer.begin_transaction()
        due_s = time.monotonic() + int(commit_ms) / 1000
        while time.monotonic() < due_s:
            process(consumer.consume(5000, 0.05), producer.produce, output)
        entries = {user: pack(failures[user]) for user in changed}
        changed.clear()
        for user, entry in entries.items():
            producer.produce(changelog, entry, user)
        producer.send_offsets_to_transaction(consumer.position(inputs), consumer.consumer_group_metadata())
        producer.commit_transaction()
        if entries:
            redis.hset(name, mapping=entries)  # type: ignore[arg-type]


if __name__ == "__main__":
    main(*sys.argv[1:])
