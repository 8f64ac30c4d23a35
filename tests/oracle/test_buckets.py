"""Random named aggregations, each answer against a fresh computation over all the rows so far."""

import random
from datetime import UTC, datetime

import pytest

from tests.oracle import programs, values
from tests.oracle.test_oracle import run_engine, same, seeds, small_pages  # noqa: F401

GRANULARITIES = ["year", "month", "day", "hour", "min", "sec"]
# Around the ends of a year, of a leap day and of a minute.
EDGES_MS = [1_704_067_200_000, 1_709_251_200_000, 1_709_251_260_000]
OFFSETS_MS = [-86_400_000, -1000, -1, 0, 1, 999, 59_999, 3_600_000]


def start_of(time_ms, granularity):
    kept = GRANULARITIES.index(granularity) + 1
    parts = *datetime.fromtimestamp(time_ms // 1000, UTC).timetuple()[:kept], *(1, 1, 1, 0, 0, 0)[kept:]
    return int(datetime(*parts, tzinfo=UTC).timestamp()) * 1000


class Aggregation:
    def __init__(self, draw):
        k, v, w, x, t = map(values.field, "kvwxt")
        names = ["sum", "sum", "avg", "min", "max", "count", "distinctCount"]
        numbers = [v, w, w, x, values.tenth(v), values.parsed(t)]
        self.aggregates = [values.Aggregate(draw.choice(names), draw.choice(numbers)) for _ in range(3)]
        self.kept = [each for each in reversed(GRANULARITIES) if draw.random() < 0.5] or ["day"]
        self.is_grouped, self.by = draw.random() < 0.7, draw.choice(["at", "at", "time"])
        self.filter = programs.sometimes(draw, 0.3, values.above(v, 1))
        self.on = programs.sometimes(draw, 0.5 * self.is_grouped, values.equal(values.field("q.k"), k))
        self.rows = []

    @property
    def sql(self):
        selected = [f"{each.sql} AS g{n}" for n, each in enumerate(self.aggregates)]
        return f"""CREATE STREAM A ({programs.COLUMNS});
CREATE STREAM Q (k string, since long, until long, unit string);
CREATE AGGREGATION G WITH (purge.enable='false') SELECT {"k, " * self.is_grouped}{", ".join(selected)}
FROM A{f"[{self.filter.sql}]" if self.filter else ""} {"GROUP BY k" * self.is_grouped}
AGGREGATE {"BY at" * (self.by == "at")} EVERY {", ".join(self.kept)};
INSERT INTO Out SELECT AGG_TIMESTAMP, {"G.k, " * self.is_grouped}g0, g1, g2
FROM Q AS q JOIN G {"ON q.k == G.k" * bool(self.on)} WITHIN q.since, q.until PER q.unit;"""

    def buckets(self, rows, granularity):
        """By time, and then in the order that their groups came."""
        found = {}
        for row in rows:
            found.setdefault((start_of(row[self.by], granularity), *[row["k"]] * self.is_grouped), []).append(row)
        return [
            [*name, *(each.over([each.argument.of(row) for row in found[name]]) for each in self.aggregates)]
            for name in sorted(found, key=lambda name: name[0])
        ]

    def takes(self, row):
        """False if the row fails, in any bucket."""
        if self.filter and not self.filter.of(row):
            return True
        try:
            for granularity in self.kept:
                start_ms = start_of(row[self.by], granularity)
                others = [other for other in self.rows if start_of(other[self.by], granularity) == start_ms]
                self.buckets([*others, row], granularity)
        except values.Fails:
            return False
        self.rows.append(row)
        return True

    def answer(self, ask):
        within = [row for row in self.buckets(self.rows, ask["unit"]) if ask["since"] <= row[0] < ask["until"]]
        return [row for row in within if not self.on or self.on.of({"q.k": ask["k"], "k": row[1]})]


def check(seed):
    draw = random.Random(seed)
    aggregation, events, wanted, blamed = Aggregation(draw), [], [], []

    def instant():
        return draw.choice(EDGES_MS) + draw.choice(OFFSETS_MS)

    for _, _, [row, *_] in programs.events(draw, programs.Program([], [], [], streams=["A"])):
        # The times are in no order, so many events are late.
        time, row = instant(), row | {"at": instant()}
        events.append((time, "A", [row]))
        blamed += [] if aggregation.takes(row | {"time": time}) else [time]
        if draw.random() < 0.3:
            since, until = sorted([instant(), instant()])
            ask = {"k": row["k"], "since": since * draw.randrange(2), "until": until + 1}
            events.append((time, "Q", [ask := ask | {"unit": draw.choice(aggregation.kept)}]))
            wanted += aggregation.answer(ask)
    rows, failures = run_engine(aggregation.sql, events, False, draw.randrange(2 * len(events)))
    story = "\n".join([f"ORACLE_SEEDS={seed}:1", aggregation.sql, *map(str, events)])
    assert same([row[1:] for row in rows], wanted), story
    assert failures == blamed, story
    return len(rows)


@seeds("0:60")
def test_buckets_equal_a_fresh_computation(block):
    assert sum(map(check, block)) > 0 or len(block) == 1


@pytest.mark.soak
@seeds("0:2000")
def test_buckets_equal_a_fresh_computation_for_many_seeds(block):
    assert sum(map(check, block)) > 0 or len(block) == 1
