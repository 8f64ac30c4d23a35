"""Deals out the faults of a soak, and counts them."""

import random
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager


def deck(faults, seed):
    """(name, fault) for ever, from `{name: (copies, fault)}`. A deck is used up before it is shuffled again."""
    dice = random.Random(seed)
    cards = [(name, fault) for name, (copies, fault) in faults.items() for _ in range(copies)]
    while True:
        yield from dice.sample(cards, len(cards))


class Tally:
    """Threads share one. Leaving its `with` block prints the counts by kind."""

    def __init__(self, path, limit_s):
        self.counts, self.goal = Counter(), 0
        self._seconds, self._has_failed = Counter(), False
        self._changed, self._began_s = threading.Condition(), time.monotonic()
        self._path, self._terminal, self._limit_s = path, sys.stdout, limit_s

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name, count in sorted(self.counts.items()):
            self.say(f"{count:6} {name} ({self._seconds[name] / count:.1f} s each)")
        self.say(f"{self.counts.total():6} faults in {(time.monotonic() - self._began_s) / 60:.1f} minutes")

    def say(self, line):
        print(line, file=self._terminal, flush=True)
        self._note(line)

    def has_time(self):
        return time.monotonic() - self._began_s < self._limit_s

    def wants_more(self):
        return self.counts.total() < self.goal and self.has_time() and not self._has_failed

    def wait_for(self, count):
        """Until so many more have been counted. Returns whether the round goes on."""
        with self._changed:
            due = self.counts.total() + count
            # Nobody gives notice when time runs out.
            while self.counts.total() < due and self.wants_more():
                self._changed.wait(1)
            return self.wants_more()

    @contextmanager
    def counting(self, name, victim):
        """A fault counts once the block has ended well. One that fails ends the round."""
        began_s = time.monotonic()
        self._note(f"{victim}: {name}")
        try:
            yield
        except BaseException as error:
            self.say(f"{victim}: FAILED after `{name}`: {error}")
            self._has_failed = True
            raise
        else:
            self._note(f"{victim}: results flow again")
            with self._changed:
                self.counts[name] += 1
                self._seconds[name] += time.monotonic() - began_s
        finally:
            with self._changed:
                self._changed.notify_all()

    def _note(self, line):
        with self._path.open("a") as log:
            log.write(f"{time.strftime('%H:%M:%S')} {line}\n")
