"""Hands a batch's rows to a task's views at once, where the loop over them would do nothing else."""

from collections.abc import Sequence
from itertools import compress, repeat
from operator import itemgetter, le, mul
from typing import Any

from headrace.codegen.context import StageContext
from headrace.codegen.routes import Routes
from headrace.codegen.task import Batch, part_of
from headrace.codegen.views.view import CompiledView
from headrace.plan.physical.sources import is_event_time
from headrace.plan.views.circuit import UNIT_US, LateCheck


class Gatherer:
    """For a stage that `only_has_views`. Their order is kept within each input, and means nothing between inputs."""

    def __init__(self, context: StageContext, routes: Routes) -> None:
        self._clock = context.clock
        # For each inlet: where its views gather their rows, and the checks that those must pass.
        self._pending: list[list[list[Any]]] = []
        self._checks: list[set[LateCheck]] = []
        # Whether a row passes them all if it runs at its own time.
        self._goes_by_event_time: list[bool] = []
        for inlet in context.stage.inlets:
            readers = routes.readers(inlet.stream)
            views = [one for one in readers if isinstance(one, CompiledView) and one.name in inlet.readers]
            self._pending.append([view.pending[inlet.stream] for view in views])
            self._checks.append({check for view in views for check in view.late_checks.get(inlet.stream, ())})
            stream = context.topology.streams[inlet.stream]
            are_own = (is_event_time(stream, check.time) for check in self._checks[-1])
            self._goes_by_event_time.append(not inlet.senders and all(are_own))

    def gather(self, batch: Batch, start: int, end: int) -> bool:
        """False, with nothing done, unless each chunk is one row that is plainly on time."""
        chunks, times_ms = part_of(batch.chunks, start, end), part_of(batch.times_ms, start, end)
        if list in map(type, chunks) or (any(self._checks) and times_ms[0] < self._clock.now_ms):
            return False
        shares: dict[int, Sequence[Any]] = {}
        inlets = [batch.inlets] if isinstance(batch.inlets, int) else part_of(batch.inlets, start, end)
        for inlet in (present := set(inlets)):
            rows, own_ms = chunks, times_ms
            if len(present) > 1:
                is_own = [one == inlet for one in inlets]
                rows = list(compress(chunks, is_own))
                own_ms = list(compress(times_ms, is_own)) if self._checks[inlet] else []
            if self._checks[inlet] and not self._are_on_time(inlet, rows, own_ms):
                return False
            shares[inlet] = rows
        for inlet, rows in shares.items():
            for pending in self._pending[inlet]:
                pending += rows
        return True

    def _are_on_time(self, inlet: int, rows: Sequence[Any], clocks_ms: Sequence[int]) -> bool:
        if self._goes_by_event_time[inlet] and list(map(itemgetter(len(rows[0]) - 1), rows)) == clocks_ms:
            return True
        return all(_is_on_time(check, rows, clocks_ms) for check in self._checks[inlet])


def only_has_views(context: StageContext) -> bool:
    stage, views = context.stage, context.topology.views
    streams = [inlet.stream for inlet in stage.inlets]
    has_weights = any(name in views and not views[name].adds_only for name in streams)
    return not (stage.nodes or stage.shared or has_weights or any(name in stage.outlets for name in streams))


def _is_on_time(check: LateCheck, rows: Sequence[Any], clocks_ms: Sequence[int]) -> bool:
    """Whether no row's time lies before the clock as that row finds it."""
    at, unit_us = check.time.index, UNIT_US[check.time.type]
    try:
        instants = [row[at] for row in rows] if unit_us == 1 else [row[at] * unit_us for row in rows]
        return all(map(le, map(mul, clocks_ms, repeat(1000)), instants))
    except TypeError:
        return False
