"""Code that turns a chunk of events into a chunk of output rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from headrace.codegen.aggregates import AggregateWriter, stepped_by
from headrace.codegen.context import Form, StageContext, guarded
from headrace.codegen.expressions import Scope, can_raise
from headrace.codegen.groups import GroupsWriter, Tail
from headrace.codegen.lookups import is_repeatable
from headrace.codegen.module import Code
from headrace.codegen.short_window import ShortWindow
from headrace.operators import chunks
from headrace.plan.expressions import Expr
from headrace.plan.model import Selector
from headrace.rows import CURRENT, EXPIRED, RESET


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
    # What the rows of one key have in common.
    apart_by: Expr | None = None
    # The length of a `ShortWindow` that each CURRENT event passes through first.
    length: int | None = None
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

    def __init__(self, context: StageContext, owner: str, selector: Selector, selection: Selection) -> None:
        self._context = context
        self._selector = selector
        self._use = selection
        self._collapses = selector.collapses and not selection.snapshot
        self._arranges = bool(selector.order_by or selector.offset or selector.limit is not None)
        self._project_name: str | None = None
        self._steps: AggregateWriter | None = None
        self._window: ShortWindow | None = None
        if selector.aggregates:
            self._steps = steps = AggregateWriter(
                context,
                owner,
                selector,
                apart_by=selection.apart_by,
                removes=selection.removes,
                ttl_ms=selection.ttl_ms,
                keeps_row=selection.gathers,
            )
            if selection.length:
                kept = [steps.prepared[expr] for expr in stepped_by(selector, selection.apart_by)]
                self._window = ShortWindow(selection.length, self.tail, kept, can_raise(*steps.prepared))
        self._tags = selection.tagged or bool(selector.order_by and len(selection.wanted) > 1)

    @property
    def can_go_direct(self) -> bool:
        return not (self._arranges or self._use.tagged)

    @property
    def tail(self) -> Tail:
        assert self._steps
        return self._steps.groups.tail

    def prefetch_for(self, stream: str) -> None:
        """For one task that holds all groups: load those of a batch of this stream's rows together."""
        group_by, groups = self._selector.group_by, self._steps and self._steps.groups
        if isinstance(groups, GroupsWriter) and group_by and not self._use.afresh and all(map(is_repeatable, group_by)):
            groups.prefetch_for(stream, self._context.expressions.name(group_by))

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
            code.line(f"{self._context.module.helper(chunks.collapse)}(last, {self._project()}, {self._list})")
        self._unload(code)
        if self._arranges:
            code.line(f"output += {self._arranged()}")

    def load(self, code: Code) -> None:
        if self._steps and self._use.afresh:
            self._steps.groups.begin_afresh(code)
        elif self._steps:
            self._steps.groups.load(code)

    def event(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        wanted = kind in self._use.wanted
        if not self.notices(kind):
            return
        self._make_room(code, scope, in_chunk=True)
        with self._guard(code, kind, origin, projects=wanted and not self._collapses):
            self._prepare(code, scope)
            self._step(code, kind, scope, in_chunk=True, settles=self._collapses and not wanted)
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
                    code.line(f"{self._context.module.helper(chunks.settle_all)}(last, {self._project()})")
            self._steps.groups.reset(code)
        if self._use.snapshot:
            code.line(f"{self._list}.append(({RESET}, None, None))")

    def gather(self, code: Code, scope: Scope) -> None:
        assert self._steps
        with self._guard(code, CURRENT, Origin(), projects=False):
            self._prepare(code, scope)
            self._step(code, CURRENT, scope)
            code.line(f"{self._steps.last_row} = {scope.rows[0]}")

    def flush(self, code: Code) -> None:
        """As if the gathered rows came now as one chunk, with a RESET after them."""
        assert self._steps
        scope = Scope()
        with self.output(code), self.chunk(code, scope):
            with (
                self._steps.groups.each(code),
                code.block(f"if row := {self._steps.last_row}"),
                self._guard(code, CURRENT, Origin(), projects=False),
            ):
                self._prepare(code, scope)
                self._name(code, scope)
                self._note(code, CURRENT, scope, Origin())
            self.reset(code)

    @property
    def can_total(self) -> bool:
        """Whether a chunk gives one row, from its last event, and no event can fail on the way."""
        steps = self._steps
        is_plain = steps is not None and not (steps.can_raise or self._selector.group_by)
        return is_plain and self._use.afresh and self.can_go_direct

    def total(self, code: Code, loop: str, scope: Scope, origin: Origin) -> None:
        """A whole chunk, whose CURRENT events `loop` goes through."""
        self.load(code)
        with code.block(loop):
            self._prepare(code, scope)
            self._step(code, CURRENT, scope)
        with self._guard(code, CURRENT, origin, projects=True), self._selected(code, scope, origin):
            code.line("output.append(out)")

    def leave_directly(self, code: Code, scope: Scope) -> None:
        """An EXPIRED event that is not wanted, ahead of `enter_directly`."""
        if self._steps:
            with self._guard(code, EXPIRED, Origin(), projects=False):
                self._prepare(code, scope)
                self._step(code, EXPIRED, scope)
                self._tidy(code, EXPIRED, settles=False)

    def enter_directly(self, code: Code, scope: Scope) -> None:
        """The chunk's only wanted event, and its last. There is nothing to collapse, and no list is built."""
        having = self._selector.having
        self._make_room(code, scope, in_chunk=False)
        with self._guard(code, CURRENT, Origin(), projects=True, then="out = None") as may_fail:
            self._prepare(code, scope)
            self._step(code, CURRENT, scope)
            scope = self._select(code, scope, Origin())
            if having:
                with code.block(f"if not {self._context.expressions.value(having, scope)}"):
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
        arranged = f"{self._context.module.bind(arranger.tagged if self._tags else arranger.rows, 'arrange')}(selected)"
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
            self._steps.groups.end_afresh(code)

    @contextmanager
    def _guard(self, code: Code, kind: int, origin: Origin, projects: bool, then: str = "") -> Iterator[bool]:
        selector = self._selector
        needed = can_raise(*selector.group_by) or bool(self._steps and self._steps.can_raise)
        needed = needed or (projects and can_raise(*selector.values, selector.having))
        reported = kind == CURRENT or (CURRENT not in self._use.wanted and projects and not self._steps)
        report = f"{self._use.reject}(key, {origin.row}, error, {origin.number})" if reported else "ignore(error)"
        with guarded(code, needed, report, *filter(None, [then])):
            yield needed

    def _make_room(self, code: Code, scope: Scope, in_chunk: bool) -> None:
        if self._window:
            with self._window.making_room(code), self._guard(code, EXPIRED, Origin(), projects=False):
                # A key's only group has the name of the row that is coming.
                self._step(code, EXPIRED, scope, in_chunk, settles=in_chunk and self._collapses)
                self._tidy(code, EXPIRED, settles=False)

    def _prepare(self, code: Code, scope: Scope) -> None:
        if self._steps:
            self._steps.prepare(code, scope)
        if self._window:
            self._window.keep(code)

    def _name(self, code: Code, scope: Scope) -> None:
        group_by, scope = self._selector.group_by, replace(scope, known=self._steps.prepared if self._steps else {})
        code.line(f"name = {self._context.expressions.name(group_by, scope) if group_by else 0}")

    def _step(self, code: Code, kind: int, scope: Scope, in_chunk: bool = False, settles: bool = False) -> None:
        if (in_chunk and self._selector.collapses) or (self._steps and isinstance(self._steps.groups, GroupsWriter)):
            self._name(code, scope)
        if self._steps:
            if settles:
                with code.block("if name in last"):
                    self._settle(code)
            self._steps.step(code, kind)

    def _tidy(self, code: Code, kind: int, settles: bool) -> None:
        if self._steps and kind == EXPIRED:
            self._steps.drop_if_empty(code, self._use.is_join, lambda: self._settle(code) if settles else None)

    def _settle(self, code: Code) -> None:
        code.line(f"{self._context.module.helper(chunks.settle)}(last, name, {self._project()})")

    def _select(self, code: Code, scope: Scope, origin: Origin) -> Scope:
        scope = self._steps.in_scope(scope) if self._steps else scope
        selected = (*self._selector.values, *self._selector.sort_values)
        values = [self._context.expressions.value(value, scope) for value in selected]
        blame = [origin.number, origin.row] if self._use.keeps_origin else []
        code.line(f"out = ({', '.join([*values, *blame, scope.time])},)")
        return scope

    @contextmanager
    def _selected(self, code: Code, scope: Scope, origin: Origin) -> Iterator[None]:
        """The block runs for a row in `out` that passes `having`."""
        scope = self._select(code, scope, origin)
        if self._selector.having:
            with code.block(f"if {self._context.expressions.value(self._selector.having, scope)}"):
                yield
        else:
            yield

    def _noted(self, scope: Scope) -> list[str]:
        return [*(scope.rows or [scope.steps]), *(["group", *self._steps.prepared.values()] if self._steps else [])]

    def _project(self) -> str:
        """The function that gives a group's row from what `event` noted."""
        if self._project_name is None:
            self._project_name = self._context.module.name("project")
            scope = replace(self._scope, rows=("left", "right")[: len(self._scope.rows)], time="time", steps="steps")
            origin = Origin("origin", "number")
            parameters = ", ".join(["kind", "key", "name", *self._noted(scope), "time", "origin", "number"])
            with (
                self._context.module.function(self._project_name, parameters) as code,
                self._guard(code, CURRENT, origin, projects=True),
                self._selected(code, scope, origin),
            ):
                code.line(f"return {self._item('kind')}")
        return self._project_name
