"""Columns for XML."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Final

from headrace.discovery.delimited import cell_type
from headrace.discovery.documents import shape_of
from headrace.discovery.shapes import cell_value
from headrace.discovery.source import Column, Inferred
from headrace.formats.records import BadRecord
from headrace.formats.xml.elements import name_of, parse
from headrace.language.types import MAX_TYPE_DEPTH, Type

_XSI: Final = "{http://www.w3.org/2001/XMLSchema-instance}"


class _Group:
    """All nodes of one name under some parents. A node is an element, or an attribute's text."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.parents = 0
        self.is_repeated = False


def _attributes(element: Any) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items() if not key.startswith(_XSI)}


def _has_text(element: Any) -> bool:
    return any(text and text.strip() for text in (element.text, *(child.tail for child in element)))


def _groups(parents: Sequence[Any]) -> dict[str, _Group]:
    """Attributes are named with `@`."""
    groups: dict[str, _Group] = defaultdict(_Group)
    for parent in parents:
        own: dict[str, list[Any]] = {f"@{name}": [value] for name, value in _attributes(parent).items()}
        for child in parent:
            own.setdefault(name_of(child), []).append(child)
        for name, nodes in own.items():
            groups[name].nodes += nodes
            groups[name].parents += 1
            groups[name].is_repeated |= len(nodes) > 1
    return groups


def _text_type(name: str, nodes: Sequence[Any]) -> Type:
    return cell_type(name, shape_of(cell_value(node if isinstance(node, str) else node.text or "") for node in nodes))


def _type(name: str, group: _Group, depth: int) -> Type | None:
    """None for text beside attributes, since one value can't hold both."""
    elements = [node for node in group.nodes if not isinstance(node, str)]
    inner, type = _groups(elements), None
    has_children = any(map(len, elements))
    if not inner:
        type = _text_type(name, group.nodes)
    elif not any(map(_has_text, elements)) and depth + 2 < MAX_TYPE_DEPTH:
        members = {own.lstrip("@"): _type(own, nodes, depth + 2) for own, nodes in inner.items()}
        typed = [(own, found) for own, found in members.items() if found]
        type = Type.struct(typed) if len(typed) == len(inner) else None
    # A string takes an element with children as its XML.
    if type is None and has_children and all(len(one) or not _attributes(one) for one in elements):
        # An array would take a lone element with children for the one around its items.
        return None if group.is_repeated else Type.STRING
    return type and (Type.array(type) if group.is_repeated else type)


def infer_xml(values: Sequence[bytes]) -> Inferred:
    inferred, roots = Inferred("xml"), []
    for value in values:
        with suppress(BadRecord):
            roots.append(parse(value))
    is_wrapped = [name_of(root) == "events" and all(name_of(one) == "event" for one in root) for root in roots]
    events = [one for root, wraps in zip(roots, is_wrapped, strict=True) for one in (root if wraps else [root])]
    groups = _groups(events)
    for name, group in groups.items():
        inferred.columns += _columns(name, group, groups, inferred)
    if any(map(_has_text, events)) or not inferred.columns:
        inferred.columns.append(Column(inferred.unused_name("value"), Type.STRING, "."))
    if any(column.path for column in inferred.columns) and roots and all(is_wrapped):
        inferred.options["enclosing.element"] = "/*"
    if any(group.parents < len(events) for group in groups.values()) or any(one.path for one in inferred.columns):
        inferred.options["fail.on.missing.attribute"] = "false"
    return inferred


def _columns(name: str, group: _Group, groups: dict[str, _Group], inferred: Inferred) -> list[Column]:
    plain = name.lstrip("@")
    path = f"{'@' * name.startswith('@')}*[local-name()='{plain}']"
    if type := _type(name, group, 1):
        # The name alone would find either.
        if plain in groups and f"@{plain}" in groups:
            return [Column(plain if name == plain else f"{plain}_attribute", type, path)]
        return [Column(plain, type)]
    if any(map(len, group.nodes)):
        return [Column(inferred.unused_name(f"{plain}_xml"), Type.STRING, ".", "the whole event, as XML")]
    # Such as <price currency="EUR">12.50</price>.
    parts = {name: (group.nodes, None)} | {
        f"{name}_{own[1:]}": (inner.nodes, f"{path}/@*[local-name()='{own[1:]}']")
        for own, inner in _groups(group.nodes).items()
    }
    columns = []
    for own, (nodes, where) in parts.items():
        type, own = _text_type(own, nodes), f"_{own}" if where and own in groups else own
        columns.append(Column(own, Type.array(type) if group.is_repeated else type, where))
    return columns
