"""What a worker needs in order to start, and what it says without it."""

import re
import socket

import pytest
import typer

from headrace.cli import worker as worker_command
from headrace.connectors.kafka.config import read_options
from stack.redis import Redis
from stack.server import HOST, free_port
from tests.cluster.programs import COPY
from tests.harness import ROOT, eventually


@pytest.fixture
def closed_address():
    """Bound and not listening, so it refuses connections and nobody else can take it."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield f"{HOST}:{held.getsockname()[1]}"


def test_an_unreachable_broker_is_one_line_with_its_address(deployment, closed_address):
    worker = deployment.start_worker(deployment.topology(COPY), "--brokers", closed_address, "--http-port", 0)
    assert worker.complaint() == worker.log
    assert re.fullmatch(f"error: can't reach Kafka at {closed_address}: .*refused.*\n", worker.log)


def test_an_unreachable_redis_is_one_line_with_its_address_and_no_password(deployment, closed_address):
    url = f"redis://:hunter2@{closed_address}"
    worker = deployment.start_worker(deployment.topology(COPY), "--redis", url, "--http-port", 0)
    assert worker.complaint() == worker.log
    assert re.fullmatch(f"error: can't reach Redis at {closed_address}: .*refused.*\n", worker.log)
    assert "hunter2" not in worker.log


def test_a_redis_that_evicts_is_refused_unless_allowed(deployment):
    with Redis(settings={"maxmemory-policy": "allkeys-lru"}) as server:
        arguments = [deployment.topology(COPY), "--redis", server.url, "--partitions", 1]
        complaint = deployment.start_worker(*arguments).complaint()
        assert "allkeys-lru" in complaint and "--allow-redis-eviction" in complaint

        deployment.start_worker(*arguments, "--allow-redis-eviction")
        deployment.send("Notes", {"text": "kept"})
        assert deployment.rows("Copies", 1) == [{"text": "kept"}]


def test_every_flag_is_a_variable():
    app = typer.Typer(add_completion=False)
    app.command()(worker_command.command)
    variables = {one.opts[0]: one.envvar for one in typer.main.get_command(app).params if one.opts[0][0] == "-"}
    assert "--session-timeout" in variables
    assert variables == {flag: "HEADRACE_" + flag[2:].upper().replace("-", "_") for flag in variables}


def test_a_first_start_from_variables_alone_logs_no_warning(deployment):
    port = free_port()
    variables = {
        "HEADRACE_BROKERS": deployment.brokers,
        "HEADRACE_REDIS": deployment.redis_url,
        "HEADRACE_NAME": deployment.name,
        "HEADRACE_TOPIC_PREFIX": deployment.prefix,
        "HEADRACE_PARTITIONS": "5",
        "HEADRACE_HTTP_PORT": str(port),
        "HEADRACE_LOG_FORMAT": "json",
        "HEADRACE_KAFKA_OPTION": "linger.ms=1",
    }
    worker = deployment.launch(["worker", ROOT / "topologies/rooms/topology.sql"], port, variables).wait_ready()
    deployment.send("Temperatures", {"roomNo": "A1", "celsius": 20.0})

    assert deployment.rows("TemperatureLog", 1) == [{"roomNo": "A1", "celsius": 20.0, "percent": None}]
    eventually(lambda: worker.metric("headrace_slot_owned") == 5)
    assert worker.stop() == 0
    assert set(re.findall(r'"level": "(\w+)"', worker.log)) == {"info"}


def test_quotes_in_a_settings_file_are_kept_with_a_warning_that_hides_the_value(tmp_path, caplog):
    (file := tmp_path / "kafka.properties").write_text('client.id=plain\nsasl.password="hunter2"\n')
    assert read_options(file, {}, []) == {"client.id": "plain", "sasl.password": '"hunter2"'}
    assert caplog.messages == [f"the quotes in line 2 of {file} are taken as part of the value"]
