"""Names that stored state goes by. 0.1.0.jsonl holds programs, each with the names that release 0.1.0 gave it.

A failure here means that an upgrade would cut apps off from their state. Never write that file anew. Take a program
out of it only once the language refuses that program on purpose.
"""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path

import pytest

from headrace.deployment.description import Description, StoredShuffle, describe, layout_after
from headrace.language import parse, tree
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.identity import statement_digest
from headrace.runtime.names import Names

PINNED = [json.loads(line) for line in Path(__file__).with_name("0.1.0.jsonl").read_text().splitlines()]
TOTALS = "CREATE SOURCE A WITH (type='kafka', topic='a') (k string, v long); INSERT INTO B SELECT k, sum(v) AS v FROM A"


def fingerprint_of(text):
    return describe(layout_after(None, split(load_text(text)), Names("app"), 3), 1).fingerprint


@pytest.mark.parametrize("pinned", PINNED, ids=[one["name"] for one in PINNED])
def test_an_app_of_the_first_release_keeps_its_names(pinned):
    statements = parse(pinned["sql"], "topology", None).statements
    states = {state.rpartition("@")[0]: state for state in pinned["states"]}
    shuffles = dict.fromkeys(pinned["shuffles"], StoredShuffle("", ()))
    stored = Description(1, "", 3, states, {}, {}, shuffles)

    layout = layout_after(stored, split(load_text(pinned["sql"])), Names("app"), 3)

    blocks = (one for one in statements if isinstance(one, tree.Query | tree.Partition))
    assert list(map(statement_digest, blocks)) == pinned["digests"]
    assert states.items() <= layout.plan.state_names.items()
    assert sorted(stage.name for stage in layout.plan.stages) == pinned["stages"]
    assert sorted(shuffle.topic for shuffle in layout.shuffles) == pinned["shuffles"]


def test_a_new_field_changes_no_name_until_a_program_uses_it(monkeypatch):
    @dataclass(frozen=True)
    class Wider(tree.Query):
        hint: str = field(default="none", kw_only=True)

    query = parse(TOTALS, "topology", None).statements[-1]
    before = statement_digest(query)
    assert "hint" in [one.name for one in fields(Wider)]
    monkeypatch.setattr(tree.Query, "__dataclass_fields__", Wider.__dataclass_fields__)
    monkeypatch.setattr(tree.Query, "hint", "none", raising=False)
    assert statement_digest(query) == before
    monkeypatch.setattr(tree.Query, "hint", "used")
    assert statement_digest(query) != before


def test_the_plan_fingerprint_is_pinned():
    assert fingerprint_of(f"{TOTALS} GROUP BY k") == "04392d5c97"


def test_only_what_decides_results_changes_the_plan_fingerprint():
    classic = "@source(type='kafka', topic='a', bootstrap.servers='b:1') define stream A (k string, v long); -- note\n"
    assert fingerprint_of(f"{classic}from A select k, sum(v) as v insert into B") == fingerprint_of(TOTALS)
    assert fingerprint_of(f"{TOTALS} HAVING v > 1") != fingerprint_of(TOTALS)
    assert fingerprint_of(TOTALS.replace("'a'", "'b'")) != fingerprint_of(TOTALS)


def test_a_type_has_one_identity_however_it_is_spelled():
    program = "CREATE STREAM S (s text, t {0}); INSERT INTO B SELECT max(s::{0}) AS a, max(t) AS b FROM S"
    assert fingerprint_of(program.format("timestamptz")) == fingerprint_of(program.format("timestamp"))
