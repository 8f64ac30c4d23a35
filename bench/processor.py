"""What the harness asks of a processor, and Headrace as one."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Final, Protocol
from uuid import uuid4

from bench.dataset import Dataset
from bench.process import Pinned
from bench.rig import Rig
from stack.server import free_port

COMMIT_MS: Final = 500


@dataclass(frozen=True)
class Job:
    """One run. Its name is its consumer group, and is in the name of every topic and Redis key that it makes."""

    dataset: Dataset
    # None leaves the processor's own default.
    commit_ms: int | None = COMMIT_MS
    name: str = field(default_factory=lambda: f"run-{uuid4().hex[:10]}")
    # For a topology that does not take its sink's topic from the variable RESULTS.
    sink: str | None = None

    @property
    def output(self) -> str:
        return self.dataset.prefix + (self.sink or f"{self.name}.results")


class Processor(Protocol):
    name: str

    def running(self, rig: Rig, job: Job) -> AbstractContextManager[Pinned]:
        """Runs the job exactly once, on the rig's core, until the block is left."""


@contextmanager
def opened(rig: Rig, job: Job, *, compacted: bool = False) -> Iterator[Job]:
    rig.create_topics([job.output], "compact" if compacted else "delete")
    try:
        yield job
    finally:
        rig.forget(job.name)
        if job.sink:
            rig.forget(job.output)


@contextmanager
def launched(rig: Rig, name: str, command: Sequence[str], variables: Mapping[str, str] = {}) -> Iterator[Pinned]:
    process = Pinned(command, rig.core, rig.folder / f"{name}.log", variables)
    try:
        yield process
    finally:
        process.stop()


@dataclass
class Headrace:
    flags: Sequence[str] = ()
    # What stands between `python` and `-m headrace`, such as a profiler.
    python_flags: Sequence[str] = ()
    name: str = "headrace"
    http_port: int = field(default_factory=free_port)

    def running(self, rig: Rig, job: Job) -> AbstractContextManager[Pinned]:
        workload, prefix = job.dataset.workload, job.dataset.prefix
        command = [sys.executable, *self.python_flags, "-m", "headrace", "worker", str(workload.topology)]
        command += ["--brokers", rig.brokers, "--redis", rig.redis_url, "--name", job.name, "--topic-prefix", prefix]
        command += ["--http-port", str(self.http_port), *self.flags]
        command += ["--commit-ms", str(job.commit_ms)] if job.commit_ms else []
        return launched(rig, self.name, command, {**workload.variables, "RESULTS": job.output.removeprefix(prefix)})
