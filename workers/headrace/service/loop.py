"""Drives a worker on this process's main thread until it is told to stop."""

import mmap
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Protocol

from headrace.runtime.status import Status
from headrace.service.collector import Collector
from headrace.service.watchdog import Tell, Watchdog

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
    def __init__(
        self, name: str, make_worker: Callable[[], Steppable], telling: Callable[[], AbstractContextManager[Tell]]
    ) -> None:
        """`telling` opens the way by which the worker's troubles reach `headrace status`."""
        self._make_worker, self._telling = make_worker, telling
        self._watchdog: Watchdog | None = None
        self._before_start = Status(name, worker="")
        self._stopping = False
        # Shared memory, so that it reaches the processes that are forked from this one.
        self._is_watched = mmap.mmap(-1, 1)

    def statuses(self) -> Statuses:
        return {os.getpid(): self._watchdog.status() if self._watchdog else self._before_start}

    def set_watched(self, is_watched: bool) -> None:
        self._is_watched[0] = is_watched

    def ask_to_stop(self, *_: object) -> None:
        self._stopping = True

    def run(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self.ask_to_stop)
        # A forked process starts with them blocked, so that none arrives before its handler is set.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        worker = self._make_worker()
        with self._telling() as tell, Watchdog(lambda: worker.status, tell) as self._watchdog, Collector() as collector:
            worker.start()
            while not self._stopping:
                worker.is_watched = bool(self._is_watched[0])
                worker.step()
                collector.note_cache(worker.status.cache_bytes)
            worker.stop()
