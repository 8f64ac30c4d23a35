"""Random views on simulated workers. What they publish must equal DuckDB's answer over the whole input."""

import json
from collections import Counter
from contextlib import closing
from random import Random

import duckdb

from headrace.deployment.query import run_query
from headrace.load import load_on_demand
from headrace.runtime.dataflow.hashing import slot_of
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, Cluster
from tests.simulation.programs import Program

COLUMNS = "(id bigint, k text, g int, v bigint)"
# A and B are streams, and T and U tables. Most can be split by some key, and the rest are near misses.
SELECTS = (
    "SELECT id, v + g AS w FROM A WHERE v > 2",
    "SELECT k, v FROM A UNION ALL SELECT k, v FROM B",
    "SELECT k, sum(v) AS total, count(DISTINCT g) AS kinds FROM A GROUP BY k",
    "SELECT g, k, median(v) AS middle, min(id) AS lowest FROM A GROUP BY g, k",
    "SELECT count(*) AS n FROM A GROUP BY k, g",
    "SELECT count(*) AS n, sum(v) AS total FROM A",
    "SELECT n, count(*) AS kinds FROM (SELECT k, count(*) AS n FROM A GROUP BY k) GROUP BY n",
    "SELECT k, max(n) AS most FROM (SELECT g, k, count(*) AS n FROM A GROUP BY g, k) GROUP BY k",
    "SELECT a.k, a.v, b.v AS w FROM A a JOIN B b ON a.k = b.k AND a.g = b.g",
    "SELECT a.k, a.v, b.v AS w FROM A a LEFT JOIN B b ON a.k = b.k AND a.v > b.v + 5",
    "SELECT b.k, count(*) AS n FROM A a LEFT JOIN B b ON a.k = b.k AND a.v = b.v GROUP BY b.k",
    "SELECT a.k, b.k AS other FROM A a FULL JOIN B b ON a.g = b.g AND a.v = b.v",
    "SELECT k, v FROM A a WHERE NOT EXISTS (SELECT 1 FROM B b WHERE b.k = a.k AND b.v = a.v)",
    "SELECT k, g FROM A EXCEPT SELECT k, g FROM B",
    "SELECT k, id, v FROM A QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC, id) <= 2",
    "SELECT k, id, row_number() OVER (PARTITION BY k ORDER BY v, id) AS place FROM A QUALIFY place <= 3",
    "SELECT k, id, sum(v) OVER (PARTITION BY k ORDER BY id) AS so_far FROM A",
    "SELECT id, v FROM A ORDER BY v DESC, id LIMIT 3",
    "SELECT id, v FROM T WHERE v > 3",
    "SELECT k, g FROM T",
    "SELECT k, sum(v) AS total, max(v) AS most FROM T GROUP BY k",
    "SELECT t.id, t.v + u.v AS v FROM T t JOIN U u ON t.id = u.id",
    "SELECT t.id, u.k FROM T t LEFT JOIN U u ON t.g = u.id",
    "SELECT t.id, t.k, count(*) AS n FROM T t JOIN A a ON a.v = t.id GROUP BY t.id, t.k",
    "SELECT a.id, b.id AS other FROM A a JOIN B b ON a.k = b.k WHERE a.v > 4 AND b.g IN (1, 2)",
    "SELECT a.id, b.id AS other FROM A a LEFT JOIN A b ON a.k = b.k AND b.v < 2 WHERE a.v > 6",
    "SELECT g, count(*) AS n FROM A WHERE v < 3 OR k = 'a' GROUP BY g",
    "SELECT a.id, b.v FROM A a JOIN B b ON a.v % 3 = b.g AND a.k = b.k || ''",
    "SELECT a.id, t.k FROM A a LEFT JOIN T t ON t.id = a.v * 2",
    # These have a shuffle inside.
    "SELECT count(*) AS n, sum(v) AS total FROM T",
    "SELECT count(DISTINCT v) AS kinds, count(DISTINCT id * 9 - 300) FILTER (WHERE g > 1) AS ids FROM A",
    "SELECT g % 2 AS h, count(DISTINCT v) FILTER (WHERE k < 'c') AS early, count(DISTINCT v) AS kinds, max(v) AS most "
    "FROM A GROUP BY g % 2",
    "SELECT g + 1 AS h, min(v) AS least, max(k) AS last, count(v) AS n FROM A GROUP BY g + 1",
    "SELECT b.g, sum(a.v) AS total, median(b.v) AS middle FROM A a JOIN B b ON a.k = b.k GROUP BY b.g",
    "SELECT t.id, b.v FROM T t JOIN B b ON t.v % 3 = b.g AND t.k || '' = b.k",
    "SELECT t.k, count(DISTINCT u.g) AS kinds FROM T t JOIN U u ON t.id = u.id GROUP BY t.k",
    "SELECT k, sum(v) AS total FROM A GROUP BY k ORDER BY total DESC, k LIMIT 2",
    "SELECT k, n FROM (SELECT k, count(*) AS n FROM A GROUP BY k) WHERE n > (SELECT avg(v) FROM T )",
)


def latest(cluster, topic):
    """The rows that a reader of the topic is left with. A record with no key is a row for good."""
    records = cluster.records(topic) if topic in cluster.broker.topics else []
    values = {record.key or number: record.value for number, record in enumerate(records)}
    return Counter(tuple(json.loads(value).values()) for value in values.values() if value is not None)


def ask(cluster, statement):
    cluster.hashes.finish_writes()
    request = load_on_demand(statement, cluster.plan.topology, ())
    return [tuple(row) for row in run_query(cluster.plan, APP, cluster.hashes, request).values()]


