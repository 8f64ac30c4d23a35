"""The same servers in containers, for tests on a machine with a Docker engine. Each yields its address."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import docker
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from stack import kafka, redis
from stack.server import HOST, free_port

KAFKA_IMAGE = f"apache/kafka:{kafka.VERSION}"
REDIS_IMAGE = "redis:8.10.1"
POSTGRES_IMAGE = "postgres:18.6"


def engine_answers() -> bool:
    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except docker.errors.DockerException:
        return False


def kafka_variable(setting: str) -> str:
    """The environment variable by which the Kafka image takes a broker setting."""
    return "KAFKA_" + setting.upper().replace(".", "_")


@contextmanager
def kafka_container() -> Iterator[str]:
    # A broker tells clients its own address, so the host's port is chosen before it starts.
    port = free_port()
    settings = {
        **kafka.SETTINGS,
        **kafka.KEEP_RECORDS,
        "listeners": "CLIENT://:9092,INTERNAL://:9093,CONTROLLER://:9094",
        "advertised.listeners": f"CLIENT://{HOST}:{port},INTERNAL://localhost:9093",
        "listener.security.protocol.map": "CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.quorum.voters": "1@localhost:9094",
    }
    container = DockerContainer(KAFKA_IMAGE, env={kafka_variable(name): value for name, value in settings.items()})
    with container.with_bind_ports(9092, port).waiting_for(LogMessageWaitStrategy(kafka.Kafka.ready_line)):
        yield f"{HOST}:{port}"


@contextmanager
def redis_container() -> Iterator[str]:
    container = DockerContainer(REDIS_IMAGE, ports=[6379])
    with container.waiting_for(LogMessageWaitStrategy(redis.Redis.ready_line)):
        yield f"redis://{container.get_container_host_ip()}:{container.get_exposed_port(6379)}"


@contextmanager
def postgres_container() -> Iterator[str]:
    from testcontainers.community.postgres import PostgresContainer

    with PostgresContainer(POSTGRES_IMAGE, driver="psycopg") as container:
        yield container.get_connection_url()
