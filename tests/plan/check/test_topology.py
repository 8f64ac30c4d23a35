"""What the checker infers and normalises."""

import pytest

from headrace.load import load_on_demand, load_text
from headrace.plan.expressions import Column, Constant, StepColumn, Type
from headrace.plan.model import Mapper, Sink, Source

NUMBERS = "define stream S (i int, l long, f float, d double, s string);"


def selector(select, source="S"):
    return load_text(f"{NUMBERS} from {source} select {select} insert into X").nodes[0].selector


def topics(topology):
    return {
        name: ([topic for source in stream.sources for topic in source.topics], [sink.topic for sink in stream.sinks])
        for name, stream in topology.streams.items()
    }


@pytest.mark.parametrize(
    ("expression", "type"),
    [
        ("i / i", "int"),
        ("i * l", "long"),
        ("l + f", "float"),
        ("f % d", "double"),
        ("-f", "float"),
        ("l + null", "long"),
        ("case when i > 0 then i else d end", "double"),
        ("case i when 1 then null else s end", "string"),
        ("s like 'a%'", "bool"),
        ("COUNT(*)", "long"),
        ("Sum(f)", "double"),
        ("eventTimestamp()", "long"),
    ],
)
def test_types(expression, type):
    assert selector(f"{expression} as v").fields[0].type == Type(type)


def test_a_float_literal_has_32_bits():
    assert selector("0.1f as v").values == (Constant(0.10000000149011612, type=Type.FLOAT),)


def test_one_aggregate_serves_select_and_having():
    assert [call.name for call in selector("sum(i) as a, sum(i) * 2 as b having sum(i) > count()").aggregates] == [
        "sum",
        "count",
    ]


def test_a_repeated_step_is_a_list_unless_picked_from():
    assert selector("a.i as x, b.i as y, b[last].i as z", "a=S -> b=S<1:>").values == (
        StepColumn(0, 0, 0, type=Type.INT),
        StepColumn(1, None, 0, type=Type.OBJECT),
        StepColumn(1, -1, 0, type=Type.INT),
    )


def test_unwritten_streams_are_sources_and_unread_ones_sinks_in_any_order():
    topology = load_text("from Middle insert into Out; from In insert into Middle; define stream In (a int)")
    assert topics(topology) == {"In": (["In"], []), "Middle": ([], []), "Out": ([], ["Out"])}
    assert [node.name for node in topology.nodes] == ["Middle-to-Out", "In-to-Middle"]


def test_a_logged_input_is_still_a_source_and_unread_faults_are_not_lost():
    topology = load_text("@OnError(action='STREAM') @sink(type='log') define stream In (a int); from In insert into X")
    assert topics(topology)["In"][0] == ["In"]
    assert topics(topology)["!In"] == ([], ["In.faults"])


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE SOURCE S WITH (type='kafka', topic.list='a, b', key='k', TIME='at', lateness=5 sec, map.type='JSON',"
        " map.enclosing.element='$.rows', map.attributes=\"k='$.id', at='$.t'\") (k string, at long)",
        "CREATE STREAM S WITH (type='stream', stream.list='a,b', key='k', time='at', lateness='5000', map.type='json',"
        " enclosing.element='$.rows', attributes.k='$.id', attributes.at='$.t') (k string, at long)",
        "@source(topic='a,b', key='k', time='at', lateness='5 sec', @map(type='json',"
        " enclosing.element='$.rows', @attributes('$.id', '$.t'))) define stream S (k string, at long)",
    ],
)
def test_a_source_has_one_form(definition):
    mapper = Mapper("json", True, {"enclosing.element": "$.rows"}, {"k": "$.id", "at": "$.t"})
    topology = load_text(definition)
    assert topology.streams["S"].sources == (Source(("a", "b"), mapper, key=0, time=1, lateness_ms=5000),)
    assert topology.warnings == ()


def test_a_sink_keeps_its_template_key_and_the_case_of_its_headers():
    topology = load_text("CREATE SINK S WITH (key='{{a}}', Headers.TraceId='x', map.payload='a={{a}}') (a int)")
    options = {"key": "{{a}}", "headers.TraceId": "x"}
    assert topology.streams["S"].sinks == (Sink("kafka", "S", Mapper(payload="a={{a}}"), options),)


