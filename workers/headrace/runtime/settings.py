"""What a worker is told, and the services that it is handed."""

import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final
from uuid import uuid4

from headrace.connectors.kafka.log import Log
from headrace.operators.tables.external import ExternalTable
from headrace.plan.model import Table
from headrace.runtime.starts import StartChoice
from headrace.runtime.time_rules import HISTORY_WAIT_MS, LIVE_WAIT_MS
from headrace.state.hashes import Hashes

DEFAULT_SLOTS: Final = 6


def new_worker_id() -> str:
    return f"{socket.gethostname()}-{os.getpid()}-{uuid4().hex[:6]}"


def wall_clock_ms() -> int:
    return time.time_ns() // 1_000_000


def _sleep_ms(duration_ms: int) -> None:
    time.sleep(duration_ms / 1000)


def _no_database(table: Table, slot: int) -> ExternalTable:
    raise AssertionError(f"no database was provided for the table {table.name}")


@dataclass(frozen=True)
class Settings:
    name: str
    topic_prefix: str = ""
    # None: as many as the app has, or DEFAULT_SLOTS for a new one.
    slots: int | None = None
    worker_id: str = field(default_factory=new_worker_id)
    cache_bytes: int = 256 * 2**20
    session_timeout_ms: int = 10_000
    # The time between commits under a backlog, and the least time between them otherwise.
    commit_ms: int = 500
    quick_commit_ms: int = 20
    # An event further ahead of the wall clock is dead-lettered.
    max_ahead_ms: int = 600_000
    # How long after a row was read an input must still be empty, for the row to go on without it.
    idle_wait_ms: int = 200
    # See `TimeRules`.
    live_wait_ms: int = LIVE_WAIT_MS
    history_wait_ms: int = HISTORY_WAIT_MS
    skip_missing_input: bool = False
    # Where to begin in a source that is new to the app.
    start: StartChoice = "earliest"
    # Queries, tables and stages whose state or shuffled rows a changed plan may drop.
    reset: frozenset[str] = frozenset()
    # What bounds one turn of the loop, and the rows that wait for their turn. A larger batch outgrows the CPU's cache.
    batch_records: int = 1000
    batch_timers: int = 5000
    send_ahead_bytes: int = 128 * 1024
    held_bytes: int = 32 * 2**20


@dataclass(frozen=True)
class Services:
    log: Log
    hashes: Hashes
    clock_ms: Callable[[], int] = wall_clock_ms
    sleep_ms: Callable[[int], None] = _sleep_ms
    # Opens a table for a slot.
    external: Callable[[Table, int], ExternalTable] = _no_database
    # (app, slot): shuts the slot's earlier owners out of the external tables. Returns whether any is written.
    claim_databases: Callable[[str, int], bool] = lambda app, slot: False
    # Tells the external tables that what they fetched ahead is no longer needed.
    end_batch: Callable[[], None] = lambda: None
