"""A broker of an early release, with the ZooKeeper that it needs."""

from stack.kafka import QUICK_START_FLAGS, Kafka, write_properties
from stack.programs import find, maven_jars
from stack.server import HOST, Server

# The first release whose topics have ids. Without them a worker can't tell that a topic was deleted and made again.
OLDEST_VERSION = "2.8.0"
_OF_KRAFT = ("node.id", "process.roles", "controller.", "broker.heartbeat", "broker.session")


def _java(version: str, *flags: str) -> list[str]:
    return [find("java"), "-Xmx512m", *QUICK_START_FLAGS, *flags, "-cp", str(maven_jars("kafka", version) / "*")]


class ZooKeeper(Server):
    name = "zookeeper"
    ready_line = "binding to port"

    def __init__(self, kafka_version: str) -> None:
        super().__init__()
        self._kafka_version = kafka_version

    def prepare(self) -> list[str]:
        settings = {"dataDir": str(self.folder), "clientPort": str(self.port), "clientPortAddress": HOST}
        write_properties(settings | {"admin.enableServer": "false", "tickTime": "500"}, self.folder / "zoo.cfg")
        return [*_java(self._kafka_version), "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]


class OldKafka(Kafka):
    ready_line = "] started"

    def __init__(self, version: str, zookeeper: ZooKeeper) -> None:
        super().__init__()
        self._version = version
        self.settings = {name: value for name, value in self.settings.items() if not name.startswith(_OF_KRAFT)}
        self.settings["listeners"] = self.settings["listeners"].partition(",CONTROLLER")[0]
        self.settings |= {"broker.id": "1", "zookeeper.connect": f"{HOST}:{zookeeper.port}"}

    def prepare(self) -> list[str]:
        write_properties(self.settings, self.folder / "server.properties")
        logging = "-Dorg.slf4j.simpleLogger."
        java = _java(self._version, f"{logging}defaultLogLevel=warn", f"{logging}log.kafka.server.KafkaServer=info")
        return [*java, "kafka.Kafka", "server.properties"]
