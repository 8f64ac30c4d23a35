"""Code that turns a chunk of events into a chunk of output rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from headrace.engine import chunks
from headrace.engine.codegen.aggregates import AggregateWriter
from headrace.engine.codegen.expressions import Scope, can_raise
from headrace.engine.codegen.lookups import is_repeatable
from headrace.engine.codegen.module import Code
from headrace.engine.codegen.workshop import Form, Workshop, guarded
from headrace.engine.rows import CURRENT, EXPIRED, RESET, WHOLE
from headrace.plan.model import Selector


@dataclass(frozen=True)
class Origin:
    """Text for the row to blame for a failure, and for the number of its input."""

    row: str = "row"
    number: str = "0"


@dataclass(frozen=True)
class Selection:
    """How one query uses its selector."""

    wanted: frozenset[int]
    # The name of the query's `Context.reject`.
    reject: str
    # Writes the code that takes the output chunk.
    send: Callable[[Code, Form, str], None]
    # Rows leave the aggregates one by one.
    removes: bool = False
    # The aggregates end with each chunk.
    afresh: bool = False
    # The chunk's rows come one by one through `gather`, and it ends with `flush`.
    gathers: bool = False
    is_join: bool = False
    ttl_ms: int | None = None
    # For a rate limiter: the output is (kind, row, group). For `snapshot` it is also not collapsed, and has RESET.
    tagged: bool = False
    snapshot: bool = False
    # For a table, where a row can still fail: its origin's number and row stand before its timestamp.
    keeps_origin: bool = False


class SelectorWriter:
    """Use `output` around the `chunk`s that give one output chunk, and `event` and `reset` inside those."""

    def __init__(self, shop: Workshop, owner: str, selector: Selector, selection: Selection) -> None:
        self._shop = shop
        self._selector = selector
        self._use = selection
        self._collapses = selector.collapses and not selection.snapshot
        self._arranges = bool(selector.order_by or selector.offset or selector.limit is not None)
        self._project_name: str | None = None
        self._steps = (
            AggregateWriter(shop, owner, selector, selection.removes, selection.ttl_ms, selection.gathers)
            if selector.aggregates
            else None
        )
        self._tags = selection.tagged or bool(selector.order_by and len(selection.wanted) > 1)

    @property
    def can_go_direct(self) -> bool:
        return not (self._arranges or self._use.tagged)

    def foresee(self, stream: str) -> None:
        """For one task that holds all groups: load those of a batch of this stream's rows together."""
        group_by = self._selector.group_by
        if self._steps and group_by and not self._use.afresh and all(map(is_repeatable, group_by)):
            groups = self._steps.groups
            self._shop.foresee(
                stream, self._shop.expressions.name(group_by), lambda names: [groups.wanted(WHOLE, names)]
            )

    def notices(self, kind: int) -> bool:
        return kind in self._use.wanted or self._steps is not None

    @contextmanager
    def output(self, code: Code) -> Iterator[None]:
        code.line("output = []")
        yield
        with code.block("if output"):
            self._use.send(code, Form.MANY, "output")

    @contextmanager
    def chunk(self, code: Code, scope: Scope) -> Iterator[None]:
        self.load(code)
        if self._collapses:
            code.line("last = {}")
        if self._arranges:
            code.line("selected = []")
        self._scope = scope
        yield
        if self._collapses:
            code.line(f"{self._shop.module.helper(chunks.collapse)}(last, {self._project()}, {self._list})")
        self._unload(code)
        if self._arranges:
            code.line(f"output += {self._arranged()}")

    def load(self, code: Code, stays_filled: bool = False) -> None:
        if self._steps and self._use.afresh:
            self._steps.begin_afresh(code)
        elif self._steps:
            self._steps.load(code, stays_filled)

    def event(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        wanted = kind in self._use.wanted
        if not self.notices(kind):
            return
        with self._guard(code, kind, origin, projects=wanted and not self._collapses):
            self._step(code, kind, scope, settles=self._collapses and not wanted)
            if wanted and self._collapses:
                self._note(code, kind, scope, origin)
            elif wanted:
                with self._selected(code, scope, origin):
                    code.line(f"{self._list}.append({self._item(str(kind))})")
            self._tidy(code, kind, settles=self._collapses and wanted)

    def reset(self, code: Code) -> None:
        if self._steps:
            if self._collapses:
                with code.block("if last"):
                    code.line(f"{self._shop.module.helper(chunks.settle_all)}(last, {self._project()})")
            self._steps.reset(code)
        if self._use.snapshot:
            code.line(f"{self._list}.append(({RESET}, None, None))")

    def gather(self, code: Code, scope: Scope) -> None:
        with self._guard(code, CURRENT, Origin(), projects=False):
            self._step(code, CURRENT, scope, settles=False)
            code.line(f"group[-1] = {scope.rows[0]}")

    def flush(self, code: Code) -> None:
        """As if the gathered rows came now as one chunk, with a RESET after them."""
        assert self._steps
        scope = Scope()
        with self.output(code), self.chunk(code, scope):
            with self._steps.each_group(code), self._guard(code, CURRENT, Origin(), projects=False):
                self._steps.prepare(code, scope)
                self._note(code, CURRENT, scope, Origin())
            self.reset(code)

    def leave_directly(self, code: Code, scope: Scope) -> None:
        """An EXPIRED event that is not wanted, ahead of `enter_directly`."""
        if self._steps:
            with self._guard(code, EXPIRED, Origin(), projects=False):
                self._step(code, EXPIRED, scope, settles=False)
                self._tidy(code, EXPIRED, settles=False)

    def enter_directly(self, code: Code, scope: Scope) -> None:
        """The chunk's only wanted event, and its last. There is nothing to collapse, and no list is built."""
        having = self._selector.having
        with self._guard(code, CURRENT, Origin(), projects=True, then="out = None") as may_fail:
            self._step(code, CURRENT, scope, settles=False)
            scope = self._select(code, scope, Origin())
            if having:
                with code.block(f"if not {self._shop.expressions.value(having, scope)}"):
                    code.line("out = None")
        self._unload(code)
        if having or may_fail:
            with code.block("if out is None"):
                code.line("return")
        self._use.send(code, Form.ONE, "out")

    @property
    def _list(self) -> str:
        return "selected" if self._arranges else "output"

    def _item(self, kind: str) -> str:
        return f"({kind}, out, {'name' if self._selector.group_by else None})" if self._tags else "out"

    def _arranged(self) -> str:
        selector, kept = self._selector, "out"
        arranger = chunks.Arranger(selector.order_by, selector.offset, selector.limit)
        arranged = f"{self._shop.module.bind(arranger.tagged if self._tags else arranger.rows, 'arrange')}(selected)"
        if selector.sort_values:
            width = len(selector.values)
            kept = f"out and out[:{width}] + out[{width + len(selector.sort_values)}:]"
        elif self._tags == self._use.tagged:
            return arranged
        kept = f"(kind, {kept}, name)" if self._use.tagged else kept
        return f"[{kept} for {'kind, out, name' if self._tags else 'out'} in {arranged}]"

    def _note(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        values = [*self._noted(scope), scope.time, origin.row, origin.number]
        code.line(f"last[name] = ({kind}, key, name, {', '.join(values)})")

    def _unload(self, code: Code) -> None:
        if self._steps and self._use.afresh:
            self._steps.end_afresh(code)

    @contextmanager
    def _guard(self, code: Code, kind: int, origin: Origin, projects: bool, then: str = "") -> Iterator[bool]:
        selector = self._selector
        needed = can_raise(*selector.group_by) or bool(self._steps and self._steps.can_raise)
        needed = needed or (projects and can_raise(*selector.values, selector.having))
        reported = kind == CURRENT or (CURRENT not in self._use.wanted and projects and not self._steps)
        report = f"{self._use.reject}(key, {origin.row}, error, {origin.number})" if reported else "ignore(error)"
        with guarded(code, needed, report, *filter(None, [then])):
            yield needed

    def _step(self, code: Code, kind: int, scope: Scope, settles: bool) -> None:
        group_by = self._selector.group_by
        if self._selector.collapses:
            code.line(f"name = {self._shop.expressions.name(group_by, scope) if group_by else 0}")
        if self._steps:
            self._steps.prepare(code, scope)
            if settles:
                with code.block("if name in last"):
                    self._settle(code)
            self._steps.step(code, kind)

    def _tidy(self, code: Code, kind: int, settles: bool) -> None:
        if self._steps and kind == EXPIRED:
            self._steps.drop_if_empty(code, self._use.is_join, lambda: self._settle(code) if settles else None)

    def _settle(self, code: Code) -> None:
        code.line(f"{self._shop.module.helper(chunks.settle)}(last, name, {self._project()})")

    def _select(self, code: Code, scope: Scope, origin: Origin) -> Scope:
        scope = self._steps.in_scope(scope) if self._steps else scope
        selected = (*self._selector.values, *self._selector.sort_values)
        values = [self._shop.expressions.value(value, scope) for value in selected]
        blame = [origin.number, origin.row] if self._use.keeps_origin else []
        code.line(f"out = ({', '.join([*values, *blame, scope.time])},)")
        return scope

    @contextmanager
    def _selected(self, code: Code, scope: Scope, origin: Origin) -> Iterator[None]:
        """The block runs for a row in `out` that passes `having`."""
        scope = self._select(code, scope, origin)
        if self._selector.having:
            with code.block(f"if {self._shop.expressions.value(self._selector.having, scope)}"):
                yield
        else:
            yield

    def _noted(self, scope: Scope) -> list[str]:
        return [*(scope.rows or [scope.steps]), *(["group", *self._steps.prepared.values()] if self._steps else [])]

    def _project(self) -> str:
        """The function that gives a group's row from what `event` noted."""
        if self._project_name is None:
            self._project_name = self._shop.module.name("project")
            scope = replace(self._scope, rows=("left", "right")[: len(self._scope.rows)], time="time", steps="steps")
            origin = Origin("origin", "number")
            parameters = ", ".join(["kind", "key", "name", *self._noted(scope), "time", "origin", "number"])
            with (
                self._shop.module.function(self._project_name, parameters) as code,
                self._guard(code, CURRENT, origin, projects=True),
                self._selected(code, scope, origin),
            ):
                code.line(f"return {self._item('kind')}")
        return self._project_name
