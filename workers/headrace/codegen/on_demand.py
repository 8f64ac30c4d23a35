"""Answers one statement from the state that tasks have stored."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from headrace.codegen.context import Owner, StageContext
from headrace.codegen.expressions import Scope, describe
from headrace.codegen.failures import Failures, ignore
from headrace.codegen.host import Host
from headrace.codegen.project import Origin
from headrace.codegen.routes import Routes
from headrace.codegen.selector import SelectorWriter
from headrace.codegen.shared import Shared
from headrace.codegen.views.reading import view_rows
from headrace.errors import HeadraceError, Interruption, ProgramError
from headrace.plan.expressions import AggregateValue, Column, Constant, Expr, InTable, walk
from headrace.plan.model import OnDemand, Selector
from headrace.plan.physical.conditions import equalities, of_side, rewrite
from headrace.plan.physical.rules import on_demand_pipeline
from headrace.plan.stages import Plan, Stage
from headrace.rows import WHOLE, Key, Row

# No definition or query can have this name, since names are never empty.
_ASKER = ""
_PREFETCHED_KEYS = 1000
_COUNTS = ("count", "distinctCount")


def stage_holding(plan: Plan, request: OnDemand) -> Stage | None:
    """The stage whose tasks have the rows, or None if no task has any. Refuses what can't be answered."""
    if request.action is not None or request.source is None:
        hint = "to change a table, send an event to a stream whose query writes it"
        raise ProgramError("an on-demand statement can only read", hint, request.span)
    if any(isinstance(part, InTable) for expr in _expressions(request) for part in walk(expr)):
        hint = "the other table's rows may be in other slots. Ask for each table apart"
        raise ProgramError("an on-demand statement can't search a second table with `in`", hint, request.span)
    if (table := plan.topology.tables.get(request.source)) and table.external is not None:
        return None
    return next((stage for stage in plan.stages if request.source in (*stage.shared, *stage.nodes, *stage.views)), None)


def answer(plan: Plan, stage: Stage, request: OnDemand, tasks: Sequence[tuple[Host, int]], scratch: Host) -> list[Row]:
    """The selected rows. `tasks` has the host and the clock of each task to read. `scratch` has an empty store.

    All rows are one chunk, so aggregates cover the whole result.
    """
    selector, now_ms = request.selector, max(now_ms for _, now_ms in tasks)
    stage = replace(stage, outlets=())
    try:
        rows = _rows(plan, stage, request, [StageContext(plan, stage, *task) for task in tasks])
        rows = islice(rows, rows_needed(selector))
        first = list(islice(rows, 1))
        if not first and selector.aggregates and not selector.group_by:
            request, first = replace(request, selector=_of_no_rows(selector)), [(now_ms,)]
        return _select(StageContext(plan, stage, scratch, now_ms), request, chain(first, rows))
    except Interruption:
        raise
    except Exception as error:
        raise HeadraceError(f"the statement failed: {describe(error)}") from error


def rows_needed(selector: Selector) -> int | None:
    """How many of the rows that satisfy `on` settle the answer. None if it takes them all."""
    if selector.limit is None or selector.collapses or selector.order_by or selector.having:
        return None
    return selector.offset + selector.limit


def _of_no_rows(selector: Selector) -> Selector:
    """As in SQL, totals of no rows are one row: the counts are 0, and all else is null."""

    def known(part: Expr) -> Expr | None:
        if isinstance(part, AggregateValue):
            return Constant(0 if selector.aggregates[part.index].name in _COUNTS else None, type=part.type)
        return Constant(None, type=part.type) if isinstance(part, Column) else None

    values = tuple(rewrite(value, known) for value in selector.values)
    having = selector.having and rewrite(selector.having, known)
    return Selector(selector.fields, values, having=having, limit=selector.limit, offset=selector.offset)


def _rows(plan: Plan, stage: Stage, request: OnDemand, tasks: Sequence[StageContext]) -> Iterable[Row]:
    if view := plan.topology.views.get(request.source or ""):
        return view_rows(tasks, view, request.on)
    searches = [_Search(task, request).by_key() for task in tasks]
    # In order of key, so that the answer does not depend on the number of slots.
    rows = (row for _, of_key in heapq.merge(*searches, key=itemgetter(0)) for row in of_key)
    if stage.mode == "keyed" and request.source not in plan.topology.tables:
        # One task would hold a window's rows and an aggregation's buckets in order of time.
        return sorted(rows, key=itemgetter(-1))
    return rows


