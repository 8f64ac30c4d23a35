"""A peer's JVM, which runs every job of that peer so that its compiled code stays warm."""

import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bench.process import Pinned
from bench.rig import Rig
from stack.programs import find


class WarmJvm:
    """Between jobs it is frozen, or its compiler would take the core from the other processors."""

    name: str

    def __init__(self) -> None:
        self._jvm: Pinned | None = None

    @property
    def is_cold(self) -> bool:
        return self._jvm is None

    @contextmanager
    def awake(
        self, rig: Rig, build: Callable[[Path], str], main: str, heap_gb: int, variables: Mapping[str, str]
    ) -> Iterator[Pinned]:
        """`build` compiles the peer into a folder, and returns its class path."""
        if not self._jvm:
            flags = [f"-Xms{heap_gb}g", f"-Xmx{heap_gb}g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
            command = [find("java"), *flags, "-cp", build(rig.folder / f"{self.name}-classes"), main]
            self._jvm = Pinned(command, rig.core, rig.folder / f"{self.name}.log", variables)
        self._jvm.child.send_signal(signal.SIGCONT)
        try:
            yield self._jvm
        except BaseException:
            self.close()
            raise
        self._jvm.child.send_signal(signal.SIGSTOP)

    def tell(self, *words: object) -> None:
        assert self._jvm
        try:
            print(*words, sep="\t", file=self._jvm.child.stdin, flush=True)
        except BrokenPipeError:
            raise self._jvm.failure("ended between two jobs") from None

    def await_reply(self) -> None:
        assert self._jvm and self._jvm.child.stdout
        if not self._jvm.child.stdout.readline():
            raise self._jvm.failure("ended in the middle of a job")

    def close(self) -> None:
        if self._jvm:
            self._jvm.stop()
            self._jvm = None
