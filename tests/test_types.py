"""Decimals, times and nested values, through expressions, keys and state."""

import random
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from fractions import Fraction

import pytest

from headrace.language.types import Type
from headrace.testing import TopologyTest

WIDE = Decimal("123456789012345678901234567890.12")
NOON = datetime(2026, 3, 1, 12, 0, 0, 1, tzinfo=UTC)
# For each type: a value, and another.
VALUES = {
    "decimal(38,2)": (WIDE, Decimal("-0.10")),
    "timestamp": (NOON, datetime(1, 1, 1, tzinfo=UTC)),
    "date": (date(2026, 3, 1), date(1969, 12, 31)),
    "bytes": (b"\xff\x00", b""),
    "struct<a decimal(38,2), b array<date>>": ({"a": WIDE, "b": [None]}, {"a": None, "b": []}),
    "map<string, timestamp>": ({"a": NOON, "b": None}, {}),
}


def run(program, *rows):
    test = TopologyTest.from_text(program, allow_failures=True)
    for row in rows:
        test.send("S", row)
        test.restart()
    return [list(row.values()) for row in test.rows("Out")], test.failures


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("VARCHAR(20)", "string"),
        ("Double Precision", "double"),
        ("numeric", "decimal(38,9)"),
        ("numeric(5)", "decimal(5,0)"),
        ("timestamp(3) with time zone", "timestamp"),
        ("bigint[]", "array<long>"),
        ("STRUCT<`a b`: real, time map<text,boolean>>", "struct<`a b` float, time map<string, bool>>"),
    ],
)
def test_each_spelling_of_a_type_has_one_name(written, name):
    assert Type(written).value == name
    TopologyTest.from_text(f"create stream S (x {written}); create stream Out (x {name}); insert into Out from S")


@pytest.mark.parametrize("seed", range(8))
def test_decimal_arithmetic_agrees_with_pythons(seed):
    draw = random.Random(seed)
    shapes = [(precision := draw.randint(1, 18), draw.randint(0, precision)) for _ in "ab"]
    fields = ", ".join(f"{name} decimal({p},{s})" for name, (p, s) in zip("ab", shapes, strict=True))
    program = f"""create stream S ({fields}, n int); insert into Out select a + b as c1, a - b * 1.05 as c2,
        a * b as c3, a % b as c4, a / b as c5, a < b as c6, a == n as c7, -a + n as c8,
        convert(a, 'decimal(20,1)') as c9, case when n > 0 then a else b end as c10, coalesce(a, 0) as c11 from S"""
    test = TopologyTest.from_text(program)
    for _ in range(40):
        a, b = (Decimal(draw.choice([0, 10**p - 1, draw.randrange(1 - 10**p, 10**p)])).scaleb(-s) for p, s in shapes)
        test.send("S", [a, b, n := draw.randint(-1, 1)])
        with localcontext(Context(prec=80, rounding=ROUND_HALF_UP)):
            divided = [a % b, float(Fraction(a) / Fraction(b))] if b else [None, None]
            others = [a < b, a == n, n - a, a.quantize(Decimal("0.1")), a if n > 0 else b, a]
            wanted = [a + b, a - b * Decimal("1.05"), a * b, *divided, *others]
        assert [list(row.values()) for row in test.rows("Out")] == [wanted], (a, b, n)


def test_a_result_past_38_digits_fails_its_row():
    rows, failures = run(
        "create stream S (a decimal(38,2)); insert into Out select a * a as square from S", [WIDE], [2]
    )
    assert rows == [[4]]
    assert "square" in failures[0]


def test_a_decimal_field_takes_what_fits_and_names_itself_for_the_rest():
    program = """create stream S (a decimal(9,3)); create stream Out (price decimal(4,2));
                 insert into Out select a + 1 as price from S"""
    rows, failures = run(program, ["1.5"], ["1.505"], ["99"])
    assert rows == [[Decimal("2.50")]]
    assert [("`price`" in failure, "after the point" in failure) for failure in failures] == [
        (True, True),
        (True, False),
    ]


def test_aggregates_of_decimals_are_exact():
    program = """create stream S (a decimal(38,2)); insert into Out
                 select sum(a) as total, min(a) as least, avg(a) as mean, str:groupConcat(a) as listed
                 from S window sliding_length(2)"""
    rows, _ = run(program, [WIDE], ["0.10"], ["0.20"])
    assert rows[-1] == [Decimal("0.30"), Decimal("0.10"), 0.15, "0.10,0.20"]


@pytest.mark.parametrize("type", VALUES)
@pytest.mark.parametrize(
    "query",
    [
        "insert into Out select k, count() as n from S window sliding_length(5) group by k",
        "partition with (k of S) begin insert into Out select k, count() as n from S end",
        "insert into T from S; insert into Out select T.k, count() as n from S join T on T.k == S.k",
        "insert into Out select b.k, count() + 0 as n from S as a unidirectional "
        "join Held as b on a.k == b.k; insert into Held from S",
    ],
    ids=["group", "partition", "table", "window"],
)
def test_a_value_is_a_key_before_and_after_its_state_is_stored(type, query):
    first, second = VALUES[type]
    stores = f"@Index('k') create table T (k {type}); create window Held (k {type}) sliding_length(9);"
    rows, failures = run(f"create stream S (k {type}); {stores} {query}", {"k": first}, {"k": second}, {"k": first})
    wanted = [[first, 1]] if "Held" in query else [[first, 1], [second, 1], [first, 2]]
    assert (rows, failures) == (wanted, [])


