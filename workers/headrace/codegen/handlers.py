"""Code for what stands between a stream and its reader: filters, stream functions, buffers and the window."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from headrace.codegen import only_row
from headrace.codegen.context import Form, StageContext, guarded
from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.operators.contracts import Compiled, Window
from headrace.operators.windows.only_row import OnlyRow
from headrace.plan.physical import operators as op
from headrace.rows import CURRENT, EXPIRED, RESET

# (code, kind, scope): writes what is done with one event. A RESET has no row.
OnEvent = Callable[[Code, int, Scope], None]


@dataclass(frozen=True)
class Flow:
    """A chunk at one point of an input, and the filters and stream functions that it has yet to pass."""

    context: StageContext
    form: Form
    pending: Sequence[op.Operator]
    # Text that reports `error` for `row`.
    reject: str
    # The variable `chunks` holds several chunks of EVENTS, as a window gives them.
    from_window: bool = False

    @property
    def is_one_row(self) -> bool:
        return self.form is Form.ONE and not self.pending

    @contextmanager
    def chunks(self, code: Code) -> Iterator[None]:
        with code.block("for events in chunks") if self.from_window else ExitStack():
            yield

    def each(self, code: Code, on_event: OnEvent, kinds: Sequence[int] = (CURRENT, EXPIRED, RESET)) -> None:
        if self.form is not Form.EVENTS:
            with code.block("for row in rows") if self.form is Form.MANY else ExitStack():
                self.through(code, CURRENT, on_event)
            return
        with code.block("for kind, row in events"):
            for place, kind in enumerate(kinds):
                with code.block(f"{'elif' if place else 'if'} kind == {kind}"):
                    on_event(code, kind, Scope()) if kind == RESET else self.through(code, kind, on_event)

    def rows(self, code: Code) -> str:
        """Write what gathers the CURRENT rows that pass, and leaves the function if there are none."""
        if not self.pending and self.form is not Form.EVENTS:
            return "(row,)" if self.form is Form.ONE else "rows"
        code.line("passed = []")
        with self.chunks(code):
            self.each(code, lambda code, kind, scope: code.line(f"passed.append({scope.rows[0]})"), [CURRENT])
        with code.block("if not passed"):
            code.line("return")
        return "passed"

    def through(self, code: Code, kind: int, on_event: OnEvent) -> None:
        """Take `row` through the filters and stream functions."""
        module, write, scope = self.context.module, self.context.expressions, Scope()
        report = "ignore(error)" if kind == EXPIRED else self.reject
        with ExitStack() as blocks:
            for handler in self.pending:
                if isinstance(handler, op.Filter):
                    test = write.test(handler.condition, scope)
                    if handler.can_raise:
                        with guarded(code, True, report, "passes = False"):
                            code.line(f"passes = {test}")
                        test = "passes"
                    blocks.enter_context(code.block(f"if {test}"))
                else:
                    assert isinstance(handler, op.Expand)
                    row, wider = scope.rows[0], module.name("row")
                    arguments = [row] * handler.call.bound.takes_row + [
                        write.value(a, scope) for a in handler.call.arguments
                    ]
                    with guarded(code, True, report, "pieces = ()"):
                        code.line(
                            f"pieces = [*{module.bind(handler.call.bound.expand, 'expand')}({', '.join(arguments)})]"
                        )
                    blocks.enter_context(code.block("for added in pieces"))
                    code.line(f"{wider} = (*{row}[:-1], *added, row[-1])")
                    scope = Scope(rows=(wider,))
            on_event(code, kind, scope)


@dataclass
class HandlerChain:
    """One input's handlers, up to the code that `finish` writes."""

    context: StageContext
    owner: str
    # Which of the owner's inputs this is, and its operators after the scan.
    number: int
    handlers: Sequence[op.Operator]
    reject: Callable[..., None]
    finish: Callable[[Code, Flow], None]
    # Writes what is done with `row` when it has gone through the window alone, and pushed out the rows in `leaving`.
    finish_one: Callable[[Code], None] | None = None
    # Writes what must be done before the window changes.
    before_window: Callable[[Code], None] = lambda code: None
    # (text for the window's `push`, text for the rows) -> text that pushes them.
    push_rows: Callable[[str, str], str] = lambda push, rows: f"{push}(key, {rows}, now)"
    # A row that goes through the window alone does so as a list, which `finish_one` may mark.
    pushes_list: bool = False
    indexes: dict[str, Compiled] = field(default_factory=dict)
    window: Window | None = None
    # For each window or buffer, by its place: the names of its `push` and of the function that takes its chunks.
    _links: dict[int, tuple[str, str]] = field(default_factory=dict)
    # For each buffer that has a `pass_one`, by its place: the name of that.
    _passes: dict[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._report = f"{self.context.module.bind(self.reject, 'reject')}(key, row, error, {self.number})"
        windows = [(place, one) for place, one in enumerate(self.handlers) if isinstance(one, op.Window)]
        for order, (place, one) in enumerate(windows):
            self._build(place, one, f"buffer{self.number}-{order}" if one.call.is_buffer else f"window{self.number}")

    def write(self, code: Code, form: Form, start: int = 0, from_window: bool = False) -> None:
        pending = list(takewhile(lambda handler: not isinstance(handler, op.Window), self.handlers[start:]))
        end = start + len(pending)
        if form is Form.ONE:
            pending = self._leave_unless_passing(code, pending)
        flow = Flow(self.context, form, pending, self._report, from_window)
        if end == len(self.handlers):
            self.finish(code, flow)
        else:
            push, take = self._links[end]
            operator, rows = self.handlers[end], flow.rows(code)
            assert isinstance(operator, op.Window)
            if operator.call.is_buffer:
                if flow.is_one_row and end in self._passes:
                    with code.block(f"if (passed := {self._passes[end]}(key, row)) is not None"):
                        code.line("row = passed")
                        self.write(code, Form.ONE, end + 1)
                        code.line("return")
                code.line(f"{take}(key, {push}(key, {rows}, now))")
                return
            self.before_window(code)
            if flow.is_one_row and operator.takes_one:
                self._shortcut(code)
            code.line(f"{take}(key, {self.push_rows(push, rows)})")

    def _shortcut(self, code: Code) -> None:
        window = self.window
        assert window and self.finish_one
        code.line(*["row = [*row]"] * self.pushes_list)
        if isinstance(window, OnlyRow):
            only_row.write_push_one(code, self.context.module, window)
        else:
            code.line(f"leaving = {self.context.module.bind(window.push_one, 'push_one')}(key, row, now)")
        with code.block("if leaving is not None"):
            self.finish_one(code)
            code.line("return")

    def _leave_unless_passing(self, code: Code, pending: list[op.Operator]) -> list[op.Operator]:
        """Write a single row's leading filters as early returns, and give the handlers that are left."""
        while pending and isinstance(first := pending[0], op.Filter):
            with (
                guarded(code, first.can_raise, self._report, "return"),
                code.block(f"if not {self.context.expressions.test(first.condition)}"),
            ):
                code.line("return")
            pending = pending[1:]
        return pending

    def _build(self, place: int, operator: op.Window, role: str) -> None:
        context, call = self.context, operator.call
        binding = context.bind_operator(
            self.owner,
            role,
            lambda key, row, error, step=0: self.reject(key, row, error, self.number),
            wants_expired=operator.gives_expired,
            input_number=self.number,
            removes=operator.feeds_aggregates,
            punctual=operator.punctual,
            apart_by=operator.only_row_of,
            searched=operator.searched,
            indexes=None if call.is_buffer else self.indexes,
        )
        window: Window = call.bound.build(binding.context)
        context.owners[self.owner].operators.append(window)
        if not call.is_buffer:
            self.window = window
        elif type(window).pass_one is not Window.pass_one:
            self._passes[place] = context.module.bind(window.pass_one, "pass_one")
        take = context.module.name("after_buffer" if call.is_buffer else "after_window")
        self._links[place] = context.module.bind(window.push, "push"), take
        timer = context.module.name("timer")
        context.call_on_timer(binding, timer, window)
        if isinstance(window, OnlyRow) and window.lazy_clock:
            binding.alarm.postpone = window.postpone

        def write_take() -> None:
            with context.module.function(timer, "key") as code:
                if not call.is_buffer:
                    self.before_window(code)
                with code.block(f"if chunks := {context.module.bind(window.tick, 'tick')}(key, now)"):
                    code.line(f"{take}(key, chunks)")
            with context.module.function(take, "key, chunks") as code:
                if call.is_buffer:
                    code.line("rows = [row for events in chunks for _, row in events]")
                    with code.block("if rows"):
                        self.write(code, Form.MANY, place + 1)
                else:
                    with code.block("if chunks"):
                        self.write(code, Form.EVENTS, place + 1, from_window=True)

        context.later(write_take)
