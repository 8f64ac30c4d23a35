"""`--processes N`: forks N whole workers, and gathers their statuses for one endpoint.

If one ends, all are stopped. Whatever started the command then restarts it, as it would a single worker.
"""

import multiprocessing
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from headrace.errors import HeadraceError
from headrace.runtime.status import Status
from headrace.service.loop import STOP_SIGNALS, Loop, Statuses
from headrace.service.watchdog import seen_from_outside

_REPORT_INTERVAL_S = 0.25
# Longer than a call to a service that is down can hold a worker, and shorter than the chart's grace period.
_STOP_TIMEOUT_S = 45


class Processes:
    """Create it before any thread or client exists, since neither survives a fork."""

    def __init__(self, loop: Loop, count: int, listener: socket.socket | None) -> None:
        self._children: dict[Connection, BaseProcess] = {}
        self._statuses: dict[int, Status] = {}
        self._deadline: float | None = None
        self._failure: HeadraceError | None = None
        forking = multiprocessing.get_context("fork")
        (starting,) = loop.statuses().values()
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        for _ in range(count):
            reader, writer = forking.Pipe(duplex=False)
            inherited = [reader, *self._children, *([listener] if listener else [])]
            child = forking.Process(target=_run_child, args=(loop, writer, inherited), daemon=True)
            child.start()
            writer.close()
            self._children[reader] = child
            self._statuses[_pid(child)] = starting
        for number in STOP_SIGNALS:
            signal.signal(number, self._stop_all)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def statuses(self) -> Statuses:
        return {pid: seen_from_outside(status) for pid, status in self._statuses.copy().items()}

    def run(self) -> None:
        while self._children:
            ready = wait(list(self._children), _REPORT_INTERVAL_S)
            for reader in [reader for reader in self._children if reader in ready]:
                self._receive(reader)
            if self._deadline and time.monotonic() > self._deadline:
                for child in self._children.values():
                    child.kill()
        if self._failure:
            raise self._failure

    def _receive(self, reader: Connection) -> None:
        child = self._children[reader]
        try:
            message = reader.recv()
        except (EOFError, OSError):
            del self._children[reader]
            child.join()
            if code := child.exitcode:
                ending = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with status {code}"
                self._failure = self._failure or HeadraceError(
                    f"worker process {child.pid} {ending}",
                    "no committed work is lost; if memory ran out, lower --cache-mb, which each process takes in full",
                )
            self._stop_all()
        else:
            if isinstance(message, HeadraceError):
                self._failure = self._failure or message
            else:
                self._statuses[_pid(child)] = message

    def _stop_all(self, *_: object) -> None:
        if self._deadline is None:
            self._deadline = time.monotonic() + _STOP_TIMEOUT_S
            for child in self._children.values():
                child.terminate()


def _pid(child: BaseProcess) -> int:
    assert child.pid is not None
    return child.pid


def _run_child(loop: Loop, parent: Connection, inherited: Sequence[Connection | socket.socket]) -> None:
    for handle in inherited:
        handle.close()
    sending = threading.Lock()

    def report() -> None:
        with suppress(BrokenPipeError):
            while True:
                (status,) = loop.statuses().values()
                with sending:
                    parent.send(status)
                time.sleep(_REPORT_INTERVAL_S)
        # The parent was killed, and nothing else would stop this process.
        loop.ask_to_stop()

    threading.Thread(target=report, name="status", daemon=True).start()
    try:
        loop.run()
    except HeadraceError as error:
        with sending, suppress(BrokenPipeError):
            # As the base class, since a subclass need not be picklable.
            parent.send(HeadraceError(error.message, error.hint, error.span))
