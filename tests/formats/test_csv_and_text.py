import csv
import io
from base64 import b64decode

import pytest

from tests.formats.records import read, record, sink, source, write

FIELDS = "name string, n int, ok bool"
CSV, TEXT = "map.type='csv'", "map.type='text'"
AWKWARD = 'a,"b"\r\nn:9; ~'


@pytest.mark.parametrize(
    ("options", "value", "expected"),
    [
        ("", '"a,b",1,TRUE', [("a,b", 1, True)]),
        ("", "a,,false,\r\nb,2,true\r\n", [("a", None, False), ("b", 2, True)]),
        (", delimiter='\\t', header.present='true'", "name\tn\tok\na\t1\ttrue", [("a", 1, True)]),
        (", map.attributes=\"name='2', n='0', ok='1'\"", "1,true,a", [("a", 1, True)]),
        (", fail.on.unknown.attribute='false'", "a", [("a", None, None)]),
        ("", "a,1", "missing-field"),
        ("", "a,1,true,extra", "invalid-csv"),
        (", fail.on.unknown.attribute='false'", "a,1,true,extra", "invalid-csv"),
        (", map.columns='4'", "a,1,true,extra", [("a", 1, True)]),
        (", header.present='true'", "name,n,ok,more\na,1,true,extra", [("a", 1, True)]),
        (", header.present='true'", "OK,n,name\ntrue,1,a", [("a", 1, True)]),
        (", header.present='true'", "Wer,Zahl,Gut\na,1,true", [("a", 1, True)]),
        (", header.present='true'", "n,who,ok\n1,2,true", "invalid-csv"),
        (", header.present='true'", "name,tax,ok,n_cents\na,5,true,100", "invalid-csv"),
        (", header.present='true'", "name,tax,ok\na,5,true", "invalid-csv"),
        (", header.present='true', fail.on.unknown.attribute='false'", "name,tax,ok\na,5,true", "invalid-csv"),
        (", header.present='true', map.attributes.n='3'", "name,tax,ok,n_cents\na,5,true,100", [("a", 100, True)]),
        (", header.present='true'", "name,n,ok,n\na,1,true,2", "invalid-csv"),
        (", header.present='true'", "N,name,n,O K\n1,a,2,true", [("a", 2, True)]),
        (", header.present='true'", "name,ok\na,true", "missing-field"),
        (", header.present='true', fail.on.unknown.attribute='false'", "name,ok\na,true", [("a", None, True)]),
        (", header.present='true'", "Wer,Zahl,Gut,Mehr\na,1,true,2", "invalid-csv"),
        (", header.present='true', map.columns='4'", "Wer,Zahl,Gut,Mehr\na,1,true,2", [("a", 1, True)]),
        (", header.present='true'", "name,n,ok", []),
        (", header.present='true'", "a,1,true", "invalid-csv"),
        (", header.present='true'", "a,1,true\nb,2,true", "invalid-csv"),
        (", delimiter='\\t'", '"Rope" is sold out\t1\ttrue', [('"Rope" is sold out', 1, True)]),
        (", delimiter='\\t'", '"Rope\t1\ttrue\n', [('"Rope', 1, True)]),
        ("", '"Rope" is out,1,true\n"a,""b""",2,true', [('"Rope" is out', 1, True), ('a,"b"', 2, True)]),
        ("", '"a,1" b,true', "invalid-csv"),
        ("", "a,1_0,true", "wrong-type"),
        ("", "a,1.000,true", "wrong-type"),
        ("", "a,3000000000,true", "out-of-range"),
        ("", '"a,1,true', "invalid-csv"),
        ("", "", "invalid-csv"),
    ],
)
def test_csv_in(options, value, expected):
    assert read(source(FIELDS, CSV + options), value) == expected


def test_a_field_that_the_header_lacks_is_refused_with_its_cure():
    reader = source("customer string, total int", f"{CSV}, header.present='true'")
    (error,), _ = reader.decode_batch([record("customer,tax,total_cents\nann,5,100")])
    assert "`map.attributes.total`" in error.message


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", [b"a,1,true", b"b,,false"]),
        (", header='true', delimiter=';', event.grouping.enabled='true'", [b"name;n;ok\na;1;true\nb;;false"]),
        (", map.payload=\"ok='0', name='2'\"", [b"true,,a", b"false,,b"]),
    ],
)
def test_csv_out(options, expected):
    assert write(sink(FIELDS, CSV + options), ("a", 1, True), ("b", None, False)) == expected


def test_text_cannot_break_out_of_a_csv_template():
    (value,) = write(
        sink(FIELDS, f"{CSV}, map.payload='to {{{{name}}}},\"{{{{name}}}}\",{{{{n}}}}'"), (AWKWARD, 1, True)
    )
    assert list(csv.reader(io.StringIO(value.decode(), newline=""))) == [[f"to {AWKWARD}", AWKWARD, "1"]]


