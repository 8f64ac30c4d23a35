import json
from decimal import Decimal
from random import Random

import pytest

from headrace.errors import HeadraceError
from headrace.testing import TopologyTest
from tests.discovery.trial import exact, tried


@pytest.mark.parametrize(
    ("name", "values", "type"),
    [
        ("id", ["1", "9007199254740993"], "long"),
        ("id", ["1", "18446744073709551617"], "decimal(38,0)"),
        ("id", ["0.5", "9007199254740993"], "decimal(38,4)"),
        ("price", ["12.50", "3", "0.10"], "decimal(18,2)"),
        ("unitPrice", ["12.5", "3"], "decimal(18,4)"),
        ("x", ["19.99", "0.1"], "decimal(18,4)"),
        ("x", ["0.123456789012345678901", "1"], "decimal(38,23)"),
        ("ratio", ["0.30000000000000004", "1", "1e-300"], "double"),
        ("price", ["0.30000000000000004"], "double"),
        ("x", ["true", "null"], "bool"),
        ("x", ["null"], "object"),
        ("x", ["1", '"1"', "true", "[1]"], "object"),
        ("x", ['"007"', '"12"'], "string"),
        ("x", ['"2026-03-01T09:30:00Z"', '"2026-03-01T09:30:00.123456Z"'], "timestamp"),
        ("x", ['"2026-03-01T09:30:00.123456789Z"'], "string"),
        ("x", ['"2026-03-01"'], "date"),
        ("x", ['"2026-03-01"', '"2026-03-01T09:30:00Z"'], "string"),
        ("x", ['"2026-02-30"'], "string"),
        ("x", ["[]", "[1, null]"], "array<long>"),
        ("x", ["[]"], "array<object>"),
        ("x", ["{}"], "object"),
        ("x", ['{"a": [{"b c": 1.5}]}'], "struct<a array<struct<`b c` double>>>"),
        ("x", ['{"a`": 1, "": 2}'], "map<string, long>"),
        ("x", [f'{{"user{number}": 1}}' for number in range(40)], "map<string, long>"),
    ],
)
def test_the_type_holds_every_value_as_it_was_written(name, values, type):
    records = [f'{{"{name}": {value}}}' for value in values]

    trial = tried(records)

    assert trial.types == {name: type}
    assert trial.rows == list(map(exact, records))


def test_numbers_that_no_type_holds_are_kept_as_their_text():
    huge, fine = "1" + "0" * 45, "0." + "123456789" * 5

    trial = tried([f'{{"a": {huge}, "b": {{"c": {fine}}}, "d": 1}}', f'{{"a": 1, "b": null, "d": {huge[:25]}}}'])

    assert trial.rows == [{"a": huge, "b": f'{{"c":{fine}}}', "d": 1}, {"a": "1", "b": None, "d": 10**24}]


def test_what_a_record_lacks_is_null():
    trial = tried([{"id": 1, "shop": {"town": "Hull"}}, {"id": 2, "note": "x", "shop": {"zip": "007"}}])

    assert trial.rows == [
        {"id": 1, "shop": {"town": "Hull", "zip": None}, "note": None},
        {"id": 2, "shop": {"town": None, "zip": "007"}, "note": "x"},
    ]


def test_awkward_names():
    kept = ["select", "ID", "id", "a.b", "a-b", "it's", 'say "x"', "größe", "a\\b", "--", "trp:key", "event", "@t"]
    renamed = {"a`b": "a_b", "x\ny": "x_y", "": "unnamed", "${HOME}": "HOME", "\x1b[2J": "2J", "a\rb": "_a_b"}
    renamed["#text"] = "text"
    record = {name: number for number, name in enumerate([*kept, *renamed])}

    trial = tried([record, record | {"nested": dict.fromkeys(kept, 1)}])

    assert trial.rows[1] == {renamed.get(name, name): n for name, n in record.items()} | {
        "nested": dict.fromkeys(kept, 1)
    }
    assert trial.text.replace("\n", "").isprintable()


def test_queries_and_views_can_name_what_is_inferred():
    record = {"select": 1, "ID": 2, "id": 3, "a.b": {"from": 4}}
    text = (
        tried([record], topic="shop.order-lines").text
        + """
        INSERT INTO Out SELECT `select`, ID, id, `a.b`.`from` AS f FROM `shop.order-lines`;
        CREATE VIEW Quoted AS SELECT "select", "ID" AS a, "id" AS b, "a.b"."from" FROM "shop.order-lines";
        CREATE VIEW Ticked AS SELECT `select`, `ID` AS a, `id` AS b, `a.b`.`from` FROM `shop.order-lines`;
    """
    )

    with TopologyTest.from_text(text) as test:
        test.send("shop.order-lines", record)

        assert test.view("Quoted") == test.view("Ticked") == [{"select": 1, "a": 2, "b": 3, "from": 4}]


@pytest.mark.parametrize("topic", ["select", "global", "with", "shop.public.orders", "page-views", "9lives", "source"])
def test_the_source_has_the_topics_name(topic):
    assert tried([{"id": 1}], topic=topic).rows == [{"id": 1}]


def test_bad_records_are_told_of_and_spoil_no_type():
    trial = tried([{"id": 1}, b"\xff\xfe", "{torn", "7", None, {"id": 2}, b""])

    assert trial.types == {"id": "long"}
    assert trial.rows == [{"id": 1}, "invalid-utf8", "invalid-json", "wrong-type", {"id": 2}, "invalid-json"]
    assert "2 of the sampled records can't be read, such as partition 0 offset 2" in trial.notes
    assert "1 are tombstones" in trial.notes