def test_decimals_of_two_scales_meet_in_a_table():
    program = """create stream S (a decimal(9,3), n int); create table T with (primary.key='k') (k decimal(9,1));
                 update or insert into T on T.k == k select n as k from S;
                 insert into Out select T.k from S join T on T.k == a"""
    assert run(program, ["0.020", 2], ["2", 3], ["2.001", 3])[0] == [[2]]


def test_a_python_function_takes_and_gives_pythons_values():
    program = """create stream S (a struct<due decimal(38,2), at timestamp>);
        create function next[python] return struct<due decimal(9,2), on date> {
            return {"due": data[0]["due"] / 2, "on": data[0]["at"].date()}
        };
        insert into Out select next(a) as b, next(a).due as due from S"""
    rows, failures = run(program, {"a": {"due": "0.10", "at": NOON}}, {"a": {"due": "0.01", "at": NOON}})
    assert rows == [[{"due": Decimal("0.05"), "on": NOON.date()}, Decimal("0.05")]]
    assert "does not fit" in failures[0]


def test_what_a_nested_value_lacks_is_null():
    program = """create stream S (a array<struct<b int>>, m map<string, int>, i int); insert into Out
                 select a[i].b as item, a[last].b as final, m['x'] as x, m.y, a[2] is null as short from S"""
    rows, _ = run(program, [[{"b": 1}, None, {"b": 3}], {"x": 5}, 1], [None, None, 1], [[{"b": 1}], {"y": 2}, 0])
    assert rows == [[1, 3, 5, None, True], [None, None, None, None, True], [None, 1, None, 2, True]]


def test_unnest_takes_maps_and_named_items():
    program = """create stream S (m map<string, array<date>>);
                 insert into Out select key, day from S#unnest(m)#unnest(value, 'day')"""
    assert run(program, {"m": {"a": ["2026-03-01", None], "b": None}})[0] == [["a", date(2026, 3, 1)], ["a", None]]


def test_windows_sort_and_replace_by_decimals():
    program = """create stream S (a decimal(38,2));
                 insert expired events into Out from S window sort(1, a, 'desc');
                 insert into Firsts from S window unique:first(a)"""
    assert run(program, [WIDE], ["9.99"])[0] == [[Decimal("9.99")]]


@pytest.mark.parametrize(
    ("type", "ascending"),
    [
        ("decimal(9,2)", ["-2.00", "7.50", "11.25"]),
        ("int", [-2, 9, 10]),
        ("double", [-2.5, 9.5, 10.5]),
        ("timestamp", ["2026-03-01T00:00:00Z", "2026-03-01T00:00:00.001Z"]),
    ],
)
def test_group_concat_orders_values_and_not_their_texts(type, ascending):
    program = f"create stream S (a {type}); insert into Out select str:groupConcat(a, ',', false, 'ASC') from S"
    rows, _ = run(program, *([value] for value in reversed(ascending)))
    assert rows[-1] == [",".join(map(str, ascending))]


EXTENSIONS = """
from decimal import Decimal
from headrace.extend import aggregator, function

@function("own:plain(x decimal) -> decimal(38,2)")
def plain(x):
    return x + 1

@function("own:batched(x decimal) -> decimal(38,2)", batch="lists")
def batched(xs):
    return [x + 1 for x in xs]

@function("own:awaited(x decimal) -> decimal(38,2)")
async def awaited(x):
    return x + 1

@aggregator("own:total(x decimal) -> decimal(38,2)")
class Total:
    def empty(self):
        return "0"

    def add(self, state, x):
        return str(Decimal(state) + x)

    def value(self, state):
        return Decimal(state) + 1
"""


@pytest.mark.parametrize("name", ["script", "own:plain", "own:batched", "own:awaited", "own:total"])
def test_python_keeps_every_digit_of_a_wide_decimal(name, tmp_path):
    (module := tmp_path / f"wide_{name.removeprefix('own:')}.py").write_text(EXTENSIONS)
    program = f"""create stream S (a decimal(38,2));
        create function script[python] return decimal(38,2) {{ return data[0] + 1 }};
        insert into Out select {name}(a) as b from S"""
    test = TopologyTest.from_text(program, imports=[str(module)])
    test.send("S", [WIDE])
    assert test.rows("Out") == [{"b": Decimal("123456789012345678901234567891.12")}]


@pytest.mark.parametrize("within", ["S.day, S.day + 1", "S.at - interval '23 hours', S.at + interval '1 min'"])
def test_times_pick_the_buckets_of_a_zone(within):
    program = f"""create stream S (at timestamp, day date);
        create aggregation Daily with (time.zone='Europe/Paris') select count() as n from S aggregate by at every day;
        insert into Out select AGG_TIMESTAMP, n from S[day is not null] join Daily within {within} per 'days'"""
    times = [["2026-03-28T22:59:59Z", None], ["2026-03-28T23:00:00Z", None], ["2026-03-29T22:00:00Z", None]]
    start = datetime(2026, 3, 28, 23, tzinfo=UTC)
    assert run(program, *times, ["2026-03-29T21:00:00Z", "2026-03-29"]) == ([[start.timestamp() * 1000, 2]], [])
