"""A task that passes every call on to another. A subclass adds to some of them."""

from headrace.codegen.task import Batch, Counts, Origin, Output, Task
from headrace.rows import AFTER_TIMERS, NEVER


class WrappedTask:
    def __init__(self, task: Task) -> None:
        self._task = task
        self.source = task.source

    @property
    def now_ms(self) -> int:
        return self._task.now_ms

    @property
    def next_timer(self) -> tuple[int, int]:
        return self._task.next_timer

    @property
    def origin(self) -> Origin:
        return self._task.origin

    def start(self, now_ms: int, begin_ms: int = 0) -> None:
        self._task.start(now_ms, begin_ms)

    def run(
        self, batch: Batch, start: int = 0, end: int | None = None, most_rows: int = NEVER, most_timers: int = NEVER
    ) -> int:
        return self._task.run(batch, start, end, most_rows, most_timers)

    def advance(self, time_ms: int, rank: int = AFTER_TIMERS, at_most: int = NEVER) -> bool:
        return self._task.advance(time_ms, rank, at_most)

    def closing_ms(self) -> int:
        return self._task.closing_ms()

    def take_output(self) -> Output:
        return self._task.take_output()

    def counts(self) -> dict[str, Counts]:
        return self._task.counts()
