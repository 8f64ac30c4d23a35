"""An aggregate's feed as two loops: one sorts the changes by key, and the other computes the rest for each key's."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from itertools import takewhile
from typing import Any

from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.codegen.views.feeds import FeedWriter, columns_read, is_checked
from headrace.operators.views.changes import Grouped
from headrace.plan.distribute.traits import may_run_twice
from headrace.plan.expressions import Expr, can_raise
from headrace.plan.physical.batch_calls import batch_calls
from headrace.plan.views.circuit import Compute, Repeat

# Is given the texts of a change's row and weight. What it writes must not raise.
Take = Callable[[list[str], str], None]


class GroupingWriter(FeedWriter):
    """No row is built between the loops, and a filter is tested where it is needed."""

    @property
    def counts_once(self) -> bool:
        """Whether each change that it is given adds one row."""
        return self._given_weight == "1"

    def deferred(self) -> dict[int, Expr] | None:
        """The computed columns that the second loop needs, by position. None if there can't be two loops."""
        feed, width = self._feed, len(self._source.types)
        if batch_calls(self._parts) or any(isinstance(step, Repeat) for step in feed.steps):
            return None
        last_steps = takewhile(lambda step: isinstance(step, Compute), reversed(feed.steps))
        needed, later = set(columns_read(*feed.key)), dict[int, Expr]()
        for _, (position, value) in zip(last_steps, reversed(feed.computed(width).items()), strict=False):
            if position in needed:
                needed.update(columns_read(value))
            else:
                later[position] = value
        if any(at >= width and at not in later for at in columns_read(*feed.row, *later.values())):
            return None
        if not all(map(may_run_twice, later.values())):
            return None
        # A row that is in several groups would fail in each.
        can_fail = any(is_checked(column.type) for column in feed.row) or can_raise(*later.values())
        return None if can_fail and feed.multiplies else dict(sorted(later.items()))

    def write_keys(self, later: Mapping[int, Expr]) -> Callable[[list[Any]], Grouped]:
        """Sorts the changes by key as they are given, and leaves out the `later` columns."""
        item = "row" if self.counts_once else "change"
        with self._context.function("group", "changes") as (code, name):
            code.line(f"out = {self._context.module.helper(defaultdict)}(list)")
            self._write_loop(code, lambda: code.line(f"out[{self._address()}].append({item})"), item, later)
            code.line("return out")
        function: Callable[[list[Any]], Grouped] = self._context.linked(name)
        return function

    def write_rest(self, code: Code, later: Mapping[int, Expr], tested: Collection[int], take: Take) -> None:
        """The loop over one key's `changes` from `write_keys`. It counts them in `entry`.

        Of the row's columns at the positions `tested`, it is enough to know whether they are true.
        """
        row, weight, write = self._feed.row, self._given_weight, self._context.expressions
        code.line(*["entry[0] += len(changes)"] * self.counts_once)
        read = set(columns_read(*later.values(), *(column for at, column in enumerate(row) if at not in tested)))
        with code.block(f"for {'row' if self.counts_once else 'row, weight'} in changes"):
            self._unpack(code, {*read, *columns_read(*row)})
            with code.block("try"):
                for at, value in later.items():
                    self._values += [("", value.type)] * (at - len(self._values))
                    if at in read or can_raise(value):
                        self._step(code, Compute(value), ExitStack())
                    else:
                        self._values.append((write.test(value, Scope(known=self._known)), value.type))
                names = self._name_row(code, tested)
                code.line(*["entry[0] += weight"] * (not self.counts_once))
                take(names, weight)
            with code.block("except Exception as error"):
                code.line(*["entry[0] -= 1"] * self.counts_once, self._failure())
