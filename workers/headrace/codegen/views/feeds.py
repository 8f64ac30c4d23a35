"""A feed as one loop over a batch of changes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from typing import Any, Final, Literal

from headrace.codegen.batch_calls.answers import Answers
from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.codegen.views.context import ViewContext, tuple_of
from headrace.codegen.views.reals import ViewExpressions
from headrace.operators.views.calendar import calendar_windows
from headrace.operators.views.changes import freeze, stored_real
from headrace.plan.expressions import Column, Expr, Type, walk
from headrace.plan.physical.batch_calls import batch_calls
from headrace.plan.views import circuit
from headrace.plan.views.circuit import UNIT_US, Feed, Grid
from headrace.plan.views.parts import Received
from headrace.plan.views.terms import is_scalar
from headrace.rows import WHOLE

# What the loop gives: (key, row, weight); (row, weight); a stream's rows, each as often as its weight; or lists of
# (row, weight) by key.
Shape = Literal["keyed", "changes", "events", "grouped"]

_NONE: Final[Mapping[int, Expr]] = {}


class FeedWriter:
    def __init__(self, context: ViewContext, feed: Feed, source: circuit.Operator) -> None:
        self._context, self._feed, self._source = context, feed, source
        # Received rows are like an operator's, but they are lists, which can't be hashed.
        self._is_received = isinstance(source, Received)
        self._scan = source if isinstance(source, circuit.Scan) and not self._is_received else None
        # By position: the text of each value, and its type.
        self._values: list[tuple[str, Type]] = []
        # Those that come from an operator's state, and so are packed if nested.
        self._stored = 0 if self._scan else len(source.types)
        is_whole = [column.index for column in feed.row] == list(range(self._stored))
        self._passes_all = is_whole and not (self._scan or self._is_received)
        self._known: dict[Expr, str] = {}
        self._preamble = Code()
        self._weight = self._given_weight = "1" if self._scan and self._scan.is_stream else "weight"
        self._parts = [part for root in feed.expressions for part in walk(root)]

    def write(self, shape: Shape, time: Column | None = None) -> Callable[[list[Any]], Any]:
        if shape == "changes" and self._passes_all and not self._feed.steps:
            return list
        if not batch_calls(self._parts):
            return self._write_list(shape, time)
        # A feed keeps nothing, so it can be rehearsed.
        answers = Answers(self._parts)
        heard = replace(self._context, expressions=ViewExpressions(self._context.module, answers.function_of))
        run, rehearse = (
            FeedWriter(context, self._feed, self._source)._write_list(shape, time)
            for context in (heard, replace(heard, fail=lambda *failure: None))
        )

        def gather_and_run(changes: list[Any]) -> Any:
            answers.gather(lambda: rehearse(changes))
            return run(changes)

        return gather_and_run

    def _name_row(self, code: Code, unnamed: Collection[int]) -> list[str]:
        """Computes the row's values, except at those positions, and returns their texts."""
        texts = list(map(self._hashable, self._feed.row))
        names = [text if text.isidentifier() or at in unnamed else f"a{at}" for at, text in enumerate(texts)]
        code.line(*(f"{name} = {text}" for name, text in zip(names, texts, strict=True) if name != text))
        return names

    def _write_list(self, shape: Shape, time: Column | None) -> Callable[[list[Any]], Any]:
        with self._context.function("feed", "changes") as (code, name):
            code.line(f"out = {self._context.module.helper(defaultdict)}(list)" if shape == "grouped" else "out = []")
            self._write_loop(code, lambda: self._emit(code, shape, time))
            code.line("return out")
        function: Callable[[list[Any]], Any] = self._context.linked(name)
        return function

    def _write_loop(
        self, code: Code, write_end: Callable[[], None], item: str = "", later: Mapping[int, Expr] = _NONE
    ) -> None:
        self._preamble, self._weight = Code(), self._given_weight
        parts = "row" if self._weight == "1" else "row, weight"
        with code.block(f"for {item or parts} in changes"):
            code.line(*[f"{parts} = {item}"] * (item == "change"))
            uses = Counter(columns_read(*self._feed.expressions, *self._feed.key))
            uses.subtract(columns_read(*later.values()))
            self._unpack(code, {at for at, count in uses.items() if count > 1})
            with code.block("try"), ExitStack() as loops:
                for step in self._feed.steps:
                    if isinstance(step, circuit.Compute) and len(self._values) in later:
                        self._values.append(("", step.value.type))
                    else:
                        self._step(code, step, loops)
                write_end()
            with code.block("except Exception as error"):
                code.line(self._failure())
        code.body[:0] = self._preamble.body

    def _unpack(self, code: Code, named: Collection[int]) -> None:
        """Of an input's row, which may be wide, only the columns at these positions get a variable."""
        self._values, self._known = [], {}
        for at, type in enumerate(self._source.types):
            self._add(type, f"row[{at}]" if self._scan and at not in named else None)
            code.line(*[f"c{at} = row[{at}]"] * bool(self._scan and at in named))
        if not self._scan and self._values:
            code.line(f"{tuple_of(text for text, _ in self._values)} = row")

    def _failure(self) -> str:
        module = self._context.module
        origin = module.literal(self._scan.name if self._scan else None)
        return f"{module.bind(self._context.fail, 'fail')}(error, row, {self._given_weight}, {origin})"

    def _add(self, type: Type, text: str | None = None) -> str:
        at = len(self._values)
        text = text or f"c{at}"
        self._values.append((text, type))
        self._known[Column(0, at, type=type)] = self._context.thawed(text, type) if at < self._stored else text
        return text

    def _step(self, code: Code, step: circuit.Step, loops: ExitStack) -> None:
        write, scope = self._context.expressions, Scope(known=self._known)
        match step:
            case circuit.Where():
                with code.block(f"if not {write.test(step.condition, scope)}"):
                    code.line("continue")
            case circuit.Compute():
                value = write.value(step.value, scope)
                self._known[step.value] = name = self._add(step.value.type)
                code.line(f"{name} = {value}")
            case circuit.Repeat():
                code.line(f"copies{len(self._values)} = {self._weight} * {self._known[step.times]}")
                self._weight = f"copies{len(self._values)}"
            case circuit.Expand():
                pairs = f"list(enumerate({write.value(step.items, scope)} or (), 1))"
                item, position = self._add(step.type), self._add(Type.LONG)
                padding = " or [(None, None)]" * step.keeps_empty
                loops.enter_context(code.block(f"for {position}, {item} in {pairs}{padding}"))
            case circuit.Assign():
                self._assign(code, step, loops)

    def _assign(self, code: Code, step: circuit.Assign, loops: ExitStack) -> None:
        grid, time = step.grid, self._known[step.time]
        start, end = self._add(Type.TIMESTAMP), self._add(Type.TIMESTAMP)
        instant = in_microseconds(time, step.time.type)
        if grid.unit != "microsecond":
            windows = f"{self._context.module.bind(calendar_windows(grid), 'windows')}({instant})"
            absent = "[(None, None)]" if grid.slide == grid.size else "()"
            loops.enter_context(code.block(f"for {start}, {end} in {absent} if {time} is None else {windows}"))
        elif grid.slide == grid.size:
            self._preamble.line(f"{start} = {end} = None")
            with code.block(f"if {time} is None"):
                code.line(f"{start} = {end} = None")
            # Most rows are in the window of the row before, and share its numbers.
            with code.block(f"elif {start} is None or not {start} <= {instant} < {end}"):
                code.line(f"{start} = {instant} // {grid.size} * {grid.size}", f"{end} = {start} + {grid.size}")
        else:
            starts = f"range({_first_start(instant, grid)}, {instant} + 1, {grid.slide})"
            loops.enter_context(code.block(f"for {start} in () if {time} is None else {starts}"))
            code.line(f"{end} = {start} + {grid.size}")

    def _hashable(self, column: Column) -> str:
        text, type = self._values[column.index]
        if column.index < self._stored:
            return text
        if type in (Type.FLOAT, Type.DOUBLE):
            return f"({text} if {text} and {text} == {text} else {self._context.module.helper(stored_real)}({text}))"
        return text if is_scalar(type) else f"{self._context.module.helper(freeze)}({text})"

    def _emit(self, code: Code, shape: Shape, time: Column | None) -> None:
        feed, weight = self._feed, self._weight
        if shape == "events":
            event = tuple_of([*(self._known[column] for column in feed.row), self._known[time] if time else "now"])
            with code.block(f"if {weight} == 1") if weight != "1" else nullcontext():
                code.line(f"out.append({event})")
            if weight != "1":
                with code.block("else"):
                    code.line(f"out += [{event}] * {weight}")
            return
        row = "row" if self._passes_all else tuple_of(map(self._hashable, feed.row))
        if shape == "grouped":
            # A row that fails must leave no empty list.
            code.line(f"change = {row}, {weight}", f"out[{self._address()}].append(change)")
        else:
            code.line(f"out.append(({f'{self._address()}, ' * (shape == 'keyed')}{row}, {weight}))")

    def _address(self) -> str:
        key = list(map(self._hashable, self._feed.key))
        return tuple_of(key) if len(key) > 1 else key[0] if key else str(WHOLE)


def columns_read(*values: Expr) -> list[int]:
    """Their positions, once for each use."""
    return [part.index for value in values for part in walk(value) if isinstance(part, Column)]


def is_checked(type: Type) -> bool:
    """Whether a value must be made fit for state, which can fail its row."""
    return type in (Type.FLOAT, Type.DOUBLE) or not is_scalar(type)


def in_microseconds(time: str, type: Type) -> str:
    return time if UNIT_US[type] == 1 else f"{time} * {UNIT_US[type]}"


def _first_start(instant: str, grid: Grid) -> str:
    return f"(({instant} - {grid.size}) // {grid.slide} + 1) * {grid.slide}"


def first_window_end(context: ViewContext, instant: str, grid: Grid) -> str:
    if grid.unit == "microsecond":
        return f"{_first_start(instant, grid)} + {grid.size}"
    return f"{context.module.bind(calendar_windows(grid), 'windows')}({instant})[0][1]"
