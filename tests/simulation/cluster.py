"""Real workers over the broker and Redis in memory, on one thread and a clock that only this module moves.

A worker that is frozen in the middle of a call stays on the stack while the others run inside that call.
"""

import json
from itertools import count
from random import Random

from headrace.connectors.kafka.log import Aborted
from headrace.deployment.admission import PlanAdmission
from headrace.errors import Outage
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.meter import Meter
from headrace.runtime.settings import Services, Settings
from headrace.runtime.worker import Worker
from headrace.state.memory_hashes import MemoryHashes
from tests.simulation.broker import Broker
from tests.simulation.memory_log import MemoryLog, Network

APP = "sim"
EPOCH_MS = 1_800_000_000_000
SESSION_TIMEOUT_MS = 500
TRANSACTION_TIMEOUT_MS = 1200
# A turn that waits more often than this is blocked, and the world must go on around it.
_WAITS_A_TURN = 3
# The longest that a commit is on its way to Redis, while its worker goes on.
_REDIS_WRITE_MS = 8
_SLOW_TURN_MS = 150
# These never raise.
_SAFE_CALLS = {"reader", "join", "poll_group", "delete_before", "announce", "close"}


class Killed(BaseException):
    """No handler of the worker's catches it."""


class _Line:
    """Lets an accident happen before or after any call to a service."""

    def __init__(self, service, process):
        self._service, self._process = service, process

    def __getattr__(self, name):
        method, passing = getattr(self._service, name), self._process.passing
        if name in _SAFE_CALLS:
            return method

        def call(*arguments, **named):
            passing(f"before {name}")
            result = method(*arguments, **named)
            passing(f"after {name}")
            return result

        setattr(self, name, call)
        return call


class Process(Network):
    def __init__(self, cluster, name):
        self.name, self.meter, self.log = name, Meter(), MemoryLog(cluster.broker, self)
        self.wake_ms = cluster.now_ms
        self.is_running = self.is_started = self.is_gone = False
        # Since when it has been dead or frozen.
        self.silent_ms = None
        # Until this time it takes few turns.
        self.slow_until_ms = 0
        self._cluster = cluster
        self._waits = 0
        services = Services(
            _Line(self.log, self),
            _Line(cluster.hashes, self),
            lambda: cluster.now_ms,
            self.wait,
            cluster.external,
            lambda app, slot: cluster.claims_databases,
        )
        settings = Settings(APP, worker_id=name, **cluster.settings)
        self.worker = Worker(PlanAdmission(cluster.plan, settings, services), settings, services, self.meter)

    def turn(self):
        now_ms = self._cluster.now_ms
        self.wake_ms, self._waits = now_ms + (_SLOW_TURN_MS if now_ms < self.slow_until_ms else 1), 0
        self._run(self.worker.step if self.is_started else self.worker.start)
        self.is_started = True

    def stop(self):
        self._run(self.worker.stop)
        self.is_gone = True

    def kill(self):
        self.is_gone, self.silent_ms = True, self._cluster.now_ms

    def freeze(self, duration_ms):
        self.silent_ms, was_running, self.is_running = self._cluster.now_ms, self.is_running, True
        self._cluster.run(duration_ms)
        self.silent_ms, self.is_running = None, was_running

    def passing(self, point):
        if self.is_started and not self.is_gone:
            self._cluster.accident(self, point)
        if self.is_gone:
            raise Killed

    def fail(self, point):
        raise (Aborted if point.endswith(("send", "commit")) else Outage)(f"the line broke {point}")

    def fetch_size(self, partition, at_most):
        return self._cluster.fetch_size(partition, at_most)

    def wait(self, timeout_ms):
        self._waits += 1
        if self._waits > _WAITS_A_TURN:
            self._cluster.run(max(1, timeout_ms))
        else:
            self.wake_ms = max(self.wake_ms, self._cluster.now_ms + self._cluster.patience_ms(timeout_ms))

    def steps_an_answer(self):
        return self._cluster.now_ms % 4

    def offsets_sent(self):
        self.passing("in commit")

    def _run(self, action):
        self.is_running = True
        try:
            action()
        except Killed:
            pass
        finally:
            self.is_running = False


class Cluster:
    """Nothing goes wrong in it, unless `accident` or `fetch_size` is replaced."""

    def __init__(self, text, random=None, **settings):
        self.plan = split(load_text(text))
        self.random = random or Random(0)
        self.settings = settings
        self.broker, self.hashes = Broker(), MemoryHashes()
        self.now_ms = EPOCH_MS
        self.processes = []
        # A worker that waits may wake this many times later than it asked to, as on a busy machine.
        self.oversleep = 1
        # Whether each restore ends in a commit of its own, as where a SQL table is written.
        self.claims_databases = False
        self._agenda = []
        self._serial = count()

    def accident(self, process, point):
        """Called before and after each of a worker's calls to a service."""

    def external(self, table, slot):
        raise AssertionError(f"no database was provided for {table.name}")

    def fetch_size(self, partition, at_most):
        return at_most

    def patience_ms(self, timeout_ms):
        return self.random.randint(timeout_ms // 2, timeout_ms * self.oversleep)

    @property
    def living(self):
        return [process for process in self.processes if not process.is_gone]

    def add_worker(self):
        self.processes.append(process := Process(self, f"worker-{len(self.processes)}"))
        return process

    def at(self, time_ms, action):
        self._agenda.append((time_ms, next(self._serial), action))
        self._agenda.sort()

    def produce(self, topic, partition, value, time_ms, transaction=None):
        """Returns the offset."""
        log = self.broker.partition((topic, partition))
        log.append(None, value if isinstance(value, bytes) else json.dumps(value).encode(), time_ms, None, transaction)
        return log.end - 1

    def records(self, topic):
        return [record for records in self.broker.committed(topic) for record in records]

    def rows(self, topic):
        return [json.loads(record.value) for record in self.records(topic)] if topic in self.broker.topics else []

    def total(self, counter):
        """By label, over all workers that ever ran."""
        first, *others = (process.meter.totals[counter] for process in self.processes)
        return sum(others, +first)

    def run(self, duration_ms):
        end_ms = self.now_ms + duration_ms
        while self.now_ms < end_ms:
            self._time_out()
            while self._agenda and self._agenda[0][0] <= self.now_ms:
                self._agenda.pop(0)[2]()
            free = [process for process in self.living if not process.is_running]
            if due := [process for process in free if process.wake_ms <= self.now_ms]:
                self.random.choice(due).turn()
            else:
                coming = [process.wake_ms for process in free] + [time_ms for time_ms, _, _ in self._agenda[:1]]
                before_ms, self.now_ms = self.now_ms, max(self.now_ms, min([end_ms, self.now_ms + 100, *coming]))
                if before_ms // _REDIS_WRITE_MS != self.now_ms // _REDIS_WRITE_MS:
                    self.hashes.finish_writes()

    def run_until(self, condition, limit_ms=30_000):
        """Returns whether it came to hold."""
        end_ms = self.now_ms + limit_ms
        while not (holds := condition()) and self.now_ms < end_ms:
            self.run(100)
        return bool(holds)

    def _time_out(self):
        for process in self.processes:
            if process.silent_ms is None:
                continue
            silent_for_ms = self.now_ms - process.silent_ms
            if silent_for_ms > SESSION_TIMEOUT_MS:
                self.broker.group.drop(process.log.member)
            if silent_for_ms > TRANSACTION_TIMEOUT_MS and process.log.transaction:
                self.broker.finish(process.log.transaction, "aborted")
