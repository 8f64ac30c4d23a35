"""A task whose views are up to date whenever it returns to its driver."""

from headrace.codegen.task import Batch, Counts, Task
from headrace.codegen.views.stage import StageViews
from headrace.codegen.wrapped_task import WrappedTask
from headrace.rows import AFTER_TIMERS, NEVER


class TaskWithViews(WrappedTask):
    def __init__(self, task: Task, views: StageViews) -> None:
        super().__init__(task)
        self._views = views

    def start(self, now_ms: int, begin_ms: int = 0) -> None:
        self._views.resume()
        self._task.start(now_ms, begin_ms)
        self._views.settle()
        self._views.tidy()

    def run(
        self, batch: Batch, start: int = 0, end: int | None = None, most_rows: int = NEVER, most_timers: int = NEVER
    ) -> int:
        def run(first: int, stop: int) -> int:
            return self._task.run(batch, first, stop, most_rows, most_timers)

        self._views.resume()
        self._views.settle()
        reached = self._views.run(run, batch, start, len(batch.chunks) if end is None else end, most_rows)
        self._views.tidy()
        return reached

    def advance(self, time_ms: int, rank: int = AFTER_TIMERS, at_most: int = NEVER) -> bool:
        self._views.resume()
        is_done = self._task.advance(time_ms, rank, at_most)
        self._views.settle()
        self._views.tidy()
        return is_done

    def counts(self) -> dict[str, Counts]:
        return self._task.counts() | self._views.counts()