@pytest.mark.parametrize("mapper", [CSV, TEXT])
@pytest.mark.parametrize("grouped", ["true", "false"])
def test_what_is_written_is_read_back(mapper, grouped):
    options, rows = f"{mapper}, event.grouping.enabled='{grouped}'", [(AWKWARD, 1, True), ("~" * 10, None, False)]
    values = write(sink(FIELDS, options), *rows)
    assert [row for value in values for row in read(source(FIELDS, options), value)] == rows


def test_text_is_a_name_and_a_value_a_line():
    assert write(sink(FIELDS, TEXT), ("a", 1, None)) == [b'name:"a",\nn:1,\nok:null']
    assert read(source(FIELDS, TEXT), 'ok:true,\r\n n: 1,\r\nname:"a"') == [("a", 1, True)]
    assert read(source(FIELDS, TEXT), "n:1") == "missing-field"


def test_text_is_picked_apart_by_regular_expressions():
    paths = "map.regex.A='(\\w+) took (\\d+) ms', map.attributes=\"page='A[1]', ms='A[2]'\""
    reader = source("page string, ms int", f"{TEXT}, {paths}")
    assert read(reader, "INFO home took 35 ms") == [("home", 35)]
    assert read(reader, "INFO started") == "missing-field"


def test_mustache_escapes_html_unless_there_are_three_braces():
    template = "map.payload='{{name}} {{{name}}}'"
    assert write(sink("name string", f"{TEXT}, {template}"), ("<b>",)) == [b"<b> <b>"]
    assert write(sink("name string", f"{TEXT}, {template}, mustache.enabled='true'"), ("<b>",)) == [b"&lt;b&gt; <b>"]


@pytest.mark.parametrize(
    ("fields", "options", "value", "cause"),
    [
        ("item string, cents int", CSV, "oar,1,250", "invalid-csv"),
        ("item string, cents int, note string", CSV, "oar,1,250,", "invalid-csv"),
        ("name string, town string", CSV, "Smith, John,", "invalid-csv"),
        ("item string, cents int", f"{CSV}, header.present='true'", "item,cents\noar,1,250", "invalid-csv"),
        ("item string, cents int", TEXT, "item:oar,cents:1,250", "invalid-text"),
        ("name string, n int", TEXT, "name:Smith, John,n:1", "invalid-text"),
        ("name string", TEXT, 'name:"Rope" is sold out', "invalid-text"),
        ("n int", TEXT, "n:1\nn:2", "invalid-text"),
    ],
)
def test_a_value_that_spills_over_a_comma_is_not_read_in_part(fields, options, value, cause):
    assert read(source(fields, options), value) == cause


FORMULAS = ["=SUM(A1:A9)", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1+1", "'=1+1", "+A1"]
NOT_FORMULAS = ["-5", "+32 470", "@ada", "-1.5e3", "+1 (555) 010-0100", "-", "a=b", "'tis", "@ada thanks!"]


@pytest.mark.parametrize("template", ["", ", map.payload='{{text}}'"])
@pytest.mark.parametrize("text", FORMULAS + NOT_FORMULAS)
def test_text_is_never_written_as_a_formula_and_is_read_back_as_it_was(text, template):
    (value,) = write(sink("text string", CSV + template), (text,))
    assert list(csv.reader([value.decode()])) == [[f"'{text}" if text in FORMULAS else text]]
    assert read(source("text string", CSV), value) == [(text,)]


def test_formulas_can_be_asked_for():
    assert write(sink("text string", f"{CSV}, escape.formulas='false'"), ("=1",)) == [b"=1"]


def test_bools_are_read_as_postgresql_copies_them():
    assert read(source("a bool, b bool", CSV), "t,f") == [(True, False)]


@pytest.mark.parametrize("word", ["null", "NULL", "nuLl"])
@pytest.mark.parametrize("payload", ["", ", map.payload='{{b}},{{s}},{{n}},{{t}}'"])
def test_base64_that_spells_null_is_quoted_and_the_bare_word_is_null(word, payload):
    fields, row = "b bytes, s string, n int, t string", (b64decode(word), word, None, AWKWARD)
    (value,) = write(sink(fields, CSV + payload), row)
    assert next(csv.reader(io.StringIO(value.decode(), newline=""))) == [word, word, "", AWKWARD]
    assert read(source(fields, CSV), value) == [row]
    assert read(source(fields, CSV), f'{word},"{word}","{word}",') == [(None, word, None, "")]


def test_a_line_of_one_empty_quoted_cell_is_a_row():
    assert read(source("b bytes", CSV), '""\n\n"null"\n') == [(None,), (b64decode("null"),)]
    assert read(source("s string", CSV), '""\n\n"a" b\n') == [("",), ('"a" b',)]
