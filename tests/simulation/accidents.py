"""What goes wrong in a run: drawn from its seed, and over by a set time so that the workers can catch up."""

from collections import Counter
from copy import deepcopy

from tests.simulation.cluster import APP, SESSION_TIMEOUT_MS, TRANSACTION_TIMEOUT_MS

# A commit passes these in turn. It sends to each output topic, and then the changes and the checkpoint of each slot.
COMMIT_STEPS = (
    "before send",
    "after send",
    "before commit",
    "in commit",
    "after commit",
    "before begin_apply",
    "after begin_apply",
)
RECOVERY_STEPS = (
    "after marker",
    "before apply",
    "after apply",
    "after begin_rebuild",
    "before extend_rebuild",
    "before finish_rebuild",
)
OTHER_STEPS = ("before get", "after get", "before end_offsets", "after end_offsets", "after finish_rebuild")
HARMS = ("kill", "kill", "fail", "freeze", "freeze")
UPSETS = ("flush", "roll back", "compact", "join", "leave", "restart", "slow sender", "silent sender")


class Accidents:
    """`happened` counts them by kind and place. With `steps`, harm comes at those only, and as often as it may."""

    def __init__(self, cluster, span_ms, harms=HARMS, upsets=UPSETS, steps=None, most=5):
        self.happened = Counter()
        self._cluster, self._random = cluster, cluster.random
        self._traps = []
        self._snapshot = {}
        self._slowness = {}
        random, start_ms = self._random, cluster.now_ms
        self._end_ms = start_ms + span_ms
        self._stall_chance = random.choice([0, 0.2, 0.6])
        cluster.accident, cluster.fetch_size = self._spring, self._fetch_size
        for _ in range(most if steps else random.randint(0, most) if harms else 0):
            point = random.choice(steps or random.choice([COMMIT_STEPS] * 4 + [RECOVERY_STEPS, OTHER_STEPS]))
            trap = [point, random.choice(harms), random.randrange(4)]
            cluster.at(start_ms + random.randrange(span_ms), lambda trap=trap: self._traps.append(trap))
        for _ in range(random.randint(0, most) if upsets else 0):
            upset, at_ms = random.choice(upsets), start_ms + random.randrange(span_ms)
            if upset == "roll back":
                cluster.at(random.randint(start_ms, at_ms), self._save)
            cluster.at(at_ms, lambda upset=upset: self._upset(upset))

    def _spring(self, process, point):
        if self._cluster.now_ms > self._end_ms:
            return
        for trap in self._traps:
            if trap[0] == point:
                trap[2] -= 1
                if trap[2] < 0:
                    self._traps.remove(trap)
                    self._harm(process, trap[1], point)
                    return

    def _harm(self, process, harm, point):
        cluster, random = self._cluster, self._random
        self.happened[f"{harm}: {point}"] += 1
        if harm == "fail":
            process.fail(point)
        if harm == "kill":
            process.kill()
        if harm == "kill" or (len(cluster.living) < 4 and random.random() < 0.7):
            cluster.at(cluster.now_ms + random.randrange(400), cluster.add_worker)
        if harm == "freeze":
            process.freeze(random.choice([200, SESSION_TIMEOUT_MS + 500, TRANSACTION_TIMEOUT_MS + 600]))

    def _save(self):
        self._snapshot = deepcopy(self._cluster.hashes.hashes)

    def _upset(self, upset):
        """It counts only if it could happen."""
        cluster, random = self._cluster, self._random
        free = [process for process in cluster.living if process.is_started and not process.is_running]
        if upset in ("flush", "roll back"):
            cluster.hashes.hashes.clear()
            cluster.hashes.hashes.update(deepcopy(self._snapshot) if upset == "roll back" else {})
        elif upset == "compact" and (changelog := cluster.broker.topics.get(f"{APP}.changelog")):
            for log in changelog.partitions:
                log.compact(random.randint(0, log.end))
        elif (upset == "restart" and free) or (upset == "leave" and len(free) > 1):
            random.choice(free).stop()
            cluster.at(cluster.now_ms + 50, cluster.add_worker if upset == "restart" else self._replace_if_none)
        elif upset in ("slow sender", "silent sender") and free:
            # Its client keeps it in the group, so the others can only wait.
            process = random.choice(free)
            process.slow_until_ms = cluster.now_ms + random.choice([300, 1500])
            process.wake_ms = process.slow_until_ms if upset == "silent sender" else process.wake_ms
        elif upset == "join" and len(cluster.living) < 4:
            cluster.add_worker()
        else:
            return
        self.happened[upset] += 1

    def _replace_if_none(self):
        if not self._cluster.living:
            self._cluster.add_worker()

    def _fetch_size(self, partition, at_most):
        """Some partitions are always slower than others."""
        random = self._random
        if self._cluster.now_ms > self._end_ms:
            return at_most
        slowness = self._slowness.setdefault(
            partition, random.choice([0, self._stall_chance, self._stall_chance * 1.5])
        )
        return 0 if random.random() < slowness else min(at_most, random.choice([1, 2, 5, 1000]))
