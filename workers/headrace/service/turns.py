"""Keeps slow requests from taking every HTTP thread, which would fail the probes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from werkzeug.exceptions import TooManyRequests

_PATIENCE_S: Final = 2


class Turns:
    """One request runs, and one more may wait a moment for it. The rest are turned away."""

    def __init__(self, refusal: str) -> None:
        self._refusal = refusal
        self._running, self._admitted = threading.Lock(), threading.Semaphore(2)

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._admitted.acquire(blocking=False):
            raise TooManyRequests(self._refusal)
        try:
            if not self._running.acquire(timeout=_PATIENCE_S):
                raise TooManyRequests(self._refusal)
            try:
                yield
            finally:
                self._running.release()
        finally:
            self._admitted.release()
