from xml.etree import ElementTree

import pytest

from tests.formats.records import read, record, sink, source, write

XML = "map.type='xml'"
ORDER = '<order id="7" xmlns:p="urn:p"><line><p:item>oar</p:item><n>1</n></line>'
ORDER += "<line><p:item>rope</p:item><n>2</n></line></order>"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("<events><event><n>1</n><s>a</s></event><event><s/><n> 2 </n></event></events>", [("a", 1), ("", 2)]),
        ('<events><event><s xsi:nil="true"/><n>1</n></event></events>', [(None, 1)]),
        ('<sale xmlns="urn:x" n="1"><s>a<!-- b -->&amp;<![CDATA[<c>]]></s></sale>', [("a&<c>", 1)]),
        ('\n<?xml version="1.0" encoding="ISO-8859-1"?><e><s>é</s><n>1</n></e>'.encode("latin-1"), [("é", 1)]),
        ("<!DOCTYPE e><e><s><b>a</b></s><n>1</n></e>", [("<s><b>a</b></s>", 1)]),
        ("<e><s>a</s><n>1</n><n>2</n></e>", "wrong-type"),
        ("<e><s>a</s><n>1<b/>250</n></e>", "wrong-type"),
        ("<events><sale><s>a</s><n>1</n></sale></events>", "invalid-xml"),
        ("<e><s>a</s></e>", "missing-field"),
        ("<e>" * 10_000, "invalid-xml"),
        ('<!DOCTYPE e [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><e n="1" s="&b;"/>', "invalid-xml"),
        ('<!DOCTYPE e SYSTEM "e.dtd"><e n="1" s="a&b;"/>', "invalid-xml"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_fields_are_found_by_name(value, expected):
    assert read(source("s string, n int", XML), value) == expected


def test_an_external_entity_is_not_read(tmp_path):
    (file := tmp_path / "secret").write_text("secret")
    value = f'<!DOCTYPE e [<!ENTITY a SYSTEM "{file.as_uri()}">]><e><s>&a;</s></e>'
    assert read(source("s string", XML), value) == "invalid-xml"


@pytest.mark.parametrize("enclosing", ["'//order'", "'/order/line', enclosing.element.as.event='true'"])
@pytest.mark.parametrize("count", ["n", "//n", "/line/n", "n * 1"])
def test_paths_start_at_each_event(enclosing, count):
    paths = f"map.attributes=\"id='/order/@id', item='q:item', n='{count}'\""
    reader = source(
        "id int, item string, n int", f"{XML}, namespaces='q=urn:p', enclosing.element={enclosing}, {paths}"
    )
    assert read(reader, ORDER) == [(7, "oar", 1), (7, "rope", 2)]


def test_a_repeated_element_is_an_array():
    reader = source("line array<struct<item string, n int>>", XML)
    assert read(reader, ORDER) == [([["oar", 1], ["rope", 2]],)]
    assert read(reader, "<order><line><item>oar</item></line></order>") == [([["oar", None]],)]


LINES, MAP = "array<struct<id int, sku string>>", "map<string, string>"
PRICE = "struct<currency string, value decimal(9,2)>"


@pytest.mark.parametrize(
    ("type", "element", "expected"),
    [
        (LINES, '<x id="9"><line id="1" sku="a"/><line id="2" sku="b"/></x>', [[1, "a"], [2, "b"]]),
        (LINES, '<x id="9"><line><id>1</id><sku>a</sku></line></x>', [[1, "a"]]),
        (LINES, '<x id="1" sku="a"><discount id="3"/></x>', [[1, "a"]]),
        (LINES, '<x><sku id="3">a</sku><note>b</note></x>', [[None, "a"]]),
        (LINES, '<x><sku id="1" sku="a"/></x>', [[1, "a"]]),
        (LINES, "<x><sku><sku>a</sku></sku></x>", [[None, "a"]]),
        (LINES, "<x/>", []),
        ("array<string>", "<x><tag>a</tag><tag>b</tag></x>", ["a", "b"]),
        (f"array<{MAP}>", '<x a="1"/>', [{"a": "1"}]),
        (MAP, '<x><entry key="a" value="1"/><entry key="b">2</entry></x>', {"a": "1", "b": "2"}),
        (MAP, '<x><entry key="a"><value>1</value></entry></x>', {"a": "1"}),
        (MAP, '<x a="1" b="2"/>', {"a": "1", "b": "2"}),
        (MAP, '<x a="1"><b>2</b><c value="3"/></x>', {"a": "1", "b": "2", "c": "3"}),
        (MAP, "<x><entry><key>a</key><value>1</value></entry><entry><key>b</key></entry></x>", {"a": "1", "b": None}),
        (MAP, '<x>{"a": "1"}</x>', {"a": "1"}),
        ("map<string, int[]>", "<x><e><key>a</key><value>1</value><value>2</value></e></x>", {"a": [1, 2]}),
        (f"map<string, {MAP}>", '<x><entry key="a"><entry key="b">1</entry></entry></x>', {"a": {"b": "1"}}),
        (f"map<string, {PRICE}>", '<x><entry key="a" currency="EUR">1</entry></x>', {"a": ["EUR", 100]}),
        (PRICE, '<x currency="EUR">12.50</x>', ["EUR", 1250]),
        (PRICE, '<x currency="EUR"/>', ["EUR", None]),
        (PRICE, "<x>12.50</x>", [None, 1250]),
        (PRICE, '<x>{"currency": "EUR"}</x>', ["EUR", None]),
        (f"array<{PRICE}>", '<x currency="EUR">12.50</x>', [["EUR", 1250]]),
        (f"array<{PRICE}>", '<x><price currency="EUR">12.50</price></x>', [["EUR", 1250]]),
        (f"array<{PRICE}>", "<x><value>1</value><note>a</note></x>", [[None, 100]]),
    ],
)
def test_the_usual_forms_of_a_nested_value_are_read(type, element, expected):
    assert read(source(f"x {type}", XML), f"<o>{element}</o>") == [(expected,)]


@pytest.mark.parametrize(
    ("type", "element", "cure"),
    [
        (LINES, '<x id="9"><line id="1"/><line id="2"/></x>', "map.attributes"),
        (LINES, '<x id="9"><line sku="a"/></x>', "declare `line`"),
        (LINES, '<x><id>9</id><line id="1" sku="a"/></x>', "map.attributes"),
        ("array<string>", "<x><count>1</count><tag>a</tag></x>", "map.attributes"),
        ("array<string>", "<x>a<tag>b</tag></x>", "map.attributes"),
        (MAP, '<x><property name="a">1</property></x>', "array of structs"),
        (MAP, '<x><entry key="a" value="1">2</entry></x>', "array of structs"),
        (MAP, "<x><entry><string>a</string><string>1</string></entry></x>", "array of structs"),
        (MAP, "<x><entry><key>a</key><value>1</value><unit>m</unit></entry></x>", "array of structs"),
        (MAP, '<x size="1"><entry key="a">1</entry></x>', "array of structs"),
        (MAP, '<x key="a" value="1"/>', "array of structs"),
        (MAP, '<x a="1"><a>2</a></x>', "array of structs"),
        ("struct<currency string, amount double>", '<x currency="EUR">12.50</x>', "member `value`"),
    ],
)
def test_a_form_that_would_be_read_in_part_is_refused_with_its_cure(type, element, cure):
    (error,), _ = source(f"x {type}", XML).decode_batch([record(f"<o>{element}</o>")])
    assert error.message.startswith("`x` ")
    assert cure in error.message


def test_a_path_says_which_elements_are_the_items():
    reader = source(f"lines {LINES}", f"{XML}, map.attributes.lines='lines/line'")
    assert read(reader, '<o><lines id="9"><line id="1"/></lines></o>') == [([[1, None]],)]
    assert read(reader, '<o><lines id="9"/></o>') == [([],)]


def test_a_chunk_is_one_document():
    expected = b"<events><event><n>1</n></event><event><n>2</n></event></events>"
    assert write(sink("n int", XML), (1,), (2,)) == [expected]


def test_text_cannot_break_out_of_a_template():
    template = "map.payload='<a b=\"{{s}}\"><c>{{s}}</c><d><![CDATA[]]{{s}}>]]></d></a>', enclosing.element='<all>'"
    hostile = '>"/><x>&amp;\n]]'
    value, refused = write(sink("s string", f"{XML}, {template}"), (hostile,), ("\0",))
    (element,) = ElementTree.fromstring(value)
    assert [element.get("b"), *(child.text for child in element)] == [hostile, hostile, f"]]{hostile}>"]
    assert refused == "unwritable"


@pytest.mark.parametrize(
    ("type", "path", "numbers", "expected"),
    [
        ("decimal(9,2)", "sum(p)", "0.10 0.20", 30),
        ("decimal(20,2)", "sum(p)", "90071992547409.93 0.01", 9007199254740994),
        ("decimal(9,2)", "sum(p/@n) - p[1]", "0.10 0.20", 20),
        ("decimal(9,2)", "p[1] * p[2]", "19.99 3", 5997),
        ("decimal(9,2)", "round(p * 100) div 100", "1.005", 101),
        ("decimal(9,2)", "p div 3", "1", "out-of-range"),
        ("decimal(20,16)", "p div 3", "20", 66666666666666667),
        ("long", "sum(p)", "9007199254740993 2", 9007199254740995),
        ("long", "sum(p)", "10000000000000000", 10**16),
        ("long", "sum(p)", "", 0),
        ("long", "number(p)", "9007199254740993", 9007199254740993),
        ("long", "floor(p * 100)", "19.99", 1999),
        ("long", "p div 3", str(3 * 2**53 + 1), "wrong-type"),
        ("long", "p div 0", "1", "out-of-range"),
        ("long", "p div 0", "0", "missing-field"),
        ("long", "sum(p)", "1 x", "missing-field"),
        ("long", "sum(p)", "1e999999999", "wrong-type"),
        ("string", "sum(p)", "0.1 0.2", "0.3"),
        ("double", "sum(p)", "0.1 0.2", 0.1 + 0.2),
    ],
)
def test_a_path_calculates_exactly(type, path, numbers, expected):
    value = "<o>" + "".join(f'<p n="{n}">{n}</p>' for n in numbers.split()) + "</o>"
    found = read(source(f"x {type}", f"{XML}, map.attributes.x='{path}'"), value)
    assert (found if isinstance(found, str) else found[0][0]) == expected


@pytest.mark.parametrize(
    "path",
    [
        "a - b - 1",
        "a-b -1",
        "a div b div 2",
        "1+a*b",
        "(1 + a) * (b - 1)",
        "-a mod 4",
        "a - -b",
        "number(a mod 4 != 0)",
        "b * (a - a != 0)",
        "a * -b",
        "* * *",
        "div div div",
        "sum(*) * count(./*)",
        "sum(q:*) * @* + q:c*2",
        "sum(a | b)",
        "sum(*[. * 2 > 5]) + .5",
        "(a | b)[2] + child::* * 1e1",
        "(a > b) + (a != b) + (a <= 1 or b + 1 = 3)",
        'string-length("a - (b") - 1',
        'number(translate(a, "6", "7")) + a/text()',
        "round(-2.5) + ceiling(-a div 4) + floor(a div 4)",
        "a/.. mod 7",
        "a[1]/. * 2",
        "number()",
    ],
)
def test_a_calculation_is_parsed_as_xpath_parses_it(path):
    value = '<o n="3" xmlns:q="urn:q"><a>6</a><b>2</b><a-b>9</a-b><div>4</div><q:c>5</q:c></o>'
    options = f"{XML}, namespaces='q=urn:q', map.attributes.x='{path}'"
    [(exact,)], [(double,)] = (read(source(f"x {type}", options), value) for type in ("string", "double"))
    assert float(exact) == double
