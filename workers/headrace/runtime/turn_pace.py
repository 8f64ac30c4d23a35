"""How many chunks a stage runs in one turn, where users' Python may take any time over a row."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, Final

from headrace.plan.expressions import Call
from headrace.plan.model import Topology
from headrace.rows import NEVER

_TURN_MS: Final = 1000
_GROWTH: Final = 4


class TurnPace:
    """It aims at turns of a second, so that results are committed as they come and the group keeps the worker."""

    def __init__(self, topology: Topology, batch_records: int) -> None:
        self._batch_records, self._ran = batch_records, 0
        calls = list(_python_calls(topology))
        self._is_paced = bool(calls)
        self._fewest = max((call.rows_at_once for call in calls if isinstance(call, Call)), default=1)
        self.most_chunks = self._fewest if calls else NEVER
        # Whether the last turn had more to do than it had time for.
        self.is_slow = False

    def note_run(self, chunk_count: int) -> None:
        self._ran += chunk_count

    def note_turn(self, duration_ms: int) -> None:
        ran, self._ran = self._ran, 0
        self.is_slow = self._is_paced and (ran >= self.most_chunks or duration_ms > _TURN_MS)
        if not (self.is_slow and ran):
            return
        fitting = min(ran, self.most_chunks) * _TURN_MS // max(duration_ms, 1)
        most_chunks = max(self._fewest, min(fitting, _GROWTH * ran))
        self.most_chunks = most_chunks if most_chunks < _GROWTH * self._batch_records else NEVER


def _python_calls(topology: Topology) -> Iterator[Any]:
    """Of functions, stream functions and aggregators."""
    parts: list[Any] = [*topology.nodes, *topology.views.values()]
    seen = set()
    while parts:
        if id(part := parts.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple):
            parts += part
        elif is_dataclass(part):
            parts += [getattr(part, one.name) for one in fields(part)]
            if getattr(part, "module_digest", "") or (isinstance(part, Call) and part.body):
                yield part
