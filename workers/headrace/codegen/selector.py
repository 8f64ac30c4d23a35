"""Code that turns a chunk of events into a chunk of output rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from headrace.codegen.aggregates import AggregateWriter
from headrace.codegen.context import Form, StageContext, guarded
from headrace.codegen.expressions import Scope
from headrace.codegen.groups import GroupsWriter, Tail
from headrace.codegen.lookups import is_repeatable
from headrace.codegen.module import Code
from headrace.codegen.risks import Risks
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
    # Each event of a chunk gives a result of its own. Otherwise the chunk is a closed batch or a result set.
    running: bool = False
    # Writes what adds again, through `enter(quietly=True)`, all the rows that the aggregates cover.
    restore: Callable[[Code], None] | None = None
    # A sum that overflows fails the chunk's result, not the row that was being added.
    overflow_fails_result: bool = False
    ttl_ms: int | None = None
    # For a rate limiter: the output is (kind, row, group). For `snapshot` it is also not collapsed, and has RESET.
    tagged: bool = False
    snapshot: bool = False
    # For a table, where a row can still fail: its origin's number and row stand before its timestamp.
    keeps_origin: bool = False


class SelectorWriter:
    """Use `output` around the `chunk`s that give one output chunk, and `enter`, `leave` and `reset` inside."""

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
                is_short=bool(selection.length),
                restore=self._restore_short if selection.length else selection.restore,
            )
            if selection.length:
                self._window = ShortWindow(selection.length, self.tail, [*steps.prepared.values()])
        self._risks = Risks(selector, self._steps.prepared if self._steps else ())
        # A collapsed row is otherwise computed once, when the chunk ends.
        self._selects_at_once = not self._collapses or (selection.running and self._risks.needs_each_result)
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
    def chunk(self, code: Code, scope: Scope, quietly: bool = False) -> Iterator[None]:
        """Quiet events need no chunk: the aggregates are loaded, and no row comes out."""
        if quietly:
            yield
            return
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

    @property
    def can_fail(self) -> bool:
        """Whether a row that enters can."""
        return self._risks.anywhere or bool(self._steps and self._steps.can_raise)

    @property
    def receipt(self) -> str:
        """Text for what `leave` needs to know of the row that has just entered."""
        return self._steps.receipt if self._steps else "()"

    def enter(
        self,
        code: Code,
        scope: Scope,
        origin: Origin,
        *,
        then: Sequence[str] = (),
        failed: Sequence[str] = (),
        quietly: bool = False,
    ) -> None:
        """A CURRENT event, followed by the statements of `then` or of `failed`. A quiet one gives no row or failure."""
        shows = CURRENT in self._use.wanted and not quietly
        if not (shows or self._steps or then):
            return
        if self._window:
            self._make_room(code, scope, in_chunk=True)
            then, failed = self._window.keep, self._window.keep_failed
        at_once = shows and self._selects_at_once
        report = "ignore(error)" if quietly else self._report(origin)
        with guarded(code, self.can_fail, report, *failed), self._where(code, scope):
            self._prepare(code, scope, with_risks=not (at_once or quietly))
            self._find_name(code, scope, in_chunk=not quietly, settles=not (shows or quietly))
            must_fit = not (quietly or self._use.overflow_fails_result)
            with self._added(code, must_fit, at_once or bool(self._risks.conditional)):
                if not (at_once or quietly):
                    self._try_conditional(code, scope)
                if shows:
                    self._show(code, CURRENT, scope, origin)
            code.line(*then)

    def leave(self, code: Code, scope: Scope, origin: Origin, *, by_receipt: bool, quietly: bool = False) -> None:
        """An EXPIRED event of a row that was counted. With `by_receipt`, the variable `receipt` says what it put in."""
        shows = EXPIRED in self._use.wanted and not quietly
        if not (shows or self._steps):
            return
        with ExitStack() as blocks:
            if not by_receipt:
                blocks.enter_context(guarded(code, self.can_fail, "ignore(error)"))
                blocks.enter_context(self._where(code, scope))
                self._prepare(code, scope)
            elif self._steps:
                self._steps.read_receipt(code)
            self._find_name(code, scope, in_chunk=not quietly, settles=not (shows or quietly))
            if self._steps:
                self._steps.remove(code, by_ticket=by_receipt)
            if shows:
                # Without aggregates or a receipt, a row that fails now has failed in the same way as it came.
                is_new = self._steps or by_receipt or CURRENT not in self._use.wanted
                with guarded(code, self.can_fail, self._report(origin) if is_new else "ignore(error)"):
                    self._show(code, EXPIRED, scope, origin)
            if self._steps:
                self._steps.drop_if_empty(code, lambda: self._settle(code) if shows else None)

    def pass_through(self, code: Code, scope: Scope, origin: Origin) -> None:
        """A PASSING event: its rows show the aggregates as they are."""
        assert self._steps
        with guarded(code, self.can_fail, self._report(origin)), self._where(code, scope):
            self._prepare(code, scope, with_risks=True)
            self._find_name(code, scope, in_chunk=True)
            self._steps.groups.find(code)
            for kind in sorted(self._use.wanted):
                with guarded(code, self.can_fail, self._report(origin)):
                    self._show(code, kind, scope, origin)
            self._steps.drop_if_empty(code, lambda: self._settle(code))

    @property
    def can_check(self) -> bool:
        """Whether `check` finds anything, and finds what `enter` would later."""
        prepared = list(self._steps.prepared) if self._steps else []
        can_refuse = self._risks.certain or (self._steps and self._steps.can_refuse)
        return bool(can_refuse) and all(map(is_repeatable, prepared))

    def check(self, code: Code, scope: Scope) -> None:
        """Raises for a row that will fail for its own values."""
        self._prepare(code, scope, with_risks=True)
        if self._steps:
            self._steps.check(code)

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
        with guarded(code, self.can_fail, self._report(Origin())):
            self._prepare(code, scope, with_risks=True)
            self._find_name(code, scope)
            with self._added(code, True, bool(self._risks.conditional)):
                self._try_conditional(code, scope)
            code.line(f"{self._steps.last_row} = {scope.rows[0]}")

    def flush(self, code: Code) -> None:
        """As if the gathered rows came now as one chunk, with a RESET after them."""
        assert self._steps
        scope = Scope()
        with self.output(code), self.chunk(code, scope):
            with (
                self._steps.groups.each(code),
                code.block(f"if row := {self._steps.last_row}"),
                guarded(code, self.can_fail, self._report(Origin())),
            ):
                self._prepare(code, scope)
                self._name(code, scope)
                self._note(code, CURRENT, scope, Origin())
            self.reset(code)

    @property
    def can_total(self) -> bool:
        """Whether a chunk gives one row, from its last event, and no event can fail on the way."""
        steps = self._steps
        is_plain = steps is not None and not (steps.can_refuse or self._selector.group_by or self._selector.where)
        return is_plain and not self._risks.of_rows and self._use.overflow_fails_result and self.can_go_direct

    def total(self, code: Code, loop: str, scope: Scope, origin: Origin) -> None:
        """A whole chunk, whose CURRENT events `loop` goes through."""
        self.load(code)
        with code.block(loop):
            self._prepare(code, scope)
            with self._added(code, False, False):
                pass
        with guarded(code, self.can_fail, self._report(origin)), self._selected(code, scope, origin):
            code.line("output.append(out)")

    def enter_directly(self, code: Code, scope: Scope, failed: Sequence[str] = ()) -> None:
        """The chunk's only wanted event, and its last. There is nothing to collapse, and no list is built."""
        having = self._selector.having
        if self._window:
            self._make_room(code, scope, in_chunk=False)
            failed = self._window.keep_failed
        with guarded(code, self.can_fail, self._report(Origin()), *failed, "out = None"):
            self._prepare(code, scope)
            self._find_name(code, scope)
            with self._added(code, True, self._risks.in_result):
                scope = self._select(code, scope, Origin())
                if having:
                    with code.block(f"if not {self._context.expressions.test(having, scope)}"):
                        code.line("out = None")
            code.line(*(self._window.keep if self._window else ()))
        self._unload(code)
        if having or self.can_fail:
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

    def _report(self, origin: Origin) -> str:
        return f"{self._use.reject}(key, {origin.row}, error, {origin.number})"

    @contextmanager
    def _where(self, code: Code, scope: Scope) -> Iterator[None]:
        where = self._selector.where
        with code.block(f"if {self._context.expressions.test(where, scope)}") if where else ExitStack():
            yield

    @contextmanager
    def _added(self, code: Code, must_fit: bool, block_can_raise: bool) -> Iterator[None]:
        with self._steps.added(code, must_fit, block_can_raise) if self._steps else ExitStack():
            yield

    def _make_room(self, code: Code, scope: Scope, in_chunk: bool) -> None:
        assert self._window and self._steps
        with self._window.making_room(code):
            # A key's only group has the name of the row that is coming.
            self._find_name(code, scope, in_chunk, settles=in_chunk)
            self._steps.remove(code, by_ticket=False)
            self._steps.drop_if_empty(code)

    def _restore_short(self, code: Code) -> None:
        assert self._window and self._steps
        with self._window.each(code):
            self._steps.require_finite(code)
            self._find_name(code, Scope())
            with self._added(code, False, False):
                pass

    def _prepare(self, code: Code, scope: Scope, with_risks: bool = False) -> None:
        if self._steps:
            self._steps.prepare(code, scope)
        if with_risks:
            scope = replace(scope, known=self._steps.prepared if self._steps else {})
            code.line(*(self._context.expressions.value(part, scope) for part in self._risks.certain))

    def _try_conditional(self, code: Code, scope: Scope) -> None:
        scope = self._steps.in_scope(scope) if self._steps else scope
        code.line(*(self._context.expressions.value(part, scope) for part in self._risks.conditional))

    def _name(self, code: Code, scope: Scope) -> None:
        group_by, scope = self._selector.group_by, replace(scope, known=self._steps.prepared if self._steps else {})
        code.line(f"name = {self._context.expressions.name(group_by, scope) if group_by else 0}")

    def _find_name(self, code: Code, scope: Scope, in_chunk: bool = False, settles: bool = False) -> None:
        """With `settles`, the group is about to change without giving a new row."""
        if (in_chunk and self._selector.collapses) or (self._steps and isinstance(self._steps.groups, GroupsWriter)):
            self._name(code, scope)
        if settles and self._steps:
            self._settle(code)

    def _settle(self, code: Code) -> None:
        if not self._selects_at_once:
            with code.block("if name in last"):
                code.line(f"{self._context.module.helper(chunks.settle)}(last, name, {self._project()})")

    def _show(self, code: Code, kind: int, scope: Scope, origin: Origin) -> None:
        if not self._selects_at_once:
            self._note(code, kind, scope, origin)
            return
        with self._selected(code, scope, origin):
            item = self._item(str(kind))
            code.line(f"last[name] = [{item}]" if self._collapses else f"{self._list}.append({item})")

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
            with code.block(f"if {self._context.expressions.test(self._selector.having, scope)}"):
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
                guarded(code, self.can_fail, self._report(origin)),
                self._selected(code, scope, origin),
            ):
                code.line(f"return {self._item('kind')}")
        return self._project_name
