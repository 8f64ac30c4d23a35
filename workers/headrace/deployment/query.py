"""Answers a statement from the committed state in Redis, while the workers go on."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Final, NoReturn

from headrace.codegen.host import Host
from headrace.codegen.on_demand import answer, rows_needed, stage_holding
from headrace.connectors.sql import SqlTables
from headrace.deployment.adoption import adopt
from headrace.deployment.stored_slots import stored_checkpoints
from headrace.errors import HeadraceError
from headrace.formats.json.fast import object_writer
from headrace.functions.typed import to_python
from headrace.plan.expressions import Field
from headrace.plan.model import OnDemand
from headrace.plan.stages import Plan, Stage, whole
from headrace.rows import Row
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT, Checkpoint
from headrace.runtime.settings import wall_clock_ms
from headrace.state.cache import Cache
from headrace.state.errors import StaleState
from headrace.state.hashes import Hashes
from headrace.state.memory import MemoryStore
from headrace.state.read_ahead import ReadAhead
from headrace.state.records import View
from headrace.state.slot import Slot
from headrace.state.store import Store

_CACHE_BYTES: Final = 32 * 2**20
_READ_AHEAD_BYTES: Final = 96 * 2**20
# For slots that another worker is still opening, or is putting back after Redis has lost them.
_PATIENCE_S: Final = 6.0


@dataclass(frozen=True)
class Answer:
    fields: Sequence[Field]
    rows: Sequence[Row]
    truncated: bool = False

    @property
    def columns(self) -> list[str]:
        return [field.name for field in self.fields]

    def lines(self) -> Iterator[bytes]:
        """Each row as a JSON object."""
        return map(object_writer(self.fields), self.rows)

    def values(self) -> list[list[Any]]:
        return [[to_python(row[at], field.type) for at, field in enumerate(self.fields)] for row in self.rows]


def run_query(
    plan: Plan, app: str, hashes: Hashes, request: OnDemand, most_rows: int | None = None, *, has_worker: bool = False
) -> Answer:
    """Each slot is read as of one of its commits. With `most_rows`, the rest of a longer result is cut off.

    A caller that knows of a running worker waits for an app of which Redis holds nothing yet.
    """
    selector, stage = request.selector, stage_holding(plan, request)
    if most_rows is not None and (selector.limit is None or selector.limit > most_rows):
        request = replace(request, selector=replace(selector, limit=most_rows + 1))
    rows = _read(plan, stage, request, _slots(hashes, app, has_worker)) if stage else _read_elsewhere(plan, request)
    return Answer(selector.fields, rows[:most_rows], most_rows is not None and len(rows) > most_rows)


def _slots(hashes: Hashes, app: str, has_worker: bool) -> list[tuple[Slot, bytes]]:
    deadline = time.monotonic() + _PATIENCE_S
    while not (checkpoints := stored_checkpoints(hashes, app)) and has_worker and time.monotonic() < deadline:
        time.sleep(0.1)
    if not checkpoints:
        raise HeadraceError(
            f"Redis holds no state of `{app}`",
            hint="check --name and --redis. A new app has state once a worker is ready. If Redis has lost its data, a "
            "running worker puts it back",
        )
    # A backup or a replica may have brought back hashes from before a rescale.
    slot_count = max(map(CHECKPOINT_FORMAT.decode, checkpoints), key=lambda one: one.written_ms).slot_count
    slots = [Slot(hashes, app, number, slot_count) for number in range(slot_count)]
    while len(found := [(slot, stored) for slot in slots if (stored := slot.checkpoint())]) < len(slots):
        if time.monotonic() > deadline:
            raise _unsettled()
        time.sleep(0.1)
    return found


def _read(plan: Plan, stage: Stage, request: OnDemand, slots: list[tuple[Slot, bytes]]) -> list[Row]:
    # Most reads fit between two commits, and then nothing at all is written to Redis.
    with suppress(StaleState):
        return _answer(plan, stage, request, [(stored, slot.at(stored)) for slot, stored in slots])
    with ExitStack() as snapshots:
        try:
            return _answer(plan, stage, request, [snapshots.enter_context(slot.snapshot()) for slot, _ in slots])
        except StaleState as error:
            raise HeadraceError(error.message, hint="ask again once the workers have rebuilt it") from None


def _read_elsewhere(plan: Plan, request: OnDemand) -> list[Row]:
    """A table that is kept in a SQL database, or one that no query uses and so is empty."""
    plan = whole(plan.topology)
    # The database may leave a part of `on` untested, so its first rows need not be those of the answer.
    first_rows = None if request.on else rows_needed(request.selector)
    with closing(SqlTables(plan.topology)) as tables:
        host = replace(_host(MemoryStore()), external=partial(tables.open_to_read, first_rows=first_rows))
        return answer(plan, plan.stages[0], request, [(host, wall_clock_ms())], _host(MemoryStore()))


def _answer(plan: Plan, stage: Stage, request: OnDemand, views: Sequence[tuple[bytes, View]]) -> list[Row]:
    checkpoints = [CHECKPOINT_FORMAT.decode(stored) for stored, _ in views]
    plan = adopt(plan, checkpoints[0].state_names, {}, from_first_release=True)
    _check_same_state(plan, request, checkpoints)
    # The app may have kept its views in other stages than a new one would have.
    stage = stage_holding(plan, request) or stage
    table = plan.topology.tables.get(request.source or "")
    # Every task has all of a replicated table. Only one slot has any entries of a single task.
    read = views[:1] if table and table.replicated and stage.mode != "single" else views
    cache = Cache(_CACHE_BYTES)
    stores = [cache.open_view(ReadAhead(view, _READ_AHEAD_BYTES // len(read))) for _, view in read]
    clocks_ms = [one.progress.clocks_ms.get(stage.name, one.time_ms or 0) for one in checkpoints]
    try:
        return answer(
            plan, stage, request, list(zip(map(_host, stores), clocks_ms, strict=False)), _host(MemoryStore())
        )
    finally:
        for store in stores:
            store.close()


def _check_same_state(plan: Plan, request: OnDemand, checkpoints: Sequence[Checkpoint]) -> None:
    source = request.source or ""
    if len({(one.incarnation, one.slot_count) for one in checkpoints}) > 1:
        raise _unsettled()
    if any(one.state_names.get(source) != plan.state_names.get(source) for one in checkpoints):
        raise HeadraceError(
            f"the stored state has no `{source}` as this file defines it",
            hint="name the file that the workers run. After a change or a reset, start a worker first",
        )


def _unsettled() -> HeadraceError:
    return HeadraceError(
        "Redis holds only some of the app's slots",
        hint="ask again once a worker is ready. If a rescale was interrupted, run it again",
    )


def _host(store: Store) -> Host:
    return Host(store, _unused, wall_clock_ms, _unused)


def _unused(_: object) -> NoReturn:
    raise AssertionError("a read of stored state rejects no row and opens no database")
