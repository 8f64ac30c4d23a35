"""Membership and transactions on a real broker."""

import gc
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import count, repeat
from operator import length_hint
from threading import Thread
from typing import Any, Final

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from headrace.connectors.kafka.admin import REQUEST_TIMEOUT_S, KafkaAdmin, ask_for_leaders
from headrace.connectors.kafka.config import ONE_REQUEST_IN_FLIGHT, Connection
from headrace.connectors.kafka.contact import Contact, answers
from headrace.connectors.kafka.errors import explained
from headrace.connectors.kafka.groups import KeepAlive, RebalanceTimeout
from headrace.connectors.kafka.log import BYTES_A_PARTITION_FETCH, Aborted, Outgoing, Partition, Regrouped
from headrace.connectors.kafka.reader import KafkaReader
from headrace.connectors.kafka.rights import Right, transaction_right
from headrace.connectors.kafka.timeout import USUAL_MS, TransactionTimeout
from headrace.errors import HeadraceError, Outage

_MARKER_TIMEOUT_S: Final = 1
_QUEUE_BYTES: Final = 16 * 2**20
_MARKER_PREFIX: Final = "checkpoint "
_GROUP_CHANGED: Final = {KafkaError.ILLEGAL_GENERATION, KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS}
# The client raises the second when a fatal error and a delivery report come in one poll.
_PRODUCER_ERRORS: Final = (KafkaException, SystemError)
_PRODUCER_DEFAULTS: Final = {
    "linger.ms": 20,
    "queue.buffering.max.messages": 200_000,
    **ONE_REQUEST_IN_FLIGHT,
}
_PRODUCER_FIXED: Final = {
    "partitioner": "murmur2_random",
    "delivery.report.only.error": True,
    # The worker holds each record to its own topic's limit.
    "message.max.bytes": 64 * 2**20,
}


