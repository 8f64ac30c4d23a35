"""Starts and stops the peers."""

import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Final

from bench.peers.install import HERE, quix_python, streams_class_path
from bench.process import Pinned
from bench.processor import Job, launched
from bench.rig import Rig
from bench.workloads.logins import AVRO
from stack.programs import find

_JAVA_FLAGS: Final = ("-Xms1g", "-Xmx1g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")


def arguments(rig: Rig, job: Job, state: object) -> list[str]:
    """`state` says where to keep it: a folder, or Redis."""
    dataset, commit_ms = job.dataset, str(job.commit_ms or "")
    return [dataset.workload.name, job.name, rig.brokers, dataset.prefix, job.output, commit_ms, str(state)]


class BareLoop:
    name = "bare"
    workloads = ("logins", "map")

    def running(self, rig: Rig, job: Job) -> AbstractContextManager[Pinned]:
        return launched(rig, self.name, [sys.executable, str(HERE / "bare.py"), *arguments(rig, job, rig.redis_url)])


class Quix:
    name = "quix"

    def running(self, rig: Rig, job: Job) -> AbstractContextManager[Pinned]:
        command = [str(quix_python()), str(HERE / "quix.py"), *arguments(rig, job, rig.folder / "quix")]
        return launched(rig, self.name, command, job.dataset.workload.variables)


class KafkaStreams:
    """One JVM runs every job. Between jobs it is frozen, or its compiler would take the core from the others."""

    name = "kafka-streams"

    def __init__(self) -> None:
        self._jvm: Pinned | None = None

    @property
    def is_cold(self) -> bool:
        return self._jvm is None

    @contextmanager
    def running(self, rig: Rig, job: Job) -> Iterator[Pinned]:
        if not self._jvm:
            command = [find("java"), *_JAVA_FLAGS, "-cp", streams_class_path(rig.folder / "classes"), "Host"]
            self._jvm = Pinned(command, rig.core, rig.folder / f"{self.name}.log", AVRO.variables)
        child = self._jvm.child
        assert child.stdin and child.stdout
        child.send_signal(signal.SIGCONT)
        print(*arguments(rig, job, rig.folder / "streams"), sep="\t", file=child.stdin, flush=True)
        try:
            yield self._jvm
        except BaseException:
            self.close()
            raise
        print("close", file=child.stdin, flush=True)
        child.stdout.readline()
        child.send_signal(signal.SIGSTOP)

    def close(self) -> None:
        if self._jvm:
            self._jvm.stop()
            self._jvm = None