@pytest.mark.parametrize(
    ("values", "rows"),
    [
        ([[{"id": 1}, {"id": 2}], {"event": {"id": 3}}], [{"id": 1}, {"id": 2}, {"id": 3}]),
        ([{"event": {"a`": 1}}], [{"event": {"a`": 1}}]),
        (
            [{"event": {"a": 1}}, {"event": {"a": 2}, "b": 3}],
            [{"event": {"a": 1}, "b": None}, {"event": {"a": 2}, "b": 3}],
        ),
        ([{"schema": {"type": "struct"}, "payload": {"id": 1}}], [{"id": 1}]),
        ([[1, 2]], [{"value": 1}, {"value": 2}]),
        ([{}], [{"value": {}}]),
        ([b'\0\0\0\0\7{"id": 1}', '\ufeff{"id": 2}'], [{"id": 1}, {"id": 2}]),
    ],
)
def test_wrappers(values, rows):
    assert tried(values).rows == rows


def test_times_are_pointed_out_and_taken_only_when_asked():
    record = {"seen_at": 1_800_000_000, "createdTs": 1_800_000_000_000_000, "local": "2026-03-01 09:30", "n": 2 * 10**9}

    trial = tried([record])

    assert "seen_at long,  -- epoch seconds" in trial.text and "-- epoch microseconds" in trial.text
    assert "read as UTC" in trial.text and "n long\n" in trial.text
    assert "time=" not in trial.text and "time='seen_at'" in trial.notes
    assert "time='seen_at'" in tried([record], time="seen_at").text
    with pytest.raises(HeadraceError, match="no column `seen`"):
        tried([record], time="seen")


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ([b"a", None], ["a", None]),
        ([b"007", b"12"], ["007", "12"]),
        ([(5).to_bytes(8), (2**40).to_bytes(8)], [5, 2**40]),
        ([(5).to_bytes(4), (6).to_bytes(4)], [5, 6]),
        ([b'{"shop": 4}', b'{"shop": 5}'], [{"shop": 4}, {"shop": 5}]),
        ([b"\xff", b"a"], ["/w==", "YQ=="]),
    ],
)
def test_a_key_that_the_value_lacks_is_a_column(keys, found):
    assert tried([{"key": 1}, {"key": 2}], keys).rows == [{"key": 1, "_key": found[0]}, {"key": 2, "_key": found[1]}]


@pytest.mark.parametrize("keys", [[b"1", b"2"], [b'{"id": 1}', b'{"id": 2}'], [(1).to_bytes(8), (2).to_bytes(8)]])
def test_a_key_that_repeats_a_field_is_no_column_and_keys_a_table(keys):
    values = [{"n": 1, "id": 1}, {"n": 1, "id": 2}]

    assert tried(values, keys).rows == values
    table = tried([*values, None], [*keys, keys[0]], as_table=True)
    assert "primary.key='id'" in table.text and table.rows == [*values, {"n": None, "id": 1}]


def test_a_table_by_a_key_of_its_own():
    trial = tried([{"n": 1}, None], [b'{"shop": 4, "item": "oar"}'] * 2, as_table=True)

    assert trial.rows == [{"n": 1, "shop": 4, "item": "oar"}, {"n": None, "shop": 4, "item": "oar"}]


LEAVES = ["null", "true", "0", "-7", "9007199254740993", "36893488147419103232", "12.50", "0.1", "1e3", "2.5e-40"]
LEAVES += ["0.1234567890123456789", '""', '"12"', '"null"', '"é\\n"', '"2026-03-01"', '"2026-03-01T09:30:00Z"']


def document(random, depth):
    names = random.sample(
        ["a", "A", "price", "b.c", "d`"] if depth else ["a", "A", "price", "b.c"], random.randint(1, 3)
    )
    return "{" + ",".join(f'"{name}":{value(random, depth + 1)}' for name in names) + "}"


def value(random, depth):
    if depth > 3 or random.random() < 0.6:
        return random.choice(LEAVES)
    if random.random() < 0.5:
        return document(random, depth)
    return "[" + ",".join(value(random, depth + 1) for _ in range(random.randint(0, 2))) + "]"


def is_unchanged(sent, got):
    """Text may stand for a value as its JSON, and a member that was not sent is null."""
    if isinstance(got, str) and not isinstance(sent, str):
        return is_unchanged(sent, exact(got))
    if isinstance(sent, dict):
        return isinstance(got, dict) and all(is_unchanged(sent.get(name), got.get(name)) for name in sent | got)
    if isinstance(sent, list):
        return isinstance(got, list) and len(sent) == len(got) and all(map(is_unchanged, sent, got))
    return sent == got and isinstance(sent, bool) == isinstance(got, bool)


@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 5000), marks=pytest.mark.soak)])
def test_random_records_are_read_unchanged(seeds):
    for seed in seeds:
        random = Random(seed)
        records = [document(random, 0) for _ in range(random.randint(1, 4))]

        trial = tried(records)

        assert is_unchanged(list(map(exact, records)), trial.rows), (seed, records, trial.text, trial.rows)


def test_very_deep_and_very_wide_records():
    deep = {"a": json.loads("[" * 40 + "1.5" + "]" * 40)}
    wide = {f"f{number}": number for number in range(2500)}

    assert tried([deep]).rows == [{"a": json.loads("[" * 40 + "1.5" + "]" * 40, parse_float=Decimal)}]
    assert tried([wide]).rows == [{"value": wide}]
