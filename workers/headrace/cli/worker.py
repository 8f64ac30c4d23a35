"""`headrace worker`."""

import gc
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from headrace.cli import cluster_options as options
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.cli.start_option import StartOption, start_choice
from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.redis.hashes import RedisHashes
from headrace.connectors.sql import SqlTables
from headrace.deployment.admission import PlanAdmission
from headrace.deployment.description import MOST_SLOTS
from headrace.plan.distribute import split
from headrace.plan.secrets import concealing
from headrace.runtime.meter import Meter
from headrace.runtime.settings import DEFAULT_SLOTS, Services, Settings, new_worker_id
from headrace.runtime.time_rules import HISTORY_WAIT_MS
from headrace.runtime.worker import Worker
from headrace.service.logs import configure_logs
from headrace.service.runner import ServiceSettings, serve


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _flag(name: str, help: str, **more: Any) -> Any:
    return typer.Option(f"--{name}", envvar=f"HEADRACE_{name.upper().replace('-', '_')}", help=help, **more)


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    redis: options.RedisUrl,
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    start: StartOption = "earliest",
    partitions: Annotated[
        int | None,
        _flag("partitions", f"Slots. By default the app's own, or {DEFAULT_SLOTS} if new.", min=1, max=MOST_SLOTS),
    ] = None,
    processes: Annotated[int, _flag("processes", "Workers to run behind one HTTP port.", min=1, max=MOST_SLOTS)] = 1,
    cache_mb: Annotated[int, _flag("cache-mb", "Memory for state, in each process.", min=1)] = 256,
    session_timeout: Annotated[
        float, _flag("session-timeout", "Seconds of silence after which a worker loses its slots.", min=1, max=300)
    ] = 10,
    commit_ms: Annotated[
        int, _flag("commit-ms", "Time between commits under a backlog. They come sooner otherwise.", min=1, max=60_000)
    ] = 500,
    max_ahead: Annotated[
        int, _flag("max-ahead", "Dead-letter an event this many seconds ahead of the wall clock.", min=0)
    ] = 600,
    history_wait: Annotated[
        float, _flag("history-wait", "Seconds to wait for more events while they are far behind the wall clock.", min=0)
    ] = HISTORY_WAIT_MS / 1000,
    skip_missing_input: Annotated[
        bool, _flag("skip-missing-input", "Go on when records were deleted before they were read.")
    ] = False,
    reset: Annotated[
        list[str] | None,
        _flag("reset", "Let a changed file empty this query, table or view. May be repeated.", metavar="NAME"),
    ] = None,
    dry_run: Annotated[
        bool, _flag("dry-run", "Only tell whether this worker could replace the running ones, and change nothing.")
    ] = False,
    allow_redis_eviction: Annotated[
        bool, _flag("allow-redis-eviction", "Start although Redis may evict keys, or hides its policy.")
    ] = False,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    http_host: Annotated[str, _flag("http-host", "The address of metrics, probes and the console.")] = "127.0.0.1",
    http_port: Annotated[int, _flag("http-port", "Their port. 0 serves nothing.", min=0, max=65535)] = 8080,
    http_token: Annotated[str | None, _flag("http-token", "Opens the console on an address beyond loopback.")] = None,
    log_format: Annotated[LogFormat, _flag("log-format", "Lines of text, or a JSON object a line.")] = LogFormat.TEXT,
    log_level: Annotated[LogLevel, _flag("log-level", "`debug` adds the Kafka client's own.")] = LogLevel.INFO,
    imports: Imports = None,
) -> None:
    """Run a topology on Kafka, with its state in Redis. Start more workers to share the load."""
    topology = load(file, imports, topic_prefix)
    plan = split(topology)
    app = name or topology.name
    connection = options.connection(brokers, kafka_config, kafka_options)
    configure_logs(log_format.value, log_level.value)

    def connect(meter: Meter) -> PlanAdmission:
        settings = Settings(
            name=app,
            topic_prefix=topic_prefix,
            slots=partitions,
            worker_id=new_worker_id(),
            cache_bytes=cache_mb * 2**20,
            session_timeout_ms=round(session_timeout * 1000),
            commit_ms=commit_ms,
            max_ahead_ms=max_ahead * 1000,
            history_wait_ms=round(history_wait * 1000),
            skip_missing_input=skip_missing_input,
            reset=frozenset(reset or ()),
            start=start_choice(start),
        )
        hashes = RedisHashes(redis, allow_redis_eviction, meter.observe_redis)
        hashes.check()
        tables = SqlTables(topology)
        tables.check()
        tables.check_writes()
        log = KafkaLog(connection, app, settings.worker_id, settings.session_timeout_ms)
        log.check()
        services = Services(log, hashes, external=tables.open, claim_databases=tables.claim, end_batch=tables.flush)
        return PlanAdmission(plan, settings, services)

    def make_worker() -> Worker:
        admission = connect(meter := Meter())
        gc.freeze()
        return Worker(admission, admission.settings, admission.services, meter)

    service = ServiceSettings(
        name=app,
        redis_url=redis,
        topic_prefix=topic_prefix,
        http_host=http_host,
        http_port=http_port,
        http_token=http_token,
        processes=processes,
        imports=imports or (),
    )
    with concealing(topology.variables):
        if dry_run:
            connect(Meter()).dry_run()
            print(f"a worker with this file and these settings can run `{app}`", file=sys.stderr)
        else:
            serve(plan, make_worker, service, connection)