class ProgramWithViews(Program):
    """Views stand in the place of the simplest queries, and event queries read or search them."""

    def _stateless(self):
        name = self._name("V")
        self._add(f"CREATE VIEW {name} AS SELECT k, g, v + 1 AS v, ts FROM {self._stream()} WHERE v <> 3")
        self._add(self._plain_text(name, self._target()))

    def _table(self, options=()):
        name, totals = self._name("V"), "k, max(g) AS g, CAST(sum(v) AS bigint) AS v, max(ts) AS ts"
        self._add(f"CREATE VIEW {name} AS SELECT {totals} FROM {self._stream()} GROUP BY k")
        if self._chance(0.3):
            self._add(self._plain_text(f"{self._stream()}[({name}.k == k and {name}.v > v) in {name}]", self._target()))
            return
        join = f"{self._stream()} as l join {name} as r on l.k == r.k"
        self._add(f"from {join} {self._select(('l.', 'r.'))} insert into {self._target()}")


class ViewScenario:
    """`accidents` are passed on to `Accidents`."""

    def __init__(self, seed, selects=None, **accidents):
        self.seed, self.random, self._accidents = seed, Random(seed), accidents
        random = self.random
        self.views = {f"V{at}": one for at, one in enumerate(selects or random.sample(SELECTS, random.randint(1, 3)))}
        self.options = {}
        self.settings = {
            "slots": random.choice([1, 2, 3, 4]),
            "cache_bytes": random.choice([1, 3000, 2**26]),
            "batch_records": random.choice([2, 7, 5000]),
            "send_ahead_bytes": random.choice([0, 128 * 1024]),
            "commit_ms": random.choice([20, 200]),
        }
        self._declared = {name: random.choice([None, "k", "g"]) for name in "AB"}
        self._rows = {name: {} for name in "ABTU"}
        self._serial = 0

    @property
    def inputs(self):
        return [name for name in "ABTU" if any(name in select.split() for select in self.views.values())]

    @property
    def text(self):
        keys = {name: f", key='{key}'" if key else "" for name, key in self._declared.items()}
        lines = [
            f"CREATE SOURCE {name} WITH (type='kafka'{keys[name]}) {COLUMNS};"
            if name in keys
            else f"CREATE TABLE {name} WITH (type='kafka', primary.key='id') {COLUMNS};"
            for name in self.inputs
        ]
        options = dict.fromkeys(self.views, "type='kafka'") | self.options
        return "\n".join(lines + [f"CREATE VIEW {v} WITH ({options[v]}) AS {one};" for v, one in self.views.items()])

    def begin(self):
        self.cluster = cluster = Cluster(self.text, self.random, **self.settings)
        cluster.external = self.external
        for name in "ABTU":
            cluster.broker.create(name, 12 if self._declared.get(name) else 3)
        for _ in range(self.random.randint(1, 3)):
            cluster.add_worker()
        return self

    def send(self, count, span_ms):
        for _ in range(count):
            self.cluster.at(self.cluster.now_ms + self.random.randint(0, span_ms), self._send_one)
        self.cluster.run(span_ms + 1)

    def run(self):
        Accidents(self.begin().cluster, 2000, **self._accidents)
        self.send(80, 1500)
        self.cluster.run(500)
        self.compare()

    def external(self, table, slot):
        raise NotImplementedError

    def published(self, view):
        return latest(self.cluster, view)

    def compare(self, *, asks=False):
        """If it `asks`, then `headrace query` must give the same rows."""
        cluster, expected = self.cluster, self._expected()
        cluster.run_until(lambda: {name: self.published(name) for name in expected} == expected)
        cluster.run(1000)
        about = f"seed {self.seed}, {self.settings}\n{self.text}"
        assert {name: self.published(name) for name in expected} == expected, about
        assert not cluster.total("dead_letters"), about
        for name in (name for name in expected if asks and not cluster.plan.topology.views[name].adds_only):
            assert Counter(ask(cluster, f"select * from {name}")) == expected[name], about

    def _send_one(self):
        random, cluster = self.random, self.cluster
        name, self._serial = random.choice(self.inputs), self._serial + 1
        row = {"id": random.randrange(12) if name in "TU" else self._serial, "k": random.choice([*"abcdef", None])}
        row |= {"g": random.randrange(5), "v": random.choice([*range(9), None])}
        self._rows[name][row["id"]], value = row, json.dumps(row).encode()
        if name in "TU" and random.random() < 0.25:
            del self._rows[name][row["id"]]
            value = None
        key = row.get("id" if name in "TU" else self._declared[name])
        count = len(cluster.broker.topics[name].partitions)
        partition = random.randrange(count) if key is None else slot_of(str(key), count)
        record_key = None if key is None else str(key).encode()
        cluster.broker.partition((name, partition)).append(record_key, value, cluster.now_ms, None, None)

    def _expected(self):
        with closing(duckdb.connect()) as database:
            for name, rows in self._rows.items():
                database.execute(f"CREATE TABLE {name} {COLUMNS}")
                values = (", ".join("NULL" if v is None else repr(v) for v in row.values()) for row in rows.values())
                if rows:
                    database.execute(f"INSERT INTO {name} VALUES ({'), ('.join(values)})")
            for name, select in self.views.items():
                database.execute(f"CREATE VIEW {name} AS {select}")
            return {name: Counter(database.execute(f"FROM {name}").fetchall()) for name in self.views}