def _expressions(request: OnDemand) -> Iterator[Expr]:
    selector = request.selector
    arguments = (argument for call in selector.aggregates for argument in call.arguments)
    yield from (*selector.values, *selector.sort_values, *selector.group_by, *arguments, *request.within)
    yield from filter(None, (request.on, request.per, selector.having))


def _rank(key: Key) -> tuple[bool, str]:
    return key is None, str(key)


def _raise(key: Key, row: Row, error: BaseException, number: int = 0) -> None:
    raise error


def _select(context: StageContext, request: OnDemand, rows: Iterable[Row]) -> list[Row]:
    context.module.helper(ignore)
    context.owners[_ASKER] = Owner(_ASKER, len(context.owners))
    reject, pipeline = context.module.bind(_raise, "reject"), on_demand_pipeline(_ASKER, request)
    selector = SelectorWriter(context, pipeline, reject, lambda code, form, chunk: code.line(f"return {chunk}"))
    with context.module.function("select", "key, rows") as code:
        with selector.output(code), selector.chunk(code, Scope()), code.block("for row in rows"):
            selector.enter(code, Scope(), Origin())
        code.line("return []")
    context.module.link()
    selected: list[Row] = context.module.namespace["select"](WHOLE, rows)
    return selected


class _Search:
    """Finds one task's rows that satisfy `on`."""

    def __init__(self, context: StageContext, request: OnDemand) -> None:
        assert request.source is not None
        self._context, self._request, self._source = context, request, request.source
        write = context.expressions
        context.module.helper(ignore)
        self._candidates = write.compiled(
            self._search(Shared(context, Routes(context), Failures(context.host), read_only=True))
        )
        self._holds = write.compiled(write.value(request.on) if request.on else "True")
        pinned = self._pinned_key()
        self._only_key = None if pinned is None else write.compiled(write.key(pinned))
        context.module.link()

    def by_key(self) -> Iterator[tuple[tuple[bool, str], Iterator[Row]]]:
        keys, spaces = self._keys(), self._context.owners[self._source].spaces
        for start in range(0, len(keys), _PREFETCHED_KEYS):
            some = keys[start : start + _PREFETCHED_KEYS]
            self._context.host.store.prefetch([(space, some) for space in spaces])
            yield from ((_rank(key), self._rows(key)) for key in some)

    def _rows(self, key: Key) -> Iterator[Row]:
        yield from (row for row in self._candidates(key, ()) if self._holds(key, row))

    def _search(self, shared: Shared) -> str:
        context, request, name = self._context, self._request, self._source
        if name in context.topology.tables:
            return shared.tables.candidates(name, request.on, of_side(0), Scope())
        if name in context.topology.windows:
            return f"{context.module.bind(shared.window(name).contents, 'contents')}(key)"
        return shared.buckets(name, request.on, of_side(0), request.within, request.per, Scope())

    def _pinned_key(self) -> Expr | None:
        """The value that `on` gives the field by which the rows are kept apart."""
        stage, name = self._context.stage, self._source
        field = stage.shared_keys.get(name)
        if aggregation := self._context.topology.aggregations.get(name):
            key, values = stage.keys.get(name, (None,))[0], aggregation.selector.values
            # A bucket's row starts with its time.
            if isinstance(key, Column) and key in values:
                field = replace(key, index=values.index(key) + 1)
        given = equalities(self._request.on, of_side(0)).get(field) if field else None
        return given if field and given and given.type is field.type else None

    def _keys(self) -> list[Any]:
        if self._context.shared_key(self._source) != "key":
            return [WHOLE]
        if self._only_key:
            return [self._only_key(WHOLE, ())]
        addresses = (address for space in self._context.owners[self._source].spaces for address in space.addresses())
        keys = {address[0] if isinstance(address, tuple) else address for address in addresses}
        return sorted(keys, key=_rank)
