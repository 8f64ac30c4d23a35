"""A Kafka broker in KRaft mode, run on Java from the jars on Maven Central."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from stack.programs import CACHE, find, maven_jars
from stack.server import HOST, Server, StartFailed, free_port

# 4.4.0 is not sound as a lone broker: on a restart it can skip the markers of a transaction. See docs/guarantees.md.
VERSION = "4.1.1"
_CLUSTER_ID = "aGVhZHJhY2Utc3RhY2stMQ"
# Two things that every start would work out again, and that together take over half of its CPU time.
_BLANK_DATA = CACHE / f"kafka-{VERSION}-blank"
_CLASS_ARCHIVE = CACHE / f"kafka-{VERSION}.jsa"

# Everything but addresses and folders. docker-compose.yml sets the same, and a test holds the two together.
SETTINGS = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "offsets.topic.num.partitions": "4",
    "offsets.topic.replication.factor": "1",
    # Only full segments are compacted, and offsets that are slow to load can hang a restart. See docs/guarantees.md.
    "offsets.topic.segment.bytes": "2097152",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "4",
    "transaction.state.log.replication.factor": "1",
}
# Results bear their events' times, which in tests are old, so the usual week's retention would delete them mid-test.
KEEP_RECORDS = {"log.retention.ms": "-1"}

QUICK_START_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xms256m"]
_LOG_FLAGS = [
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]


def fetch_jars() -> Path:
    return maven_jars("kafka", VERSION)


class Kafka(Server):
    """`settings` are broker properties. `users` (name to password) turns on SASL/PLAIN at `address`.

    `quick_start` leaves out the JVM's optimising compiler. Turn it off to measure throughput.
    """

    name = "kafka"
    ready_line = "Kafka Server started"

    def __init__(
        self,
        port: int | None = None,
        *,
        settings: Mapping[str, str] | None = None,
        users: Mapping[str, str] | None = None,
        quick_start: bool = True,
    ) -> None:
        super().__init__(port)
        self.address = f"{HOST}:{self.port}"
        self.java_flags = ["-Xmx1g", *_LOG_FLAGS, *(QUICK_START_FLAGS if quick_start else [])]
        if quick_start and _CLASS_ARCHIVE.exists():
            self.java_flags.append(f"-XX:SharedArchiveFile={_CLASS_ARCHIVE}")
        self.controller, internal = f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
        client_protocol = "SASL_PLAINTEXT" if users else "PLAINTEXT"
        self.settings = {
            **SETTINGS,
            **KEEP_RECORDS,
            "listeners": f"CLIENT://{self.address},INTERNAL://{internal},CONTROLLER://{self.controller}",
            "listener.security.protocol.map": f"CLIENT:{client_protocol},INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "INTERNAL",
            "controller.quorum.voters": f"1@{self.controller}",
            "log.dirs": str(self.folder / "data"),
            # After a kill, the controller refuses the new broker until the old one's session has lapsed.
            "broker.heartbeat.interval.ms": "500",
            "broker.session.timeout.ms": "6000",
            "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
            **(_sasl_plain(users) if users else {}),
            **(settings or {}),
        }

    def listen(self, name: str, protocol: str, settings: Mapping[str, str]) -> str:
        """Adds a listener with these settings of its own, and returns its address. Call it before the start."""
        address = f"{HOST}:{free_port()}"
        self.settings["listeners"] += f",{name}://{address}"
        self.settings["listener.security.protocol.map"] += f",{name}:{protocol}"
        self.settings |= {f"listener.name.{name.lower()}.{key}": value for key, value in settings.items()}
        return address

    def prepare(self) -> list[str]:
        java = [find("java"), *self.java_flags, "-cp", str(fetch_jars() / "*")]
        properties = self.folder / "server.properties"
        write_properties(self.settings, properties)
        if not _BLANK_DATA.exists():
            self._format_blank_data(java)
        if not (self.folder / "data").exists():
            shutil.copytree(_BLANK_DATA, self.folder / "data")
            identity = {"version": "1", "cluster.id": _CLUSTER_ID, "node.id": self.settings["node.id"]}
            write_properties(identity, self.folder / "data" / "meta.properties")
        return [*java, "kafka.Kafka", str(properties)]

    def _format_blank_data(self, java: list[str]) -> None:
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            data, properties = Path(scratch, "data"), Path(scratch, "server.properties")
            write_properties({**self.settings, "log.dirs": str(data)}, properties)
            command = [*java, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", str(properties)]
            formatted = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if formatted.returncode:
                raise StartFailed(f"Kafka, which needs Java 17 or later, could not format its log:\n{formatted.stdout}")
            # Another process may have got there first.
            with suppress(OSError):
                data.rename(_BLANK_DATA)


def archive_classes() -> None:
    """Runs a broker once, so that the JVM saves the classes that it loads. Later brokers map them in."""
    if not _CLASS_ARCHIVE.exists():
        broker = Kafka()
        archive = broker.folder / "classes.jsa"
        broker.prepare()
        broker.java_flags.append(f"-XX:ArchiveClassesAtExit={archive}")
        with broker:
            broker.stop()
            if archive.exists():
                Path(shutil.move(archive, _CLASS_ARCHIVE.with_suffix(".part"))).rename(_CLASS_ARCHIVE)


def write_properties(settings: Mapping[str, str], path: Path) -> None:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))


def _sasl_plain(users: Mapping[str, str]) -> dict[str, str]:
    accounts = " ".join(f'user_{name}="{password}"' for name, password in users.items())
    module = "org.apache.kafka.common.security.plain.PlainLoginModule"
    return {
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": f"{module} required {accounts};",
    }
