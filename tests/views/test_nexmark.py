"""The Nexmark views equal DuckDB's answers."""

import re
from datetime import timedelta

import pytest

from bench.nexmark.generator import events
from tests.harness import ROOT
from tests.views.changes import EPOCH
from tests.views.rig import Rig, as_bag, oracle

FILES = sorted((ROOT / "topologies/nexmark/views").glob("q*.sql"))
EDGES = "window_start, window_start + INTERVAL 10 SECOND AS window_end"
# DuckDB has no TUMBLE, HOP or SESSION.
PLAIN = {
    r"TUMBLE\((\w+), .*?SECOND\)": rf"(SELECT *, time_bucket(INTERVAL 10 SECOND, dateTime) AS {EDGES} FROM \1)",
    r"HOP\(.*?SECOND\)": "(SELECT *, time_bucket(INTERVAL 2 SECOND, dateTime) - n * INTERVAL 2 SECOND "
    f"AS {EDGES} FROM Bids, range(5) r(n))",
    r"SESSION\(.*?bidder\)": """(SELECT *, min(dateTime) OVER w AS window_start,
        max(dateTime) OVER w + INTERVAL 10 SECOND AS window_end FROM (
            SELECT *, count(*) FILTER (starts) OVER (PARTITION BY bidder ORDER BY dateTime) AS n FROM (
                SELECT *, dateTime - lag(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) >= INTERVAL 10 SECOND
                AS starts FROM Bids)) WINDOW w AS (PARTITION BY bidder, n))""",
    "EMIT FINAL": "",
    "char_length": "length",
}


@pytest.fixture(scope="module")
def auctions():
    """The events by the fields' names, and a database that holds them."""
    given = [
        (
            stream,
            time_ms,
            {k: EPOCH + timedelta(milliseconds=v) if k in ("dateTime", "expires") else v for k, v in data.items()},
        )
        for stream, time_ms, _, data in events(600, gap_ms=60)
    ]
    with oracle() as database:
        for name in {stream for stream, _, _ in given}:
            rows = [data for stream, _, data in given if stream == name]
            columns = ", ".join(f"unnest(?) AS {column}" for column in rows[0])
            database.execute(f"CREATE TABLE {name} AS SELECT {columns}", [[row[c] for row in rows] for c in rows[0]])
        yield given, database


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_view_equals_duckdb(file, auctions):
    (given, database), rig = auctions, Rig(file.read_text())
    ((name, view),) = rig.topology.views.items()
    inputs = rig.topology.streams | rig.topology.tables
    rows = [
        rig.row(stream, [data[field.name] for field in inputs[stream].fields], time_ms)
        for stream, time_ms, data in given
        if stream in view.inputs
    ]
    for start in range(0, len(rows), 100):
        rig.send(rows[start : start + 100])
    rig.advance(given[-1][1] + 60_000)

    query = file.read_text().partition(f"CREATE VIEW {name} AS")[2]
    for pattern, plain in PLAIN.items():
        query = re.sub(pattern, plain, query)
    expected = as_bag(database.execute(query).fetchall())
    assert expected
    assert (rig.contents[name], rig.failures) == (expected, [])
