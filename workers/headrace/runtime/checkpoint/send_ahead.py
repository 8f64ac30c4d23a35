"""Under load, step 1 of the commit goes on as results come, so the broker works while the worker does."""

from collections.abc import Callable
from typing import Final

from headrace.connectors.kafka.log import Log
from headrace.runtime.dataflow.outputs import Outputs

# Well within the transaction's time-out.
_LONGEST_OPEN_MS: Final = 2500
_QUICK_TURN_MS: Final = 100


class SendAhead:
    """Sending opens the transaction, which a slow turn could make time out.

    So a session's first commit goes without, and work that fails for that reason succeeds when it is done again.
    """

    def __init__(self, log: Log, outputs: Outputs, least_bytes: int, clock_ms: Callable[[], int]) -> None:
        # Whether the last run ended so soon that the next may keep a transaction open.
        self.is_quick = False
        self.is_committing = self._has_committed = False
        self._log, self._outputs, self._least_bytes, self._clock_ms = log, outputs, least_bytes, clock_ms
        self._opened_ms: int | None = None

    @property
    def is_open(self) -> bool:
        return self._opened_ms is not None

    @property
    def is_overdue(self) -> bool:
        return self._opened_ms is not None and abs(self._clock_ms() - self._opened_ms) > _LONGEST_OPEN_MS

    def note_run(self, began_ms: int) -> None:
        self.is_quick = self._has_committed and self._clock_ms() - began_ms < _QUICK_TURN_MS

    def send(self) -> None:
        if self.is_quick and not self.is_committing and self._outputs.size_bytes > self._least_bytes:
            self._opened_ms = self._opened_ms or self._clock_ms()
            for topic, records in self._outputs.take():
                self._log.send(topic, records)

    def begin_commit(self) -> None:
        self._opened_ms, self.is_committing = None, True

    def end_commit(self) -> None:
        self._has_committed, self.is_committing = True, False
