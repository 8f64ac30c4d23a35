"""No keyword is reserved: a word means the same bare as it does in backticks."""

import re
from importlib.resources import files

import pytest
from lark import Lark

from headrace.language import parse
from headrace.language.durations import UNITS

GRAMMAR = files("headrace.language").joinpath("grammar.lark").read_text()
WORDS = sorted({*re.findall(r'"([a-z]+)"', GRAMMAR), *UNITS, "string", "int"})
LITERALS = ("true", "false", "null")

AS_NAME = """
    create stream $ ($ int, other int);
    create table $ with ($ = 'x') ($ int);
    create sink stream $ ($ int);
    @$($.$ = 'x') insert into $ select $.$ as $, $:$($.$) as $ from $#$($.$) window $($.$) as $ join $ on $.$ > 1;
    from every $ = $[$[0].$ > 1] -> not $ for 1 sec select $.$ group by $ order by $ desc insert into $;
    partition with ($.$ of $) begin update $ set $ = 1 on $.$ == 1 from #$ end;
"""
AS_VALUE = """
    insert into X select $, 1 + $ as a, f($, $) as b, $ is null as c, $ from S[$ > 1 and $ < 2] having $ == $;
    from S select $ insert into X;
    insert into X select a from $ group by a;
"""


@pytest.mark.parametrize("word", WORDS)
def test_a_keyword_can_be_any_name(word):
    template = AS_NAME if word in LITERALS else AS_NAME + AS_VALUE
    assert parse(template.replace("$", word)) == parse(template.replace("$", f"`{word}`"))


def test_the_grammar_has_no_conflict(caplog):
    """Lark would settle a shift/reduce conflict silently, and some program would then fail to parse."""
    with caplog.at_level("WARNING", logger="lark"):
        Lark(GRAMMAR, parser="lalr", lexer="basic", start=["program", "on_demand", "condition"], debug=True)
    assert caplog.messages == []
