"""The `xml` mapper: `<events><event>...</event></events>`, or XPath in and a template out."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any, Final

from lxml import etree

from headrace.formats.options import Options
from headrace.formats.printing import cell_writer
from headrace.formats.protocol import ABSENT, Format, Mapping, Paths, Writer
from headrace.formats.records import BadRecord
from headrace.formats.templates import compile_template, one_template
from headrace.formats.xml.arithmetic import NotANumberError, exact_calculation
from headrace.formats.xml.elements import NAME, element_writer, escaper, name_of, named, parse
from headrace.formats.xml.values import nodes_reader
from headrace.functions.values import REALS
from headrace.plan.expressions import Field, Type

_OPENING: Final = re.compile(r"<?\s*([\w:.-]+)([^<>]*)>?")


def _xpath(path: str, options: Options, is_exact: bool = False) -> Callable[[Any], list[Any]]:
    """Gives elements and texts. A computed number or truth is its text."""
    pairs = (pair.strip().partition("=") for pair in (options.get("namespaces") or "").split(",") if pair.strip())
    compile = partial(etree.XPath, namespaces={prefix.strip(): uri.strip() for prefix, _, uri in pairs}, regexp=False)
    try:
        select = compile(path)
        is_number = isinstance(select(etree.Element("trial")), float)
        calculate = exact_calculation(path, compile) if is_number and is_exact else None
    except (etree.XPathError, TypeError, ValueError) as error:
        hint = "a prefix is declared in `namespaces`, as in namespaces='dt=urn:example'"
        raise options.error(f"`{path}` is not an XPath: {error}", hint) from None

    def find(element: Any) -> list[Any]:
        try:
            if calculate:
                # What is no number is left to XPath's own rules for NaN.
                with suppress(NotANumberError):
                    return [calculate(element)]
            found = select(element)
        except etree.XPathError as error:
            raise BadRecord("invalid-xml", f"the path `{path}` can't be followed: {error}") from None
        except ZeroDivisionError:
            # Zero over zero is NaN, which is a missing field.
            if (double := select(element)) != double:
                return []
            message = f"the path `{path}` divides by zero: read its parts as fields, and divide in a query"
            raise BadRecord("out-of-range", message) from None
        if isinstance(found, list):
            return [node[1] if isinstance(node, tuple) else node for node in found]
        if isinstance(found, float):
            return [] if found != found else [repr(found).removesuffix(".0")]
        return [str(found).lower() if isinstance(found, bool) else found]

    return find


def reader(options: Options, paths: Paths) -> Mapping:
    options.allow("namespaces", "enclosing.element", "enclosing.element.as.event", "fail.on.missing.attribute")
    enclosing, is_event = options.get("enclosing.element"), options.flag("enclosing.element.as.event", False)
    enclosed = None if enclosing is None else _xpath(enclosing, options)
    alone = lru_cache(maxsize=1)(deepcopy)

    def split(value: bytes) -> Sequence[Any]:
        root = parse(value)
        if enclosed is None:
            if name_of(root) != "events" or any(paths):
                return [root]
            if others := [name for name in map(name_of, root) if name != "event"]:
                raise BadRecord(
                    "invalid-xml", f"<events> holds <{others[0]:.60}>: say where events are in `enclosing.element`"
                )
            return list(root)
        if not (found := [node for node in enclosed(root) if not isinstance(node, str)]):
            raise BadRecord("missing-field", f"the enclosing element `{enclosing}` is missing")
        return found if is_event else [child for element in found for child in element]

    def finder(field: Field, path: str | None) -> Callable[[Any], list[Any]]:
        name = field.name
        if not path:
            return lambda event: named(event, name)
        find = _xpath(path, options, is_exact=field.type not in REALS)
        if enclosed and path.startswith("/"):
            # An absolute path starts at the event. Failing that, `/order/@id` may mean the document.
            return lambda event: find(alone(event)) or ([] if path.startswith("//") else find(event))
        # As in Siddhi, an event with no children is found by its own name.
        return lambda event: find(event) or ([event] if name_of(event) == path and len(event) == 0 else [])

    def getter(field: Field, path: str | None) -> Callable[[Any], Any]:
        find, convert = finder(field, path), nodes_reader(field)
        is_array = field.type.kind == "array"
        # An element that is repeated no times is not there.
        return lambda event: convert(nodes) if (nodes := find(event)) else [] if is_array else ABSENT

    getters = list(map(getter, options.fields, paths))
    return Mapping(split, getters, options.flag("fail.on.missing.attribute", True))


def _filler(field: Field, before: str, raw: bool) -> Callable[[Any], str]:
    if raw:
        return cell_writer(field.type)
    escaped = escaper(field, is_in_tag=True)
    # Nothing can be escaped inside CDATA, so the section is closed around the value.
    if before.rfind("<![CDATA[") > before.rfind("]]>"):
        return lambda value: f"]]>{escaped(value)}<![CDATA["
    return escaped


def writer(options: Options) -> Writer:
    options.allow("enclosing.element", "validate.xml", "event.grouping.enabled")
    template, validates = one_template(options), options.flag("validate.xml", False)
    enclosing = options.get("enclosing.element") or ("events" if template is None else None)
    tag = _OPENING.fullmatch(enclosing.strip()) if enclosing else None
    if enclosing and not tag:
        raise options.error(f"a sink's `enclosing.element` must be one tag, such as `<portfolio>`, not `{enclosing}`")
    opening, closing = (f"<{tag[1]}{tag[2]}>", f"</{tag[1]}>") if tag else ("", "")
    if template is not None:
        event = compile_template(template, options, "the payload", _filler)
    else:
        try:
            event = element_writer(Field("event", Type.struct((f.name, f.type) for f in options.fields)), "event")
        except ValueError as error:
            raise options.error(str(error), "rename the field, or give a `map.payload`") from None

    def group(rows: Sequence[Sequence[Any]]) -> bytes:
        value = f"{opening}{''.join(map(event, rows))}{closing}".encode()
        if validates:
            parse(value)
        return value

    return Writer(lambda row: group([row]), group if tag and options.flag("event.grouping.enabled", True) else None)


def payload(options: Options, paths: Paths) -> str | None:
    """A template for paths that are only names, with perhaps an attribute at the end."""
    enclosing = options.get("enclosing.element")
    around = (enclosing or "event").strip("/").split("/")
    if enclosing and not options.flag("enclosing.element.as.event", False):
        around.append("event")
    places = [(path or field.name).split("/") for field, path in zip(options.fields, paths, strict=True)]
    if not all(NAME.fullmatch(name.removeprefix("@")) for names in (around, *places) for name in names):
        return None
    root = event = etree.Element(around[0])
    for name in around[1:]:
        event = etree.SubElement(event, name)
    for field, names in zip(options.fields, places, strict=True):
        element = event
        for name in names:
            if name.startswith("@"):
                element.set(name[1:], f"{{{{{field.name}}}}}")
                break
            element = etree.SubElement(element, name) if (found := element.find(name)) is None else found
        else:
            element.text = f"{{{{{field.name}}}}}"
    return etree.tostring(root, encoding="unicode")


FORMAT = Format(reader, writer, payload)
