"""A faulty program is refused at the fault, with its cure."""

from pathlib import Path

import pytest
import yaml

from headrace.errors import ProgramError
from headrace.load import load_on_demand, load_text

DEFINITIONS = """
define stream Orders (id long, item string, amount double);
define table Stock (item string, left long);
define window Recent (id long) length(5);
define aggregation Sales from Orders select count() as total aggregate every hour, day;
"""
GROUPS = yaml.safe_load(Path(__file__).with_name("refusals.yaml").read_text(encoding="utf-8"))


def failure(call, *arguments, **keywords):
    with pytest.raises(ProgramError) as caught:
        call(*arguments, **keywords)
    return caught.value


def marked_in(error):
    return error.span.text[error.span.start : error.span.end]


@pytest.mark.parametrize(("program", "marked", "advice"), [case for group in GROUPS.values() for case in group])
def test_program(program, marked, advice):
    error = failure(load_text, DEFINITIONS + program)
    assert advice in f"{error.message} {error.hint}"
    assert marked_in(error) == marked
    assert error.hint


@pytest.mark.parametrize(
    ("statement", "marked", "advice"),
    [
        ("select * from Orders", "Orders", "keeps no rows"),
        ("select * from Stok", "Stok", "did you mean `Stock`?"),
        ("select * from Stock on lefts > 1", "lefts", "did you mean `left`?"),
        ("select * from Sales", "Sales", "needs `within` and `per`"),
        ("insert into Recent select 1L as id", "Recent", "not a table"),
        ("insert into Stock select nails as item, 1L as left", "nails", "write 'nails'"),
        ("update Stock on true", "update Stock on true", "changes nothing"),
    ],
)
def test_on_demand_statement(statement, marked, advice):
    error = failure(load_on_demand, statement, load_text(DEFINITIONS))
    assert advice in f"{error.message} {error.hint}"
    assert marked_in(error) == marked


@pytest.mark.parametrize(
    "program",
    [
        "from ${PW} insert into X",
        "from Orders select ${PW} insert into X",
        "create source S with (type='${PW}') (a int)",
        "create source S with (lateness='${PW}') (a int)",
        "create sink S with (topic='${PW}!') (a int)",
        "from Orders select convert(id, '${PW}') as a insert into X",
        "from Orders window expression('${PW} >') insert into X",
    ],
)
def test_an_error_never_shows_a_variables_value(program):
    error = failure(load_text, DEFINITIONS + program, environment={"PW": "Hunter2"})
    assert "hunter2" not in f"{error.render()} {error}".lower()


def test_an_empty_program_is_refused():
    assert "holds no statement" in failure(load_text, "-- nothing yet").message
