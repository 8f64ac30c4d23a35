"""Answers one statement from the state that tasks have stored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from headrace.engine.codegen.expressions import Scope, describe
from headrace.engine.codegen.failures import Failures, ignore
from headrace.engine.codegen.lookups import equalities, of_side
from headrace.engine.codegen.routes import Routes
from headrace.engine.codegen.selector import Origin, Selection, SelectorWriter
from headrace.engine.codegen.shared import Shared
from headrace.engine.codegen.workshop import Owner, Workshop
from headrace.engine.host import Host
from headrace.engine.rows import CURRENT, WHOLE, Key, Row
from headrace.errors import HeadraceError, ProgramError
from headrace.plan.model import OnDemand
from headrace.plan.stages import Plan, Stage

# No definition or query can have this name, since names are never empty.
ASKER = ""


def stage_holding(plan: Plan, request: OnDemand) -> Stage:
    """The stage whose tasks have the rows. Unless it keeps them apart by key, any one task has them all."""
    if request.action is not None or request.source is None:
        raise ProgramError(
            "an on-demand statement can only read",
            "to change a table, send an event to a stream whose query writes it",
            request.span,
        )
    holding = (stage for stage in plan.stages if request.source in (*stage.shared, *stage.nodes))
    return next(holding, Stage("none", "single", (), (), (), ()))


def answer(plan: Plan, request: OnDemand, tasks: Sequence[tuple[Host, int]]) -> list[Row]:
    """The selected rows. `tasks` has the host and the clock of each task to read; their stores get scratch entries.

    All rows are one chunk, so aggregates cover the whole result.
    """
    stage = stage_holding(plan, request)
    readers = [_Reader(plan, stage, request, host, now_ms) for host, now_ms in tasks]
    try:
        return readers[0].select(row for reader in readers for row in reader.rows()) if readers else []
    except HeadraceError:
        raise
    except Exception as error:
        raise HeadraceError(f"the statement failed on a stored row: {describe(error)}") from error


def _raise(key: Key, row: Row, error: BaseException, number: int) -> None:
    raise error


class _Reader:
    def __init__(self, plan: Plan, stage: Stage, request: OnDemand, host: Host, now_ms: int) -> None:
        assert request.source is not None
        self._shop = shop = Workshop(plan, replace(stage, outlets=()), host, now_ms)
        self._source = request.source
        self._request = request
        shop.module.helper(ignore)
        shop.owners[ASKER] = Owner(ASKER, len(shop.owners))
        self._shared = Shared(shop, Routes(shop), Failures(host), read_only=True)
        self._candidates = shop.expressions.compiled(self._search())
        self._holds = shop.expressions.compiled(shop.expressions.value(request.on) if request.on else "True")
        selection = Selection(
            frozenset([CURRENT]),
            shop.module.bind(_raise, "reject"),
            lambda code, form, chunk: code.line(f"return {chunk}"),
            afresh=True,
        )
        selector = SelectorWriter(shop, ASKER, request.selector, selection)
        with shop.module.function("select", "key, rows") as code:
            with selector.output(code), selector.chunk(code, Scope()), code.block("for row in rows"):
                selector.event(code, CURRENT, Scope(), Origin())
            code.line("return []")
        shop.module.link()

    def rows(self) -> Iterator[Row]:
        for key in self._keys():
            yield from (row for row in self._candidates(key, ()) if self._holds(key, row))

    def select(self, rows: Iterable[Row]) -> list[Row]:
        selected: list[Row] = self._shop.module.namespace["select"](WHOLE, rows)
        return selected

    def _search(self) -> str:
        shop, request, name = self._shop, self._request, self._source
        if name in shop.topology.tables:
            return self._shared.tables.candidates(name, request.on, of_side(0), Scope())
        if name in shop.topology.windows:
            return f"{shop.module.bind(self._shared.window(name).contents, 'contents')}(key)"
        return self._shared.buckets(name, request.on, of_side(0), request.within, request.per, Scope())

    def _keys(self) -> Iterable[Any]:
        shop = self._shop
        table = shop.topology.tables.get(self._source)
        if shop.shared_key(self._source) != "key" or (table and table.external is not None):
            return [WHOLE]
        field = shop.stage.shared_keys.get(self._source)
        if field and (given := equalities(self._request.on, of_side(0)).get(field)) and given.type is field.type:
            return [shop.expressions.compiled(shop.expressions.key(given))(WHOLE, ())]
        addresses = (address for space in shop.owners[self._source].spaces for address in space.addresses())
        return sorted(
            {a[0] if isinstance(a, tuple | list) else a for a in addresses}, key=lambda key: (key is None, str(key))
        )
