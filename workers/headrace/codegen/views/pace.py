"""Shortens steps while views multiply rows, since what a step publishes and stores is held until it ends."""

from typing import Final

from headrace.codegen.task import Batch
from headrace.codegen.views.forecast import Forecast
from headrace.rows import NEVER

_STEP_ROWS: Final = 2**16
# More than any batch has.
_MANY_CHUNKS: Final = 2**14


class StepPace:
    """The forecast sees a key turn hot. What it misses, such as a later join's matches, shows in the last step."""

    def __init__(self, forecast: Forecast) -> None:
        self._forecast = forecast
        self._most_chunks = NEVER

    def step_end(self, batch: Batch, start: int, end: int) -> int:
        return self._forecast.step_end(batch, start, min(end, start + self._most_chunks), _STEP_ROWS)

    def note_step(self, chunks: int, rows: int) -> None:
        """`rows` is how many changes were published by the views that ran in parts."""
        share = rows / _STEP_ROWS
        if share > 1:
            self._most_chunks = max(1, int(chunks / share))
        elif share < 1 / 2 and chunks >= self._most_chunks:
            self._most_chunks = 2 * chunks if chunks < _MANY_CHUNKS else NEVER
