"""Runs `headrace worker` processes, and writes and reads their topics, as a user would."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    OffsetSpec,
    ResourceType,
)
from prometheus_client.parser import text_string_to_metric_families

from stack.server import HOST, free_port, send_signal

ROOT = Path(__file__).parent.parent
# Most tests send history all at once, and need not sit out the wait for more.
_SHORT_WAIT = {"HEADRACE_HISTORY_WAIT": "2"}
HEADRACE = str(Path(sys.executable).with_name("headrace"))


def eventually(condition, timeout_s=60, what=None):
    """Waits until `condition()` is truthy, and returns its value."""
    deadline, pause_s = time.monotonic() + timeout_s, 0.05
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up after {timeout_s} s of waiting for {what or condition}"
        time.sleep(pause_s)
        # Asking takes time from what is waited for.
        pause_s = min(1.2 * pause_s, 0.25)
    return value


def http(url, body=None, headers=None):
    """The status and text of the answer; status 0 if nothing listens."""
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers or {}), timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError as error:
        return 0, str(error)


class Worker:
    """One `headrace` process. `process` is its Popen."""

    def __init__(self, arguments, port, log_file, env=None, program=HEADRACE, folder=None):
        self.url = f"http://{HOST}:{port}"
        self._log_file = log_file
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("HEADRACE_")}
        with log_file.open("wb") as log:
            command = [program, *map(str, arguments)]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=folder, env={**inherited, **_SHORT_WAIT, **(env or {})}
            )

    @property
    def log(self):
        return self._log_file.read_text(errors="replace")

    @property
    def peak_mb(self):
        return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def get(self, path, headers=None):
        return http(self.url + path, headers=headers)

    def wait_ready(self, timeout_s=60):
        def ready():
            assert self.process.poll() is None, f"the worker exited with {self.process.returncode}:\n{self.log}"
            return self.get("/readyz")[0] == 200

        eventually(ready, timeout_s, "the worker to be ready")
        return self

    def metric(self, name, **labels):
        """The sum of the samples that have this name and these labels."""
        status, text = self.get("/metrics")
        assert status == 200, f"{text}\n{self.log}"
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def wait(self, timeout_s=60):
        """The exit status."""
        return self.process.wait(timeout_s)

    def complaint(self):
        """Waits for the worker to give up, and returns its error and hint."""
        assert self.wait() == 1, self.log
        assert "Traceback" not in self.log
        return "error: " + ("\n" + self.log).partition("\nerror: ")[2]

    def stop(self):
        self.process.terminate()
        return self.wait()

    def kill(self):
        self.process.kill()
        self.wait()

    def freeze(self):
        send_signal(self.process, signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Deployment:
    """A unique name and topic prefix, and the workers under it. Topics are named without the prefix.

    `client` is extra librdkafka settings for the test's own clients. Leaving the `with` block kills the workers
    and prints their logs, which pytest shows if the test failed.
    """

    def __init__(self, brokers, redis_url, folder, client=None):
        self.brokers, self.redis_url, self.folder = brokers, redis_url, Path(folder)
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.prefix = f"{self.name}."
        self.dead_letters = f"{self.name}.dead-letters"
        self.client = {"bootstrap.servers": brokers, "log_level": 2, **(client or {})}
        self.admin = AdminClient(self.client)
        self.producer = Producer({**self.client, "enable.idempotence": True, "retry.backoff.ms": 10})
        self.workers = []
        self._topics = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for number, worker in enumerate(self.workers):
            worker.kill()
            print(f"--- worker {number} ---\n{worker.log[-6000:]}")

    def topology(self, text):
        """Saves a program, and returns its path."""
        path = self.folder / f"topology-{uuid.uuid4().hex[:8]}.sql"
        path.write_text(text)
        return path

    def start_worker(self, file, *flags, env=None):
        """Returns at once. A flag given here overrides the default one."""
        port = free_port()
        arguments = ["worker", file, "--brokers", self.brokers, "--redis", self.redis_url, "--name", self.name]
        arguments += ["--topic-prefix", self.prefix, "--http-port", port, *flags]
        return self.launch(arguments, port, env)

    def launch(self, arguments, port, env=None):
        """Runs `headrace` with exactly these arguments."""
        worker = Worker(arguments, port, self.folder / f"{self.name}-worker-{len(self.workers)}.log", env)
        self.workers.append(worker)
        return worker

    def create_topic(self, topic, partitions=1, config=None):
        """Keeps records for ever by default, since tests send old timestamps. A topic that exists is left alone."""
        new = NewTopic(self.prefix + topic, partitions, config={"retention.ms": "-1", **(config or {})})
        try:
            self.admin.create_topics([new])[new.topic].result(60)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise
        eventually(lambda: self.ends_if_led(topic), what=f"topic {topic}")
        self._topics.add(topic)

    def add_partitions(self, topic, total):
        self.admin.create_partitions([NewPartitions(self.prefix + topic, total)])[self.prefix + topic].result(60)
        eventually(lambda: len(self.ends_if_led(topic) or ()) == total, what=f"the new partitions of {topic}")
        self.producer.list_topics(self.prefix + topic, timeout=30)

    def set_topic(self, topic, setting, value):
        entry = ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, self.prefix + topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result(60)
        eventually(lambda: self.admin.describe_configs([resource])[resource].result(60)[setting].value == value)

    def delete_before(self, topic, offset, partition=0):
        """As retention would."""
        [deleted] = self.admin.delete_records([TopicPartition(self.prefix + topic, partition, offset)]).values()
        deleted.result(60)

    def partitions(self, topic):
        return list(self.admin.list_topics(self.prefix + topic, timeout=30).topics[self.prefix + topic].partitions)

    def send(self, topic, value, *, flush=True, **record):
        """Sends bytes and None as they are, and all else as JSON. Also takes key, partition, timestamp, headers."""
        if topic not in self._topics:
            self.create_topic(topic)
        payload = value if value is None or isinstance(value, bytes) else json.dumps(value)
        self.producer.produce(self.prefix + topic, payload, on_delivery=_raise_if_failed, **record)
        if flush:
            self.flush()

    def send_events(self, events):
        """Sends the lines of an event file, as dicts. A line may add `key` and `partition`."""
        for event in events:
            if "stream" in event:
                placing = {name: event[name] for name in ("key", "partition") if name in event}
                self.send(event["stream"], event["data"], timestamp=event["time"], flush=False, **placing)
        self.flush()

    @contextmanager
    def transaction(self, *, abort=False):
        """What is sent in the block shows at its end, all at once, or never."""
        plain = self.producer
        self.producer = Producer({**self.client, "transactional.id": f"{self.name}-sender", "retry.backoff.ms": 10})
        try:
            self.producer.init_transactions(60)
            self.producer.begin_transaction()
            yield
            self.flush()
            (self.producer.abort_transaction if abort else self.producer.commit_transaction)(60)
        finally:
            self.producer = plain

    def flush(self):
        assert self.producer.flush(60) == 0, "the broker did not take every record"

    def records(self, topic, count, timeout_s=60, linger_s=0.5):
        """Committed records from the start: waits for `count`, then `linger_s` more to catch one too many."""
        deadline = time.monotonic() + timeout_s
        records = []

        def read():
            records.extend(record for record in consumer.consume(10_000, 0.05) if not record.error())

        with closing(self._consumer(topic, timeout_s)) as consumer:
            while len(records) < count:
                assert time.monotonic() < deadline, f"{topic} has {len(records)} of {count} records after {timeout_s} s"
                read()
            deadline = time.monotonic() + linger_s
            while time.monotonic() < deadline:
                read()
        return records

    def all_records(self, topic, timeout_s=60):
        """The committed records up to the present end. It waits for open transactions."""
        records, reached, ends = [], {}, self.ends(topic)

        def read():
            for record in consumer.consume(100_000, 0.05):
                if not record.error():
                    records.append(record)
                elif record.error().code() == KafkaError._PARTITION_EOF:
                    reached[record.partition()] = record.offset()
            return all(reached.get(number, 0) >= end for number, end in ends.items())

        with closing(self._consumer(topic, timeout_s)) as consumer:
            eventually(read, timeout_s, f"the end of {topic}")
        return records

    def ends(self, topic):
        """By partition, with commit markers and the records of open transactions."""
        asked = {TopicPartition(self.prefix + topic, number): OffsetSpec.latest() for number in self.partitions(topic)}
        answers = self.admin.list_offsets(asked, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=30)
        return {one.partition: answer.result().offset for one, answer in answers.items()}

    def stays_unwritten(self, duration_s):
        """Whether no topic under the prefix grows in this time."""
        names = self.admin.list_topics(timeout=30).topics
        topics = [name.removeprefix(self.prefix) for name in names if name.startswith(self.prefix)]
        before = list(map(self.ends, topics))
        time.sleep(duration_s)
        return list(map(self.ends, topics)) == before

    def rows(self, topic, count, **waits):
        """The values of `records`, parsed as JSON."""
        return [json.loads(record.value()) for record in self.records(topic, count, **waits)]

    def ends_if_led(self, topic):
        """`ends`, or False while a partition has no leader."""
        with suppress(KafkaException):
            ends = self.partitions(topic) and self.ends(topic)
            # A leader that has not answered gives a negative offset, and no error.
            return ends and min(ends.values()) >= 0 and ends
        return False

    def _consumer(self, topic, timeout_s):
        partitions = eventually(lambda: self.partitions(topic), timeout_s, f"topic {topic}")
        settings = {"group.id": f"{self.name}-reader", "enable.auto.commit": False, "isolation.level": "read_committed"}
        settings |= {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        consumer = Consumer({**self.client, **settings})
        consumer.assign([TopicPartition(self.prefix + topic, partition, OFFSET_BEGINNING) for partition in partitions])
        return consumer


def _raise_if_failed(error, _record):
    if error:
        raise KafkaException(error)
