"""A syntax error points at its cause and suggests the cure."""

import pytest

from headrace.errors import ProgramError
from headrace.language import parse

# (program, the text under the caret, a part of the message or hint)
CASES = [
    ("CRAETE STREAM S (a int)", "CRAETE", "did you mean `create`?"),
    ("define stream S (a int)\ninsert into X from S", "insert", "end the statement before this one with `;`"),
    ("create stream S (a int,)", ")", "remove the comma"),
    ("create stream S (a int b int)", "b", "a `)` or a comma may be missing"),
    ("from S selct a insert into X", "a", "did you mean `select` for `selct`?"),
    ("create stream S (a uuid)", "uuid", "write `string`"),
    ("create stream S (a booll)", "booll", "did you mean `bool`?"),
    ("create window W (a int);", ";", "needs its kind"),
    ("@source(type=kafka) define stream S (a int)", "kafka", "put the value in quotes"),
    ("create trigger K with (intervall = 5 sec)", "create trigger K with (intervall = 5 sec)", "`interval`"),
    ("insert into X select a, from S", "S", "remove the comma before `from`"),
    ("insert into X select a b from S", "b", "a comma or `as` may be missing"),
    ("insert into X f(a) as b from S", "f", "`select` may be missing"),
    ("insert into X select a;", ";", "needs an input"),
    ("select a from S", "select", "needs a target"),
    ("from S select a;", ";", "needs a target"),
    ("from S window time(5 ms) insert into X", "ms", "the units are millisec"),
    ("from S window time(1.5 sec) insert into X", "sec", "whole numbers"),
    ("from S window time(5 sec 1 min) insert into X", "5 sec 1 min", "largest to smallest"),
    ("from S[a == \u201cx\u201d] insert into X", "\u201c", "left double quotation mark"),
    ("\u2013 a note", "\u2013", "-- to start a comment"),
    ("// a note", "//", "a comment starts with `--`"),
    ("from S[a && b] insert into X", "&", "write `and`"),
    ("from S[!a] insert into X", "]", "write `not`"),
    ("from S[a == 'x] insert into X", "'", "not closed on its line"),
    ('from S[a == """x] insert into X', '"""', "never closed"),
    ("from S[a > 1 insert into X", "insert", "a `]` may be missing"),
    ("from S[größe > 1] insert into X", "ö", "backticks"),
    ("from S[a > 99999999999999999999] insert into X", "99999999999999999999", "too large for a long"),
    ("from S[a > 1e39f] insert into X", "1e39f", "too large for a float"),
    ("from S limit 1 limit 2 insert into X", "limit 2", "`limit` twice"),
    ("from a=A -> b=B, c=C insert into X", "a=A -> b=B, c=C", "both a pattern and a sequence"),
    ("from S[!(a > 1)] insert into X", "(", "write `not`"),
    ("partition with (a of S) begin partition with (b of S)", "partition", "do not nest"),
    ("delete from T where a == 1", "T", "write `delete T on"),
    ("update T set a = 1 where k == 1 from S", "where", "starts with `on`"),
    ("@info(name='q'); from S insert into X", "@info(name='q')", "has no statement"),
    ("partition with (a of S) begin from S insert into X;", "", "closes with `end`"),
    ("define function f[python] return int { return 1", "{", "never closed"),
]


@pytest.mark.parametrize(("text", "marked", "advice"), CASES)
def test_error(text, marked, advice):
    with pytest.raises(ProgramError) as caught:
        parse(text)
    error = caught.value
    assert text[error.span.start : error.span.end] == marked
    assert advice in f"{error.message} {error.hint}"
