"""Reaching a deployed app, for the admin commands."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from headrace.connectors.kafka.admin_log import AdminLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.redis.hashes import RedisHashes
from headrace.connectors.sql import SqlTables
from headrace.deployment.app import App
from headrace.plan.model import Topology
from headrace.plan.secrets import concealing
from headrace.runtime.settings import Services, Settings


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
        yield App(
            settings,
            Services(log, hashes, external=tables.open, claim_databases=tables.claim, end_batch=tables.flush),
            log,
        )
