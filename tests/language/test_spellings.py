"""Different ways to write one thing give one tree."""

import pytest

from headrace.language import parse, parse_condition, parse_on_demand, tree

SAME_PROGRAMS = {
    "stream": ("CREATE STREAM S (a INT)", "define stream S (a int);"),
    "table": ("CREATE TABLE GLOBAL T (a int)", "define table T (a int)"),
    "source with a mapper": (
        "CREATE SOURCE S WITH (source.type='kafka', `topic`='t', map.type='json', map.attributes.a='$.x') (a int)",
        "@source(type='kafka', topic='t', @map(type='json', @attributes(a='$.x'))) define stream S (a int)",
    ),
    "sink with a payload": (
        "CREATE SINK S WITH (type='log', map.payload='{{a}}!') (a int)",
        "@Sink(type='log', @map(@payload('{{a}}!'))) define stream S (a int)",
    ),
    "published stream": ("CREATE SINK STREAM LOCAL S (a int)", "@sink(type='stream') define stream S (a int)"),
    "store": (
        "CREATE STORE T WITH (type='sql', cache.size=5) (a int)",
        "@store(type='sql', @cache(size='5')) define table T (a int)",
    ),
    "error action": (
        "CREATE STREAM S WITH (OnError.action='stream') (a int)",
        "@OnError(action='stream') define stream S (a int)",
    ),
    "named window": (
        "CREATE WINDOW W (a int) time(1 min) OUTPUT ALL EVENTS",
        "define window W (a int) time(60 sec)",
    ),
    "periodic trigger": ("CREATE TRIGGER K WITH (interval = 5 sec)", "define trigger K at every 5000 millisec"),
    "start trigger": ("CREATE TRIGGER K WITH (expression = 'start')", "define trigger K at 'start'"),
    "function": (
        "CREATE FUNCTION f[python] RETURN int { return 1 }",
        "define function f[python] return int { return 1 }",
    ),
    "aggregation": (
        "CREATE AGGREGATION A WITH (purge.enable='false') SELECT sum(a) AS n FROM S AGGREGATE BY t EVERY sec...day",
        "@purge(enable='false') define aggregation A from S select sum(a) as n aggregate by t every sec ... day",
    ),
    "define and fill": (
        "@info(name='q') CREATE STREAM X (a int) AS SELECT a FROM S",
        "define stream X (a int); @info(name='q') from S select a insert into X",
    ),
    "query": (
        "INSERT ALL EVENTS INTO X SELECT a FROM S[a > 1] WINDOW time(5) GROUP BY a HAVING a < 9 ORDER BY a LIMIT 2",
        "from S#[a>1]#window.time(5) select a group by a having a < 9 order by a asc limit 2 insert all events into X",
    ),
    "no semicolon after create, and a bare word": (
        "CREATE SINK S WITH (type=log) (a int) INSERT INTO S FROM A",
        "@sink(type='log') define stream S (a int); from A insert into S",
    ),
    "hybrid": ("insert into X from S select a", "insert into X select a from S"),
    "no select": ("insert into X from S", "from S select * insert into X"),
    "where on either side of group by": (
        "insert into X from S where a > 1 group by a",
        "insert into X from S group by a where a > 1",
    ),
    "upsert": (
        "UPDATE OR INSERT INTO T SET T.a = a ON T.k == k SELECT k, a FROM S",
        "from S select k, a update or insert into T set T.a = a on T.k == k",
    ),
    "unidirectional on either side of the alias": (
        "insert into X from A unidirectional as a left join B",
        "from A as a unidirectional left outer join B insert into X",
    ),
    "repetition": ("insert into X from a=A<0:3> -> (b=B)", "from a=A<:3> -> b=B insert into X"),
    "comments": ("insert /* ; */ into X -- '\nfrom S /* never closed", "insert into X from S"),
}


@pytest.mark.parametrize(("one", "other"), SAME_PROGRAMS.values(), ids=SAME_PROGRAMS)
def test_spellings_give_one_tree(one, other):
    assert parse(one).statements
    assert parse(one) == parse(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("select a from T on a > 1 limit 1", "from T on a > 1 select a limit 1;"),
        ("insert into T select 1 as a", "select 1 as a insert into T"),
        ("update T set T.a = a on T.k == 1 select 2 as a", "select 2 as a update T set T.a = a on T.k == 1"),
    ],
)
def test_on_demand_spellings_give_one_tree(one, other):
    assert parse_on_demand(one) == parse_on_demand(other)


@pytest.mark.parametrize(
    ("short", "explicit"),
    [
        ("a + b * c - d", "(a + (b * c)) - d"),
        ("a or b and c", "a or (b and c)"),
        ("a < b == c", "(a < b) == c"),
        ("a == b in T and c", "((a == b) in T) and c"),
        ("not a == b", "(not a) == b"),
        ("not a is null", "not (a is null)"),
        ("a -1", "a - 1"),
        ("-a * b", "(-a) * b"),
        ("a = b", "a == b"),
        ("a <> b", "a != b"),
        ("a is not null", "not (a is null)"),
        ("a between 1 and 2 and b", "(a >= 1 and a <= 2) and b"),
        ("a not between 1 and 2", "not (a >= 1 and a <= 2)"),
        ("a not like 'x%'", "not (a like 'x%')"),
        ("a in (1, 2)", "a == 1 or a == 2"),
        ("case a when 1 then b end", "case when a == 1 then b else null end"),
    ],
)
def test_precedence_and_sql_conveniences(short, explicit):
    assert parse_condition(short) == parse_condition(explicit)


def test_grouping_is_part_of_the_tree():
    assert parse_condition("a - b - c") != parse_condition("a - (b - c)")


@pytest.mark.parametrize(
    ("text", "value", "type"),
    [
        ("42", 42, "int"),
        ("42l", 42, "long"),
        ("-2147483648", -(2**31), "int"),
        ("2147483648", 2**31, "long"),
        ("-9223372036854775808L", -(2**63), "long"),
        (".5", 0.5, "double"),
        ("+1e3", 1000.0, "double"),
        ("2D", 2.0, "double"),
        ("1.5F", 1.5, "float"),
        ("2 HOURS 5 min", 7_500_000, "long"),
        ("1day", 86_400_000, "long"),
        ("1 month", 30 * 86_400_000, "long"),
        ("TRUE", True, "bool"),
        (r"'a\d\'", "a\\d\\", "string"),
        ("""'say "no" -- twice'""", 'say "no" -- twice', "string"),
        ('""', "", "string"),
        ('"""it\'s\n "x" """', 'it\'s\n "x" ', "string"),
    ],
)
def test_literals(text, value, type):
    constant = parse_condition(text)
    assert isinstance(constant, tree.Constant)
    assert (constant.value, constant.type) == (value, type)


def test_picks_count_from_either_end():
    assert [parse_condition(f"b[{pick}].x").pick for pick in ("0", "2", "last", "last - 1")] == [0, 2, -1, -2]


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("python", " return {'}': data[0] // 2}['}'] "),
        ("python", "\n  # a lone } and it's\n  return f'${data[0]}'\n"),
        ("javascript", "\n  // a lone }\n  return 1;\n"),
    ],
)
def test_a_script_body_is_kept_as_written(language, body):
    (function,) = parse(f"define function f[{language}] return int {{{body}}};", environment={}).statements
    assert function.body == body
