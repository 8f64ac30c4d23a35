"""Runs many seeds, and counts their accidents by kind.

`python -m tests.simulation.soak FIRST [COUNT [PROCESSES]]` prints the counts, and the seeds that fail.
"""

import gc
import logging
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from random import Random

from tests.simulation.scenario import Mismatch, Scenario
from tests.simulation.views import ProgramWithViews

_SEEDS_A_TASK = 25
# One seed in so many has one of these numbers of slots. A seed costs in proportion to its slots.
_WIDTHS = ((1000, (256,)), (500, (48, 64, 128)), (50, (8, 12, 16, 24)))


def scenario_of(seed):
    random = Random(seed)
    slots = next((random.choice(widths) for rarity, widths in _WIDTHS if seed % rarity == rarity - 1), None)
    if seed % 7:
        return Scenario(seed, slots=slots)
    texts = iter(lambda: ProgramWithViews(random, playback=seed % 3 == 0).text, None)
    return Scenario(seed, next(text for text in texts if "CREATE VIEW" in text), slots=slots)


@dataclass
class Tally:
    accidents: Counter = field(default_factory=Counter)
    slots: Counter = field(default_factory=Counter)
    rows: int = 0
    cpu_s: float = 0
    # By seed.
    failures: dict = field(default_factory=dict)

    def add(self, other):
        self.accidents += other.accidents
        self.slots += other.slots
        self.rows += other.rows
        self.cpu_s += other.cpu_s
        self.failures |= other.failures

    def __str__(self):
        kinds = Counter()
        for accident, count in self.accidents.items():
            kinds[accident.partition(":")[0]] += count
        return "\n".join(
            [
                *self.failures.values(),
                *(f"{count:8,} {accident}" for accident, count in sorted(self.accidents.items()) if ":" in accident),
                f"{kinds.total():,} accidents: " + ", ".join(f"{n:,} {kind}" for kind, n in kinds.most_common()),
                "seeds by slots: " + ", ".join(f"{n:,} with {slots}" for slots, n in sorted(self.slots.items())),
                f"{self.rows:,} rows compared in {self.cpu_s:.0f} s of CPU",
                f"{len(self.failures)} of {self.slots.total():,} seeds failed: {sorted(self.failures)}",
            ]
        )


def run_seeds(first, count=1, processes=1):
    seeds, total = range(first, first + count), Tally()
    tasks = [seeds[start : start + _SEEDS_A_TASK] for start in range(0, count, _SEEDS_A_TASK)]
    with ProcessPoolExecutor(processes, get_context("spawn"), _prepare_process) as pool:
        for tally in pool.map(_run_some, tasks):
            total.add(tally)
    return total


def _prepare_process():
    logging.disable(logging.WARNING)
    gc.freeze()
    gc.set_threshold(50_000)


def _run_some(seeds):
    tally, start_s = Tally(), time.process_time()
    for seed in seeds:
        scenario = scenario_of(seed)
        tally.slots[scenario.settings["slots"]] += 1
        try:
            scenario.run()
        except Exception as error:
            lines = traceback.format_exception(error, limit=0 if isinstance(error, Mismatch) else -4)
            tally.failures[seed] = "".join([*lines, f"run it again: python -m tests.simulation.soak {seed}\n"])
        else:
            tally.accidents += scenario.accidents.happened
            tally.rows += scenario.row_count
    tally.cpu_s = time.process_time() - start_s
    return tally


if __name__ == "__main__":
    print(result := run_seeds(*map(int, sys.argv[1:])))
    sys.exit(bool(result.failures))
