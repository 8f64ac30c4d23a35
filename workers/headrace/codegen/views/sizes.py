"""The loop that counts the rows that a feed would make of each change, without making them."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from typing import Any

from headrace.codegen.expressions import Scope
from headrace.codegen.module import Code
from headrace.codegen.views.context import ViewContext
from headrace.codegen.views.feeds import FeedWriter
from headrace.plan.distribute.traits import may_run_twice
from headrace.plan.expressions import walk
from headrace.plan.physical.batch_calls import batch_calls
from headrace.plan.views.circuit import Assign, Expand, Feed, Operator, Step

Sizes = Callable[[list[Any]], Sequence[int]]

# So few windows for each row are not worth cutting a step for.
_FEW_WINDOWS = 16


def write_sizes(context: ViewContext, feed: Feed, source: Operator) -> Sizes | None:
    """None if the feed makes few rows of each."""
    if ends := [at for at, step in enumerate(feed.steps, 1) if isinstance(step, Expand)]:
        head = replace(feed, steps=feed.steps[: ends[-1]], key=(), row=())
        if can_rehearse(head):
            return _SizesWriter(context.quiet(), head, source).write_sizes(_windows(feed.steps[ends[-1] :]))
    windows = _windows(feed.steps)
    return (lambda changes: [windows] * len(changes)) if windows > _FEW_WINDOWS else None


def can_rehearse(feed: Feed) -> bool:
    parts = [part for root in feed.expressions for part in walk(root)]
    return all(map(may_run_twice, feed.expressions)) and not batch_calls(parts)


def _windows(steps: Sequence[Step]) -> int:
    return prod(-(-step.grid.size // step.grid.slide) for step in steps if isinstance(step, Assign))


class _SizesWriter(FeedWriter):
    """For a feed whose last step expands an array."""

    def write_sizes(self, rows_an_item: int) -> Sizes:
        self._rows_an_item = rows_an_item
        with self._context.function("sizes", "changes") as (code, name):
            code.line("sizes = [1] * len(changes)", "changes = enumerate(changes)")
            self._write_loop(code, lambda: None, "at, row" if self._given_weight == "1" else "at, (row, weight)")
            code.line("return sizes")
        sizes: Sizes = self._context.linked(name)
        return sizes

    def _step(self, code: Code, step: Step, loops: ExitStack) -> None:
        if isinstance(step, Expand) and step is self._feed.steps[-1]:
            items = self._context.expressions.value(step.items, Scope(known=self._known))
            code.line(f"sizes[at] += len({items} or ()) * {self._rows_an_item}")
        else:
            super()._step(code, step, loops)
