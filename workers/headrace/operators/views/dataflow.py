"""Runs a view's operators in order, each on all that has changed before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from headrace.operators.views.changes import Change, RemembersRows, State, ViewOperator
from headrace.rows import NEVER, WHOLE


class FirstRow(ViewOperator):
    def __init__(self, state: State) -> None:
        self._space = state.space("given", list)

    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        if self._space.read[WHOLE]:
            return []
        self._space.edit[WHOLE].append(True)
        return [((), 1)]


class Concatenation(ViewOperator):
    def step(self, now_ms: int, feeds: Sequence[list[Any]]) -> list[Change]:
        return list(chain.from_iterable(feeds))


@dataclass(frozen=True)
class Link:
    """A compiled feed."""

    source: int
    apply: Callable[[list[Any]], Any]
    # Drops the changes that cancel, such as the two halves of an update to a column that is not read.
    consolidate: Callable[[Any], Any] | None = None


@dataclass(frozen=True)
class Node:
    """With no operator it is an input, and `pending` holds what has come since the last step."""

    operator: ViewOperator | None = None
    links: Sequence[Link] = ()
    pending: list[Any] = field(default_factory=list)


class Dataflow:
    def __init__(self, nodes: Sequence[Node], output: Link) -> None:
        self._nodes, self._output = nodes, output
        last = nodes[output.source].operator
        self._remembering = last if isinstance(last, RemembersRows) and not last.deadlines else None
        self._inputs = [node.pending for node in nodes if not node.operator]
        self._timed = [node.operator for node in nodes if node.operator and node.operator.deadlines]
        self._has_run = False
        self.rows_in = self.rows_out = 0

    @property
    def due_ms(self) -> int:
        return min([operator.due_ms for operator in self._timed]) if self._timed else NEVER

    def last_due_ms(self) -> int:
        queues = (deadlines.queue for operator in self._timed for deadlines in operator.deadlines)
        return max((due_ms for queue in queues for _, due_ms in queue.pending()), default=0)

    def has_work(self, now_ms: int) -> bool:
        return any(self._inputs) or not self._has_run or self.due_ms <= now_ms

    @property
    def has_rows(self) -> bool:
        """Whether `rows` can give the whole view."""
        return self._remembering is not None

    def rows(self, keys: Sequence[Any] | None) -> list[Change]:
        assert self._remembering
        rows: list[Change] = self._output.apply(self._remembering.rows(keys))
        return rows

    def step(self, now_ms: int) -> list[Any]:
        """The view's changes or, if it only adds rows, those of its stream."""
        results: list[list[Any]] = []
        for node in self._nodes:
            if (operator := node.operator) is None:
                results.append(node.pending.copy())
                self.rows_in += len(node.pending)
                node.pending.clear()
                continue
            feeds = [_follow(link, results) for link in node.links]
            is_needed = any(feeds) or not self._has_run or (operator.deadlines and operator.due_ms <= now_ms)
            results.append(operator.step(now_ms, feeds) if is_needed else [])
        self._has_run = True
        rows: list[Any] = _follow(self._output, results)
        self.rows_out += len(rows)
        return rows


def _follow(link: Link, results: list[list[Any]]) -> Any:
    if not (changes := results[link.source]):
        return changes
    return link.consolidate(link.apply(changes)) if link.consolidate else link.apply(changes)
