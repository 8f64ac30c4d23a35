"""Reaching a deployed app, for the admin commands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from headrace.cluster.admin.admin_log import AdminLog
from headrace.cluster.admin.app import App
from headrace.cluster.kafka_config import Connection
from headrace.cluster.settings import Services, Settings
from headrace.plan.model import Topology
from headrace.plan.secrets import concealing
from headrace.state.redis_hashes import RedisHashes
from headrace.state.sql import SqlTables


@contextmanager
def deployed(topology: Topology, settings: Settings, connection: Connection, redis_url: str) -> Iterator[App]:
    with (
        concealing(topology.variables),
        # Whether an eviction policy is acceptable is for the workers to judge.
        closing(RedisHashes(redis_url, allow_eviction=True)) as hashes,
        closing(SqlTables(topology)) as tables,
        closing(AdminLog(connection, settings.name, settings.worker_id)) as log,
    ):
        hashes.check()
        log.check()
        yield App(settings, Services(log, hashes, external=tables.open, end_batch=tables.flush), log)
