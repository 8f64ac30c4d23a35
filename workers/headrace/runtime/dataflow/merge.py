"""Holds chunks until nothing can come before them, and lets them go in order."""

from bisect import bisect_left
from heapq import heappop, heappush
from itertools import count

from headrace.rows import NEVER
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, Item, Place, just_after, moved_to


class Merge:
    """Between turns, exactly those chunks have been let go that were added and lie at or before `frontier`.

    So a checkpoint need not hold the rows that wait: recovery reads them again, and skips what the frontier covers.
    """

    def __init__(self, frontier: Place) -> None:
        self.frontier = frontier
        # A heap of sorted runs, by their first places.
        self._runs: list[tuple[Place, int, list[Item]]] = []
        self._late: list[Item] = []
        self._serial = count()

    @property
    def cleared_through(self) -> Place:
        """No chunk at or before this place waits here."""
        return self.frontier if self._runs else AFTER_ALL

    @property
    def waiting(self) -> int:
        return sum(len(run) for _, _, run in self._runs)

    @property
    def next_ms(self) -> int:
        """The time of the first chunk that waits, or NEVER."""
        return self._runs[0][0][0] if self._runs else NEVER

    def add(self, run: list[Item], *, replayed: bool = False) -> None:
        """`replayed`: the run was first read before the checkpoint that gave the frontier."""
        run.sort()
        self._push(run[self._covered(run) :] if replayed else run)

    def add_fresh(self, run: list[Item], *, run_late: bool) -> list[Item]:
        """Add a source's new chunks, and return those that are late. With `run_late` they go next, at the frontier."""
        run.sort()
        late = run[: self._covered(run)]
        self._push(run[len(late) :] if late else run)
        if run_late:
            self._late += (moved_to(item, self.frontier[0]) for item in late)
        return late

    def take(self, bound: Place, about: int) -> list[Item]:
        """The next chunks up to `bound`. If many more than `about` are ready, the frontier stops short of it."""
        bound = max(bound, self.frontier)
        runs, ready, merged, reached = self._runs, [], 0, BEFORE_ALL
        while runs and runs[0][0] <= bound:
            run = heappop(runs)[2]
            cut = bisect_left(run, just_after(bound))
            ready += run if cut == len(run) else run[:cut]
            self._push(run[cut:])
            merged += 1
            reached = max(reached, ready[-1][:3])
            if len(ready) >= about > len(ready) - cut:
                # Taking all, only to put most back, would cost the square of a backlog.
                bound = max(reached, self.frontier)
        if merged > 1:
            ready.sort()
        if len(ready) > 8 * about:
            bound = max(ready[about - 1][:3], self.frontier)
            cut = bisect_left(ready, just_after(bound))
            self._push(ready[cut:])
            del ready[cut:]
        self.frontier = bound
        if self._late:
            ready, self._late = self._late + ready, []
        return ready

    def put_back(self, items: list[Item], frontier: Place) -> None:
        """Undo the end of a `take`. The items lie after `frontier`."""
        self._push(items)
        self.frontier = frontier

    def _covered(self, run: list[Item]) -> int:
        return bisect_left(run, just_after(self.frontier))

    def _push(self, run: list[Item]) -> None:
        if run:
            heappush(self._runs, (run[0][:3], next(self._serial), run))


class Passage(Merge):
    """For a topology that keeps no state: chunks go on as they come, and none is late."""

    def add(self, run: list[Item], *, replayed: bool = False) -> None:
        self._late += [item for item in run if item[:3] > self.frontier] if replayed else run

    def add_fresh(self, run: list[Item], *, run_late: bool) -> list[Item]:
        self._late += run
        return []

    def take(self, bound: Place, about: int) -> list[Item]:
        ready, self._late = self._late, []
        return ready
