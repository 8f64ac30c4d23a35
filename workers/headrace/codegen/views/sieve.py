"""The loop that finds a batch's rows that earlier ones keep out of a top list."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, Final

from headrace.codegen.module import Code, Module
from headrace.codegen.views.context import ViewContext
from headrace.codegen.views.feeds import FeedWriter, is_checked
from headrace.codegen.views.reals import ViewExpressions
from headrace.plan.physical.source_tops import SourceTop
from headrace.plan.views.circuit import SortKey
from headrace.rows import Row
from headrace.state.packing import pack

# A shuffle may refuse a larger row, so that one must keep no other out.
_MOST_BYTES: Final = 8192


class _Leaders:
    """The best values of the first sort key, for each key of the list."""

    def __init__(self, limit: int, *, descending: bool) -> None:
        # The value in the last place, once all are taken.
        self.bars: dict[Any, Any] = {}
        self._limit, self._last = limit, 0 if descending else -1
        self._values: dict[Any, list[Any]] = defaultdict(list)

    def admit(self, key: Any, value: Any, row: Row) -> None:
        if len(pack(row)) <= _MOST_BYTES:
            insort(values := self._values[key], value)
            if len(values) > self._limit:
                del values[self._last]
            if len(values) == self._limit:
                self.bars[key] = values[self._last]


class _SieveWriter(FeedWriter):
    def write_sieve(self, first: SortKey) -> Any:
        with self._context.function("sieve", "changes, is_kept, bars, admit") as (code, name):
            self._write_loop(code, partial(self._write_test, code, first), "at, row")
        return self._context.linked(name)

    def _write_test(self, code: Code, first: SortKey) -> None:
        plain = [at for at, column in enumerate(self._feed.row) if not is_checked(column.type)]
        value = self._name_row(code, plain)[first.column.index]
        is_beaten = f"{value} {'<' if first.descending else '>'} bar"
        with code.block(f"if {value} is not None"):
            with code.block(f"if (bar := bars.get(key := {self._address()})) is not None and {is_beaten}"):
                code.line("is_kept[at] = False")
            with code.block("else"):
                code.line(f"admit(key, {value}, row)")


def compile_sieve(plan: SourceTop) -> Callable[[Sequence[Row]], list[int]]:
    """Gives the positions of the other rows. Those that fail are among them, since the view reports that."""
    module, first = Module(), plan.top.order[0]
    context = ViewContext(module, ViewExpressions(module), "", lambda *failure: None)
    sieve = _SieveWriter(context, plan.top.feeds[0], plan.scan).write_sieve(first)

    def kept_of(rows: Sequence[Row]) -> list[int]:
        leaders, is_kept = _Leaders(plan.top.limit, descending=first.descending), [True] * len(rows)
        sieve(enumerate(rows), is_kept, leaders.bars, leaders.admit)
        return list(compress(range(len(rows)), is_kept))

    return kept_of
