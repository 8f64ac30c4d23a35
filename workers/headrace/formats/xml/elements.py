"""XML text to elements, and values to elements."""

import re
from collections.abc import Callable
from typing import Any, Final

from lxml import etree

from headrace.formats.printing import cell_writer
from headrace.formats.records import BadRecord
from headrace.plan.expressions import Field, Type

_XSI: Final = "http://www.w3.org/2001/XMLSchema-instance"
_NIL: Final = f' xmlns:xsi="{_XSI}" xsi:nil="true"/>'
_FIRST_TAG: Final = re.compile(rb"<[A-Za-z_][^\s/>]*+")
_NOT_IN_XML: Final = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# A parser turns a bare carriage return into a line feed, and in an attribute any of the three into a space.
_IN_TEXT: Final = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_IN_TAG: Final = _IN_TEXT | str.maketrans({'"': "&quot;", "'": "&apos;", "\n": "&#10;", "\t": "&#9;"})
NAME: Final = re.compile(r"[^\W\d][\w.-]*")


def parse(data: bytes) -> Any:
    """Nothing is fetched, and a document that declares or uses an entity of its own is refused."""
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    # Siddhi marks a null with this prefix, and does not declare it.
    if b" xsi:nil" in data and b"xmlns:xsi" not in data:
        data = _FIRST_TAG.sub(rb'\g<0> xmlns:xsi="%s"' % _XSI.encode(), data, count=1)
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except (etree.XMLSyntaxError, ValueError, LookupError) as error:
        raise BadRecord("invalid-xml", f"invalid XML: {error!s:.200}") from None
    declared: Any = root.getroottree().docinfo.internalDTD
    if declared is not None and (declared.entities() or len(parser.error_log)):
        raise BadRecord("invalid-xml", "the XML declares or uses an entity, and entities are never expanded")
    return root


def name_of(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def named(element: Any, name: str) -> list[Any]:
    """The children of that name in any namespace, or else the attribute."""
    found = [child for child in element if name_of(child) == name]
    return found or [value for key, value in element.items() if key.rpartition("}")[2] == name]


def is_nil(node: Any) -> bool:
    return not isinstance(node, str) and node.get(f"{{{_XSI}}}nil") in ("true", "1")


def attributes_of(element: Any) -> list[tuple[str, str]]:
    """Those that hold data, which `xsi:type` and the like do not."""
    return [(key.rpartition("}")[2], value) for key, value in element.items() if _XSI not in key]


def texts_of(element: Any) -> list[str]:
    """Its own texts, before and between its children, that are not blank."""
    return [text for text in (element.text, *(child.tail for child in element)) if text and not text.isspace()]


def escaper(field: Field, is_in_tag: bool = False) -> Callable[[Any], str]:
    text, table = cell_writer(field.type), _IN_TAG if is_in_tag else _IN_TEXT
    return lambda value: _allowed(field, text(value)).translate(table)


def _allowed(field: Field, text: str) -> str:
    if found := _NOT_IN_XML.search(text):
        raise BadRecord("unwritable", f"`{field.name}` holds the character U+{ord(found[0]):04X}, which XML can't")
    return text


def element_writer(field: Field, tag: str) -> Callable[..., str]:
    """The result takes a value, and optionally the text of the element's attributes."""
    type = field.type
    content: Callable[[Any], str] = escaper(field)
    if not NAME.fullmatch(tag):
        raise ValueError(f"`{tag}` can't be the name of an XML element")
    if type.kind == "struct":
        members = [element_writer(Field(name, inner), name) for name, inner in type.members]
        content = lambda held: "".join([write(v) for write, v in zip(members, held, strict=False)])  # noqa: E731
    elif type.kind == "array":
        name = "item"
        while name in dict(type.element.members):
            name += "_"
        item = element_writer(Field(field.name, type.element), name)
        content = lambda held: "".join(map(item, held))  # noqa: E731
    elif type.kind == "map":
        entry, key = (
            element_writer(Field(field.name, type.element), "entry"),
            escaper(Field(field.name, Type.STRING), True),
        )
        content = lambda held: "".join([entry(v, f' key="{key(name)}"') for name, v in held.items()])  # noqa: E731
    return lambda value, more="": f"<{tag}{more}{_NIL}" if value is None else f"<{tag}{more}>{content(value)}</{tag}>"
