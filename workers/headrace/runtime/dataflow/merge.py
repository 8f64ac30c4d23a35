"""Holds chunks until the watermark has passed them, and releases them in order."""

from collections.abc import Sequence
from dataclasses import replace
from heapq import heapify, heappop, heappush
from itertools import count
from typing import Final

from headrace.rows import AFTER_TIMERS, NEVER
from headrace.runtime.dataflow.batch import PlacedBatch, concatenate, merged
from headrace.runtime.dataflow.order import AFTER_ALL, BEFORE_ALL, Place
from headrace.runtime.dataflow.sealed import SealedBatch, seal, unseal
from headrace.runtime.dataflow.spill import Page, SpilledPages
from headrace.runtime.time_rules import restamped

# Wide rows are released fewer at a time, or one turn would change more state than a commit is allowed.
_BYTES_A_TURN: Final = 3 * 2**20
# One huge record must not slow the small ones around it to a crawl.
_FEWEST_CHUNKS_A_TURN: Final = 100
_MOST_TURNS_A_TAKE: Final = 8
# A page of each spill may be in memory at once, so a page is a small share of the budget.
_PAGES_A_BUDGET: Final = 256


class Merge:
    """Between turns, exactly those chunks have been released that were added and lie at or before `frontier`.

    So a checkpoint need not hold the rows that wait: recovery reads them again, and skips what the frontier covers.
    """

    def __init__(self, frontier: Place, pages: SpilledPages) -> None:
        self.frontier = frontier
        # The chunks that wait, and the memory of those that are not spilled.
        self.held_chunks = self.held_bytes = 0
        # Whether any chunk has been taken since the last checkpoint.
        self.has_released = False
        self._pages = pages
        # A heap of sorted runs, by their first places.
        self._runs: list[tuple[Place, int, PlacedBatch | SealedBatch | Page]] = []
        # What the next `take` gives first, whatever its watermark.
        self._ready: list[PlacedBatch] = []
        self._serial = count()

    @property
    def released_through(self) -> Place:
        """No chunk at or before this place waits here."""
        return self.frontier

    @property
    def next_ms(self) -> int:
        """The time of the first chunk that waits, or NEVER."""
        return self._runs[0][0][0] if self._runs else NEVER

    @property
    def is_overdue(self) -> bool:
        """Whether chunks wait at or before the frontier. Recovery would skip them, so no commit may come yet."""
        return bool(self._ready or (self._runs and self._runs[0][0] <= self.frontier))

    def add(self, run: PlacedBatch) -> None:
        """Add a sorted batch. What lies behind the frontier is released at once."""
        if run:
            self.held_chunks += len(run)
            self.held_bytes += run.size_bytes
            heappush(self._runs, (run.place(0), next(self._serial), run))

    def add_sealed(self, run: SealedBatch) -> None:
        """As `add`. It stays sealed until the watermark reaches it."""
        self.held_chunks += len(run)
        self.held_bytes += run.size_bytes
        heappush(self._runs, (run.first, next(self._serial), run))

    def add_again(self, run: PlacedBatch) -> None:
        """Add a sorted batch that was first read before the checkpoint that gave the frontier."""
        self.add(run.part(run.count_through(self.frontier)))

    def add_events(self, run: PlacedBatch, on_late: str | None) -> list[int]:
        """Add a source's new chunks, sorted. Returns the offsets of the late ones, which go next unless refused."""
        late_count = run.count_through(self.frontier)
        self.add(run.part(late_count))
        if not late_count:
            return []
        late, (time_ms, lane, _) = run.part(0, late_count), self.frontier
        if on_late == "run":
            late = replace(late, chunks=[restamped(chunk, time_ms) for chunk in late.chunks])
        if on_late != "dead-letter":
            # Never past the frontier, which may stand among the timers of its instant.
            self._ready.append(late.as_late(time_ms if lane >= AFTER_TIMERS else time_ms - 1))
        return [*late.offsets]

    def take(self, watermark: Place, about: int) -> PlacedBatch:
        """The next chunks up to the watermark. If many more than `about` are ready, the frontier stops short of it."""
        until = max(watermark, self.frontier)
        runs: list[PlacedBatch] = []
        taken, reached, kept = 0, BEFORE_ALL, 0
        while self._runs and self._runs[0][0] <= until:
            run = self._pop()
            about = min(about, max(_FEWEST_CHUNKS_A_TURN, _BYTES_A_TURN // run.chunk_bytes))
            runs.append(self._keep_after(run, until))
            reached = max(reached, runs[-1].place(-1))
            taken += len(runs[-1])
            if taken > max(_MOST_TURNS_A_TAKE * about, 2 * kept):
                # A sparse run reaches far ahead, and all the pages up to there must not come into memory.
                batch = merged(runs)
                reached = until = max(batch.place(_MOST_TURNS_A_TAKE // 2 * about - 1), self.frontier)
                runs = [self._keep_after(batch, until)]
                taken = kept = len(runs[0])
            elif taken >= about and self._runs and self._runs[0][0] <= until:
                # Taking all, only to put most back, would cost the square of a backlog.
                until = max(reached, self.frontier)
        batch = merged(runs)
        self.frontier = until
        ready, self._ready = self._ready, []
        self.has_released |= bool(ready or runs)
        return concatenate([*ready, batch]) if ready else batch

    def put_back(self, rest: PlacedBatch, frontier: Place) -> None:
        """Undo the end of a `take`. The chunks lie after `frontier`."""
        self.add(rest)
        self.frontier = frontier

    def spill(self, keep_bytes: int, page_bytes: int) -> None:
        """Move all but the earliest chunks out of memory."""
        if self.held_bytes <= keep_bytes:
            return
        held = merged([run for _, _, run in sorted(self._runs) if isinstance(run, PlacedBatch)])
        kept = max(keep_bytes // held.chunk_bytes, held.count_through(self.frontier))
        step = max(1, page_bytes // held.chunk_bytes)
        parts = [seal(held.part(start, start + step)) for start in range(kept, len(held), step)]
        parts += [run for _, _, run in sorted(self._runs) if isinstance(run, SealedBatch)]
        pages = self._pages.write(parts) if parts else []
        self._runs = [entry for entry in self._runs if isinstance(entry[2], Page)]
        self._runs += [(part.first, next(self._serial), page) for part, page in zip(parts, pages, strict=True)]
        heapify(self._runs)
        self.held_bytes, self.held_chunks = 0, self.held_chunks - min(kept, len(held))
        self.add(held.part(0, kept))

    def _pop(self) -> PlacedBatch:
        run = heappop(self._runs)[2]
        if isinstance(run, Page):
            run = self._pages.take(run)
        else:
            self.held_bytes -= run.size_bytes
        self.held_chunks -= len(run)
        return unseal(run.data) if isinstance(run, SealedBatch) else run

    def _keep_after(self, run: PlacedBatch, place: Place) -> PlacedBatch:
        """Returns the rest: the chunks up to the place."""
        cut = run.count_through(place)
        if cut < len(run):
            self.add(run.part(cut))
        return run.part(0, cut)


class Passage(Merge):
    """For a topology that keeps no state: chunks go on as they come, and none is late."""

    @property
    def released_through(self) -> Place:
        return AFTER_ALL

    def add(self, run: PlacedBatch) -> None:
        if run:
            self._ready.append(run)

    def add_again(self, run: PlacedBatch) -> None:
        self.add(run.select([at for at in range(len(run)) if run.place(at) > self.frontier]))

    def add_events(self, run: PlacedBatch, on_late: str | None) -> list[int]:
        self.add(run)
        return []

    def take(self, watermark: Place, about: int) -> PlacedBatch:
        ready, self._ready = self._ready, []
        return concatenate(ready)


def spill_over_budget(merges: Sequence[Merge], budget_bytes: int) -> None:
    """For rows that pausing can't hold back, since only later events or the wall clock will release them."""
    if sum([merge.held_bytes for merge in merges]) > budget_bytes:
        holding = [merge for merge in merges if merge.held_bytes]
        for merge in holding:
            merge.spill(budget_bytes // 4 // len(holding), budget_bytes // _PAGES_A_BUDGET)
