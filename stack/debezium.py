"""Kafka Connect on its own, with Debezium's connector for PostgreSQL, run on Java from the jars on Maven Central."""

from collections.abc import Mapping

from stack.programs import find, maven_jars
from stack.server import HOST, Server

VERSION = "3.7.1.Final"
_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


class Debezium(Server):
    """Follows the `Postgres` at `database_port`. `settings` are the connector's, and must have `topic.prefix`."""

    name = "debezium"
    ready_line = "Processing messages"

    def __init__(self, brokers: str, database_port: int, settings: Mapping[str, str]) -> None:
        super().__init__()
        self._worker = {
            "bootstrap.servers": brokers,
            "key.converter": _CONVERTER,
            "value.converter": _CONVERTER,
            "offset.storage.file.filename": str(self.folder / "offsets"),
            "offset.flush.interval.ms": "5000",
            "plugin.discovery": "service_load",
            "listeners": f"http://{HOST}:{self.port}",
        }
        self._connector = {
            "name": "database",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": HOST,
            "database.port": str(database_port),
            "database.user": "headrace",
            "database.password": "",
            "database.dbname": "postgres",
            # By default it leaves truncates out.
            "skipped.operations": "none",
            **settings,
        }

    def prepare(self) -> list[str]:
        for name, settings in ("worker", self._worker), ("connector", self._connector):
            (self.folder / f"{name}.properties").write_text("".join(f"{key}={v}\n" for key, v in settings.items()))
        flags = [
            "-Xmx512m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
            f"{maven_jars('debezium', VERSION)}/*",
        ]
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        return [find("java"), *flags, main, "worker.properties", "connector.properties"]
