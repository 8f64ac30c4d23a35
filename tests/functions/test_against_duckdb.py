"""SQL's functions, operators and aggregates give DuckDB's answers on seeded random rows."""

import random
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
import yaml

from headrace.testing import TopologyTest

CASES = yaml.safe_load(Path(__file__).with_name("against_duckdb.yaml").read_text(encoding="utf-8"))
COLUMNS = (
    "id int, i int, n int, x double, d decimal(12,2), s text, p text, b bool, t1 timestamp, t2 timestamp, on_day date"
)
WINDOW_ROWS = 7
# Ends of months and years, and the nights on which Paris changes its clocks.
EDGES = [datetime(2026, 3, 29, 1), datetime(2026, 10, 25, 1), datetime(2024, 2, 29), datetime(2027, 1, 1)]


def random_row(draw, number):
    def moment():
        us = draw.choice([0, draw.randint(-(10**10), 10**10), draw.randint(-(10**13), 10**13)])
        return draw.choice(EDGES) + timedelta(microseconds=us)

    values = [
        draw.randint(-99_999, 99_999),
        draw.randint(-3, 4),
        draw.choice([draw.uniform(-1000, 1000), number + 0.5]),
        Decimal(draw.choice([draw.randint(-(10**7), 10**7), 50 * draw.randint(-9, 9)])).scaleb(-2),
        "".join(draw.choices("aab B,_\u00e9\u65e5", k=draw.randint(0, 8))),
        draw.choice(["a", "b", "ab", ",", "12", " -7 ", "t", "no"]),
        draw.random() < 0.7,
        moment(),
        moment(),
        moment().date(),
    ]
    return [number, *(None if draw.random() < 0.08 else value for value in values)]


@pytest.fixture(scope="module", params=[1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 30))])
def sample(request):
    draw = random.Random(request.param)
    rows = [random_row(draw, number) for number in range(60)]
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.execute(f"CREATE TABLE S ({COLUMNS})")
        database.executemany(f"INSERT INTO S VALUES ({', '.join('?' * len(rows[0]))})", rows)
        yield rows, database


def ours(rows, expression, window=""):
    test = TopologyTest.from_text(
        f"CREATE STREAM S ({COLUMNS}); INSERT INTO Out SELECT {expression} AS v FROM S {window}"
    )
    for row in rows:
        test.send("S", row)
    return [row["v"].replace(tzinfo=None) if isinstance(row["v"], datetime) else row["v"] for row in test.rows("Out")]


def expected(value):
    return pytest.approx(value, rel=1e-12, abs=1e-9) if isinstance(value, float) else value


def texts(case):
    return [case, case] if isinstance(case, str) else case


@pytest.mark.parametrize("case", CASES["scalars"], ids=lambda case: texts(case)[0])
def test_scalar(sample, case):
    (rows, database), (own, theirs) = sample, texts(case)
    wanted = database.execute(f"SELECT {theirs} FROM S ORDER BY id").fetchall()
    for row, got, (value,) in zip(rows, ours(rows, own), wanted, strict=True):
        assert got == expected(value), row


@pytest.mark.parametrize("case", CASES["aggregates"], ids=lambda case: texts(case)[0])
def test_aggregate_as_rows_enter_and_leave(sample, case):
    (rows, database), (own, theirs) = sample, texts(case)
    covered = f"(SELECT id AS newest FROM S) JOIN S ON id BETWEEN newest - {WINDOW_ROWS - 1} AND newest"
    wanted = database.execute(f"SELECT {theirs} FROM {covered} GROUP BY newest ORDER BY newest").fetchall()
    assert ours(rows, own, f"WINDOW SLIDING_LENGTH({WINDOW_ROWS})") == [expected(value) for (value,) in wanted]