def test_a_tables_keys_come_from_annotations_and_indexes():
    table = load_text("""
        @Index('c') @PrimaryKey('a', 'b') CREATE TABLE T WITH (replicated='true') (a int, b int, c int, d long);
        CREATE UNIQUE INDEX u ON TABLE T (d);
        CREATE INDEX i ON TABLE T WITH (type='skiplist') (b, c);
        CREATE INDEX t ON TABLE T WITH (type='ttl', expireAfter='60') (d);
    """).tables["T"]
    assert (table.unique, table.indexes) == (((0, 1), (3,)), ((2,), (1, 2)))
    assert (table.ttl_ms, table.replicated) == (60_000, True)


def test_a_topic_feeds_a_table_through_a_stream_of_its_own():
    topology = load_text("CREATE TABLE T WITH (type='kafka', primary.key='k') (v int, k string)")
    (source,) = topology.streams["T.feed"].sources
    assert (source.topics, source.deletes_by) == (("T",), (1,))
    assert [node.action.verb for node in topology.nodes] == ["upsert", "delete"]


def test_only_a_retention_that_is_asked_for_holds():
    def retention(options):
        program = (
            f"{NUMBERS} CREATE AGGREGATION A WITH ({options}) SELECT sum(i) AS n FROM S AGGREGATE EVERY sec...hour"
        )
        return load_text(program).aggregations["A"].retention_ms

    usual = retention("purge.enable='true', purge.retentionPeriod.hours='all'")
    assert usual == {"sec": 120_000, "min": 86_400_000, "hour": None}
    assert retention("purge.retentionPeriod.sec='5 min'") == {"sec": 300_000, "min": None, "hour": None}
    assert retention("purge.enable='false'") == {"sec": None, "min": None, "hour": None}


def test_made_up_names_do_not_depend_on_order():
    queries = ["from S[i > 1] insert into X;", "from S[i < 0] insert into X;", "@info(name='X') from S insert into Y;"]
    forwards, backwards = (
        [node.name for node in load_text(NUMBERS + "".join(order)).nodes] for order in (queries, queries[::-1])
    )
    assert forwards == backwards[::-1]
    assert len({*forwards, "S", "X", "Y"}) == 6


def test_the_name_is_the_apps_or_else_the_files():
    assert load_text(NUMBERS, "some/orders.sql").name == "orders"
    assert load_text("@app:NAME('shop')" + NUMBERS, "some/orders.sql").name == "shop"


@pytest.mark.parametrize(
    ("program", "warning"),
    [
        ("CREATE SOURCE A WITH (bootstrap.servers='h:1') (a int)", "`--brokers`"),
        ("CREATE SOURCE A WITH (type='database', collection='c') (a int)", "read from a Kafka topic"),
        ("CREATE SINK A WITH (type='stream', stream='a b') (a int)", "becomes `_`"),
        ("CREATE STORE T WITH (type='database', collection.type='doc') (a int)", "starts empty"),
    ],
)
def test_what_is_accepted_with_a_difference_is_warned_of(program, warning):
    (found,) = load_text(f"{NUMBERS}\n{program}", "t.sql").warnings
    assert found.startswith("t.sql:2: ")
    assert warning in found


@pytest.mark.parametrize(
    ("rest", "is_warned"),
    [
        ("JOIN T ON T.a = S.a AND T.b = S.b", True),
        ("LEFT JOIN T ON T.a = S.a WHERE T.b = 1", True),
        ("JOIN V ON V.a = S.a", True),
        ("JOIN T ON T.a = S.a", False),
        ("JOIN T ON T.a = S.a AND T.b > S.b", False),
        ("WINDOW SLIDING_LENGTH(9) JOIN T ON T.a = S.a AND T.b = S.b", False),
    ],
)
def test_an_aggregate_over_at_most_one_match_is_warned_of(rest, is_warned):
    topology = load_text(f"""
        CREATE STREAM S (a int, b int);
        CREATE TABLE T WITH (type='kafka', topic='t', primary.key='a,b') (a int, b int);
        CREATE VIEW V AS SELECT a, count(*) AS n FROM T GROUP BY a;
        INSERT INTO Totals SELECT sum(S.b) AS total FROM S {rest};
    """)

    assert ["CREATE VIEW" in warning for warning in topology.warnings] == [True] * is_warned


def test_on_demand_where_filters_stored_rows_unless_it_tests_an_aggregate():
    topology = load_text("define table T (k string, v int)")
    before = load_on_demand("select count() as n from T where v > 1", topology)
    after = load_on_demand("select k, count() as n from T group by k where n > 1", topology)
    assert (before.on.left, before.selector.having) == (Column(0, 1, type=Type.INT), None)
    assert after.on is None
    assert after.selector.having