class KafkaLog(KafkaAdmin):
    """Implements `Log`."""

    def __init__(self, connection: Connection, group: str, worker_id: str, session_timeout_ms: int = 10_000) -> None:
        super().__init__(connection, group)
        self._worker_id = worker_id
        self._changelog = ""
        self._readers: list[KafkaReader] = []
        self._session_timeout_ms = session_timeout_ms
        self._rebalance_timeout = RebalanceTimeout(session_timeout_ms)
        # A user who sets it gets just that: one limit for a rebalance and for a loop that is held.
        self._manages_poll_interval = "max.poll.interval.ms" not in connection.options
        self._keep_alive: KeepAlive | None = None
        self._member, self._contact = self._new_member(), Contact()
        self._grants: dict[int, int] = {}
        self._grant_numbers = count(1)
        self._before_revoke: Callable[[], None] = lambda: None
        self._credentials: Any = None
        self._rebalanced = self._has_joined = self._was_dropped = False
        self._producer: Producer | None = None
        self._queue_bytes = _QUEUE_BYTES
        self._in_transaction = False
        self._undelivered: Any = None
        self._written_topics: set[str] = set()
        usual_ms = str(connection.options.get("transaction.timeout.ms", USUAL_MS))
        if not usual_ms.isdecimal():
            raise HeadraceError(f"transaction.timeout.ms is a number of milliseconds, not '{usual_ms}'")
        self._timeout = TransactionTimeout(int(usual_ms))

    def reader(self) -> KafkaReader:
        reader = KafkaReader(self._connection, self._group)
        self._readers = [*(one for one in self._readers if not one.is_closed), reader]
        return reader

    def join(self, changelog: str) -> None:
        self._changelog = changelog
        self._member.subscribe([changelog], on_assign=self._granted, on_revoke=self._revoked, on_lost=self._lost)
        if self._manages_poll_interval:
            self._keep_alive = KeepAlive(self._member, self._rebalance_timeout.is_worth_waiting_for)

    def join_anew(self) -> None:
        self._close_member()
        self._grants.clear()
        self._member = self._new_member()
        self.join(self._changelog)

    def watch(self, changelog: str) -> None:
        """Name the changelog without joining, for a tool that works on a stopped app."""
        self._changelog = changelog
        self._credentials = self._member.consumer_group_metadata()

    def poll_group(self, before_revoke: Callable[[], None]) -> Mapping[int, int]:
        # While no client gets an answer, the brokers are away, and the group may yet keep this member.
        if self._contact.is_lost(self._member, self._changelog) and answers(self._admin, self._changelog):
            self.join_anew()
        self._before_revoke = before_revoke
        self._rebalanced, self._was_dropped = True, False
        self._rebalance_timeout.note_poll()
        # A dropped member's credentials go blank, and the broker does not check blank ones. So they are taken before
        # a poll that shows no change: then they are those under which the slots were held.
        while self._rebalanced:
            self._rebalanced = False
            self._credentials = self._member.consumer_group_metadata()
            message = self._member.poll(0)
            if message is not None:
                self._rebalanced = True
                if error := message.error():
                    problem = self._explained(error, f"admit this worker to the group {self._group}")
                    if error.fatal() or not isinstance(problem, Outage):
                        raise HeadraceError(problem.message, problem.hint)
        # The commit before a revocation may have been the slow one.
        self._rebalance_timeout.note_poll()
        if self._was_dropped and self._manages_poll_interval and self._rebalance_timeout.note_loss():
            self.join_anew()
        return dict(self._grants)

    def has_joined(self) -> bool:
        return self._has_joined

    def marker(self, slot: int) -> int | None:
        try:
            [found] = self._member.committed([TopicPartition(self._changelog, slot)], _MARKER_TIMEOUT_S)
            if found.error:
                raise KafkaException(found.error)
        except KafkaException as error:
            problem = self._explained(error.args[0], f"settle the last commit of slot {slot} yet")
            problem.hint = (
                problem.hint or "if this lasts, a transaction or the group hangs in the broker: see docs/guarantees.md"
            )
            raise problem from None
        number = (found.metadata or "").removeprefix(_MARKER_PREFIX)
        return int(number) if number.isdecimal() else None

    def begin_session(self, batch_bytes: int) -> None:
        self._drop_producer()
        # A traceback may hold the last producer, with its threads and sockets, and the collector runs rarely.
        gc.collect()
        fixed = {
            "transactional.id": f"{self._group}-{self._worker_id}",
            "transaction.timeout.ms": self._timeout.for_new_producer(),
            "on_delivery": self._not_delivered,
        }
        # A record that is larger than the whole queue would wait for room for ever.
        self._queue_bytes = max(
            [_QUEUE_BYTES, *(int(known.config["max.message.bytes"]) for known in self._limits.values())]
        )
        sizes = {
            "batch.size": min(batch_bytes, BYTES_A_PARTITION_FETCH),
            "queue.buffering.max.kbytes": self._queue_bytes // 1024,
        }
        producer = self._connection.client(Producer, _PRODUCER_DEFAULTS | sizes, _PRODUCER_FIXED | fixed)
        if self._changelog:
            # The first answer may leave the client with no connection, as it moves from the bootstrap address.
            ask_for_leaders(producer, self._changelog)
            ask_for_leaders(producer, self._changelog)
        try:
            # The id is the same as before, so this also settles the last producer's transaction.
            producer.init_transactions(REQUEST_TIMEOUT_S)
        except KafkaException as error:
            raise self._explained(error.args[0], "start transactions") from None
        self._producer, self._undelivered = producer, None

    def send(self, topic: str, records: Outgoing) -> None:
        self._written_topics.add(topic)
        total = len(records.values)
        # librdkafka takes 0 for "now".
        times_ms = records.times_ms if all(records.times_ms) else [time_ms or 1 for time_ms in records.times_ms]
        columns = records.values, records.keys, records.partitions, times_ms, records.headers or [None] * total
        try:
            producer, done = self._open(), 0
            while done < total:
                values, keys, partitions, times, headers = (iter(one[done:] if done else one) for one in columns)
                # Positional, since parsing keywords would add a third to the call. The two Nones are callbacks.
                arguments = repeat(topic), values, keys, partitions, repeat(None), repeat(None), times, headers
                try:
                    deque(map(producer.produce, *arguments), maxlen=0)
                    # This frees the records that have been delivered, while their memory is in the CPU's cache.
                    producer.poll(0)
                    return
                except BufferError:
                    done = total - length_hint(values) - 1
                    if len(records.values[done] or b"") > self._queue_bytes:
                        raise Aborted(f"the size limit of {topic} has been raised") from None
                    producer.poll(0.01)
        except _PRODUCER_ERRORS as error:
            raise self._failed(error) from None

    def commit(
        self, offsets: Mapping[Partition, int], markers: Mapping[int, int], meanwhile: Iterable[object] = ()
    ) -> None:
        notes = {(self._changelog, slot): f"{_MARKER_PREFIX}{number}" for slot, number in markers.items()}
        positions = [
            TopicPartition(*partition, offset, notes.get(partition, "")) for partition, offset in offsets.items()
        ]
        work = iter(meanwhile)
        try:
            producer = self._open()
            patience_s = max(REQUEST_TIMEOUT_S, self._timeout.current_ms / 1000)
            if positions:
                # librdkafka ignores this call's time-out while the group's coordinator is down. A call that is left
                # behind does no harm: it never commits, and the next producer fences its own.
                send_offsets = partial(producer.send_offsets_to_transaction, positions, self._credentials, patience_s)
                self._call_beside(send_offsets, patience_s, work)
            self._call_beside(partial(producer.commit_transaction, patience_s), None, work)
        except _PRODUCER_ERRORS as error:
            raise self._failed(error, {topic for topic, _ in offsets}) from None
        self._in_transaction = False
        self._timeout.note_commit()

    def close(self) -> None:
        self._drop_producer()
        self._close_member()
        super().close()

    def _new_member(self) -> Consumer:
        defaults = {
            "heartbeat.interval.ms": min(500, self._session_timeout_ms // 4),
            "max.poll.interval.ms": self._rebalance_timeout.current_ms,
            "client.id": self._worker_id,
        }
        fixed = {
            "group.id": self._group,
            "group.protocol": "classic",
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": self._session_timeout_ms,
            "enable.auto.commit": False,
            # This is what makes `committed` wait for an open transaction.
            "isolation.level": "read_committed",
        }
        return self._connection.client(Consumer, defaults, fixed)

    def _close_member(self) -> None:
        self._before_revoke = lambda: None
        if self._keep_alive:
            self._keep_alive.stop()
        self._member.close()

    def _work_until(self, is_answered: Callable[[], bool]) -> None:
        for reader in self._readers:
            while not (reader.is_closed or is_answered()) and reader.read_ahead():
                pass

    def _call_beside(self, call: Callable[[], None], patience_s: float | None, work: Iterator[object]) -> None:
        """Make one of the producer's blocking calls in a thread, and take steps of `work` until it returns."""
        # Not the exception, whose traceback would keep a dropped producer alive.
        outcome = [KafkaError(KafkaError._TIMED_OUT)]

        def make_call() -> None:
            try:
                call()
                outcome.clear()
            except KafkaException as error:
                outcome[:] = error.args[:1]
            except SystemError:
                outcome[:] = [KafkaError(KafkaError._FATAL)]

        thread = Thread(target=make_call, name="commit", daemon=True)
        thread.start()
        try:
            for _ in work:
                if not thread.is_alive():
                    break
            self._work_until(lambda: not thread.is_alive())
        finally:
            thread.join(patience_s)
        if errors := outcome.copy():
            raise KafkaException(errors[0])

    def _open(self) -> Producer:
        if self._producer is None:
            raise Aborted("the producer has not been started")
        if not self._in_transaction:
            self._producer.begin_transaction()
            self._in_transaction = True
            self._timeout.note_begin()
        return self._producer

    def _failed(self, raised: Exception, read_topics: Collection[str] = ()) -> HeadraceError:
        """Committing an offset takes the right to read its topic."""
        error = raised.args[0] if isinstance(raised, KafkaException) else KafkaError(KafkaError._FATAL)
        if self._producer is not None:
            with suppress(*_PRODUCER_ERRORS):
                self._producer.poll(0)
        cause, topic = self._undelivered or (error, None)
        needs = [Right("topic", topic, "Write")] if topic else []
        if not topic and cause.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            # A transaction's error does not say which topic was refused.
            writes = [Right("topic", one, "Write") for one in sorted(self._written_topics)]
            needs = self.missing_rights([*writes, *(Right("topic", one, "Read") for one in sorted(read_topics))])
        problem = self._explained(cause, f"write to {topic}" if topic else "commit", *needs)
        # Readers wait behind the open transaction, and this worker may not get as far as a new session.
        was_open = self._in_transaction
        self._drop_producer()
        if was_open:
            self._timeout.note_failure()
        if cause.code() in _GROUP_CHANGED:
            return Regrouped("the group changed during a commit")
        return Aborted(problem.message) if isinstance(problem, Outage) else problem

    def _explained(self, error: Any, doing: str, *needs: Right) -> HeadraceError:
        always = Right("group", self._group, "Read"), transaction_right(self._group)
        return explained(self._connection, error, doing, *needs, *always)

    def _drop_producer(self) -> None:
        if self._producer is not None and self._in_transaction:
            with suppress(*_PRODUCER_ERRORS):
                self._producer.abort_transaction(1)
        self._producer, self._in_transaction = None, False

    def _not_delivered(self, error: Any, message: Any) -> None:
        if (
            error
            and not self._undelivered
            and error.code() not in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT)
        ):
            self._undelivered = error, message.topic()

    def _granted(self, member: Consumer, partitions: list[TopicPartition]) -> None:
        member.incremental_assign(partitions)
        member.pause(partitions)
        self._grants.update((partition.partition, next(self._grant_numbers)) for partition in partitions)
        self._rebalanced = self._has_joined = True

    def _revoked(self, _member: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions:
            self._before_revoke()
        self._give_up(partitions)

    def _lost(self, _member: Consumer, partitions: list[TopicPartition]) -> None:
        self._was_dropped = True
        self._give_up(partitions)

    def _give_up(self, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            self._grants.pop(partition.partition, None)
        self._rebalanced = True
