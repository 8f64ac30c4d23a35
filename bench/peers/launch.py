"""Starts and stops the peers."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from bench.peers.install import HERE, quix_python, streams_class_path
from bench.peers.jvm import WarmJvm
from bench.process import Pinned
from bench.processor import Job, launched
from bench.rig import Rig
from bench.workloads.logins import AVRO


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


class KafkaStreams(WarmJvm):
    name = "kafka-streams"

    @contextmanager
    def running(self, rig: Rig, job: Job) -> Iterator[Pinned]:
        with self.awake(rig, streams_class_path, "Host", 1, AVRO.variables) as jvm:
            self.tell(*arguments(rig, job, rig.folder / "streams"))
            yield jvm
            self.tell("close")
            self.await_reply()
