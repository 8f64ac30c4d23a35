import re
from pathlib import Path

import pytest
import yaml

from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.distribute.fingerprints import layouts

CASES = yaml.safe_load(Path(__file__).with_name("stages.yaml").read_text())
FIELDS = "(k string, g int, v long, x double)"


def plan_of(sql):
    used = [name for name in "ABCD" if re.search(rf"\b{name}\b", sql)]
    sources = {"D": "@source(type='kafka', key='k') "}
    return split(load_text("".join(f"{sources.get(name, '')}define stream {name} {FIELDS};\n" for name in used) + sql))


def outline(plan, stage):
    def route(inlet):
        if inlet.routing != "keyed":
            return inlet.routing
        return f"{plan.topology.streams[inlet.stream].fields[inlet.key.index].name}/{inlet.cut}"

    return " ".join([stage.mode, *(f"{inlet.stream}:{route(inlet)}" for inlet in stage.inlets)])


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_stages(case):
    plan = plan_of(case["sql"])

    assert [outline(plan, stage) for stage in plan.stages] == case["stages"]
    assert case.get("why", "") in plan.stages[0].reason


COUNT = "@info(name='count') from {}#window.time(1 min) select k, count() as n group by k insert into Counts;"


def test_a_stage_keeps_its_name_when_queries_are_added_around_it():
    before = "from D[v > 0] select * insert into Kept;"
    after = "from Counts select k, max(n) as n group by k insert into Highest;"
    beside = "@info(name='aside') from D select k, sum(v) as v group by k insert into Sums;"
    plan = plan_of(beside + before + COUNT.format("Kept") + after)

    assert [stage.name for stage in plan_of(COUNT.format("D")).stages] == ["count"]
    assert {stage.name: len(stage.nodes) for stage in plan.stages} == {"aside": 1, "count": 3}


def test_stage_names_are_safe_in_topics_and_stay_distinct():
    names = ["a b", "a/b", "a-b", "ü" * 300, "ü" * 301]
    plan = plan_of("".join(f"@info(name='{name}') from A select k insert into Out{i};" for i, name in enumerate(names)))

    assert len({stage.name for stage in plan.stages if re.fullmatch(r"[\w-]{1,60}", stage.name, re.ASCII)}) == 5


def test_a_long_chain_is_one_stage():
    chain = [f"from S{i} select k, sum(v) as v group by k insert into S{i + 1};" for i in range(40)]

    [stage] = plan_of("from D select k, v insert into S0;" + "".join(chain)).stages
    assert (stage.mode, len(stage.keys)) == ("keyed", 40)


STATEFUL = """
@PrimaryKey('k') @Index('g') define table T (k string, g int);
define window W (k string, v long) time(1 min);
define trigger Tick at every 5 sec;
define aggregation R from B select k, sum(v) as v group by k aggregate every min ... hour;
@info(name='sum') from A[v > 1]#window.time(1 min) select k, sum(v) as total group by k having total > 5 insert into O1;
@info(name='store') from A select k, g update or insert into T on T.k == k;
@info(name='fill') from A select k, v insert into W;
@info(name='pair') from A#window.length(2) join W on A.k == W.k select A.k output last every 2 events insert into O2;
@info(name='late') from every a=C -> not C[k == a.k and not (v is null)] for 1 min select a.k insert into O3;
@info(name='ticks') from Tick select count() as n insert into O4;
@info(name='cards') partition with (k of C) begin
  @info(name='last') from C#window.expression('count() < 3') select ifThenElse(v > 1, k, 'é') as k insert into O5;
end;
"""


def test_state_names_are_those_that_earlier_releases_stored_under():
    assert plan_of(STATEFUL).state_names == {
        "Tick": "Tick@72590b5a28",
        "ticks": "ticks@a2c6ae5a97",
        "sum": "sum@1d3d09c2b8",
        "W": "W@470d12648f",
        "pair": "pair@9e691d0f13",
        "late": "late@1bbc2221cd",
        "cards": "cards@ac8efc6f63",
        "last": "last@bf09ea1538",
        "R": "R@3f1a20157b",
        "T": "T@914e171fba",
    }


def test_a_fingerprint_is_taken_from_an_explicit_text():
    plan = plan_of(COUNT.format("A"))

    assert dict(layouts(plan.topology, plan.stages[0])) == {
        "count": '(query (from "A" (row string int long double) ("time" 60000:long)) '
        '(group (column 0 0):string (with ("count")) null) current null false (every task (column 0 0):string))'
    }


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("having total > 5", "having total > 6", ""),
        ("sum(v) as total group by k having total", "sum(v) + 1 as more group by k having more", ""),
        ("@Index('g') ", "", ""),
        ("select k, g update", "select k, g + 1 as g update", ""),
        ("\n", "\n-- moved down a line\n", ""),
        ("A[v > 1]", "A[v > 2]", "sum"),
        ("#window.time(1 min)", "#window.time(2 min)", "sum"),
        ("sum(v) as total", "max(v) as total", "sum"),
        ("@PrimaryKey('k')", "@PrimaryKey('k', 'g')", "T"),
        ("min ... hour", "min ... day", "R"),
        ("(k string, v long) time(1 min)", "(k string, v long) time(2 min)", "W pair"),
        ("for 1 min", "for 2 min", "late"),
        ("select A.k output", "select W.v output", "pair"),
        ("with (k of C)", "with (g of C)", "cards last"),
        (
            "#window.length(2) join W on A.k == W.k select A.k output last every 2 events",
            " join W on A.k == W.k select A.k",
            "W pair",
        ),
    ],
)
def test_an_edit_renames_only_the_state_that_it_would_misread(old, new, changed):
    before, after = plan_of(STATEFUL).state_names, plan_of(STATEFUL.replace(old, new)).state_names

    assert old in STATEFUL
    assert sorted(name for name in before if before[name] != after.get(name)) == changed.split()
