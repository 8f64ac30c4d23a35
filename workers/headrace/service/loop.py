"""Drives a worker on this process's main thread until it is told to stop."""

import mmap
import os
import signal
from collections.abc import Callable, Mapping
from typing import Protocol

from headrace.runtime.status import Status

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

# The latest status of each worker behind one endpoint, by process id.
Statuses = Mapping[int, Status]


class Steppable(Protocol):
    is_watched: bool

    @property
    def status(self) -> Status: ...
    def start(self) -> object: ...
    def step(self) -> object: ...
    def stop(self) -> object: ...


class Loop:
    def __init__(self, name: str, make_worker: Callable[[], Steppable]) -> None:
        self._make_worker = make_worker
        self._worker: Steppable | None = None
        self._before_start = Status(name, worker="")
        self._stopping = False
        # Shared memory, so that it reaches the processes that are forked from this one.
        self._is_watched = mmap.mmap(-1, 1)

    def statuses(self) -> Statuses:
        return {os.getpid(): self._worker.status if self._worker else self._before_start}

    def set_watched(self, is_watched: bool) -> None:
        self._is_watched[0] = is_watched

    def ask_to_stop(self, *_: object) -> None:
        self._stopping = True

    def run(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self.ask_to_stop)
        # A forked process starts with them blocked, so that none arrives before its handler is set.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        self._worker = worker = self._make_worker()
        worker.start()
        while not self._stopping:
            worker.is_watched = bool(self._is_watched[0])
            worker.step()
        worker.stop()
