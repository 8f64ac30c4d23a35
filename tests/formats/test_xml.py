from xml.etree import ElementTree

import pytest

from tests.formats.records import read, sink, source, write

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
