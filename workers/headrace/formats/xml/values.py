"""Elements as a field's value. XML has several forms for each nested type, and one that could be two is refused."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, Final

from lxml import etree

from headrace.formats.fields import from_marked_text, shown
from headrace.formats.records import BadRecord
from headrace.formats.xml.elements import attributes_of, is_nil, name_of, named, texts_of
from headrace.plan.expressions import Field

Reader = Callable[[Any], Any]

# The member of a struct that takes its element's own text.
_TEXT: Final = "value"
_BY_PATH: Final = "give the path of its items in `map.attributes`"
_AS_STRUCT: Final = "declare it a struct or an array of structs, or a string to take its XML"


def _refused(field: Field, fault: str, cure: str) -> BadRecord:
    return BadRecord("wrong-type", f"`{field.name}` {fault}: {cure}")


def nodes_reader(field: Field) -> Callable[[Sequence[Any]], Any]:
    """Reads a field from the elements or texts that were found for it. Only an array may have several."""
    read = _node_reader(field)
    item = _node_reader(Field(f"{field.name}[]", field.type.element)) if field.type.kind == "array" else None

    def convert(nodes: Sequence[Any]) -> Any:
        if item and (len(nodes) > 1 or _is_an_item(nodes[0], field)):
            return list(map(item, nodes))
        if len(nodes) > 1:
            raise BadRecord("wrong-type", f"`{field.name}` is there {len(nodes)} times, and is not an array")
        return read(nodes[0])

    return convert


def _is_an_item(node: Any, array: Field) -> bool:
    """An array is an element that is repeated, or one around its items. With one element, its content tells which."""
    if isinstance(node, str):
        return True
    if is_nil(node):
        return False
    if array.type.element.kind == "struct":
        return _is_a_struct(node, array)
    return len(node) == 0 and bool(texts_of(node) or (array.type.element.kind == "map" and attributes_of(node)))


def _is_a_struct(node: Any, array: Field) -> bool:
    """Where both the element and its children have members, the side with all of the other's and more is the item."""
    members = dict(array.type.element.members)
    own = {name for name, _ in attributes_of(node)} & members.keys()
    if _TEXT in members and texts_of(node) and not _is_json(node, "["):
        own.add(_TEXT)
    has_value = _TEXT in own or bool(named(node, _TEXT))
    inner: set[str] = set()
    suspect = None
    for child in node:
        member = members.get(name_of(child))
        held = set()
        # An item may have the name of its member, as in `<lines><item><item>oar</item></item></lines>`.
        if member is None or not (member.is_nested or texts_of(child)):
            held = {name for name in members if named(child, name)}
        if member is None and _TEXT in members and not has_value and texts_of(child):
            held.add(_TEXT)
        if held:
            inner, suspect = inner | held, child
        elif member is not None:
            own.add(name_of(child))
    if not own or own < inner:
        return False
    if inner < own:
        return True
    name = name_of(suspect)[:60]
    fault = f"could be one item, or the element around its items <{name}>"
    raise _refused(array, fault, f"declare `{name}` as a struct within the item, or {_BY_PATH}")


def _is_json(node: Any, opening: str) -> bool:
    text = (node.text or "").strip()
    return len(node) == 0 and (text.startswith(opening) or text == "null")


def _node_reader(field: Field) -> Reader:
    text = from_marked_text(field)
    nested = _NESTED[field.type.kind](field, text) if field.type.is_nested else None

    def read(node: Any) -> Any:
        if isinstance(node, str):
            return text(str(node))
        if is_nil(node):
            return None
        if nested:
            return nested(node)
        return text(etree.tostring(node, encoding="unicode", with_tail=False) if len(node) else node.text or "")

    return read


def _struct_reader(field: Field, from_json: Reader) -> Reader:
    members = [(name, nodes_reader(Field(f"{field.name}.{name}", inner))) for name, inner in field.type.members]

    def read(node: Any) -> Any:
        found = {name: named(node, name) for name, _ in members}
        if texts := texts_of(node):
            if _is_json(node, "{") and not any(found.values()):
                return from_json(node.text)
            if found.get(_TEXT) == []:
                found[_TEXT] = texts
            elif len(node) == 0:
                cure = f"a struct takes it in a member `{_TEXT}`, if no attribute has that name"
                raise _refused(field, f"has the text {shown(texts[0])}", cure)
        return [convert(found[name]) if found[name] else None for name, convert in members]

    return read


def _array_reader(field: Field, from_json: Reader) -> Reader:
    item = _node_reader(Field(f"{field.name}[]", field.type.element))

    def read(node: Any) -> Any:
        if texts_of(node):
            if len(node):
                raise _refused(field, "has text beside its items", _BY_PATH)
            return from_json(node.text)
        if len(names := sorted(set(map(name_of, node)))) > 1:
            raise _refused(field, f"holds both <{names[0]:.60}> and <{names[1]:.60}>", _BY_PATH)
        return list(map(item, node))

    return read


def _map_reader(field: Field, from_json: Reader) -> Reader:
    held = Field(f"{field.name}[]", field.type.element)
    item, items = _node_reader(held), nodes_reader(held)
    members = dict(held.type.members)

    def unknown(child: Any) -> BadRecord:
        return _refused(field, f"has an entry <{name_of(child):.60}> that is not just a key and a value", _AS_STRUCT)

    def entry(child: Any) -> tuple[str | None, Any]:
        """The key, unless that is the element's name, and the value."""
        attributes, names = dict(attributes_of(child)), list(map(name_of, child))
        key, is_entry = attributes.pop("key", None), name_of(child) == "entry"
        if key is None and "key" in names and (is_entry or ("value" in names and "key" not in members)):
            keys, values = named(child, "key"), named(child, "value")
            if attributes or texts_of(child) or len(names) != 1 + len(values) or len(keys[0]) or is_nil(keys[0]):
                raise unknown(child)
            return keys[0].text or "", items(values) if values else None
        if key is None and is_entry and (names or attributes):
            raise unknown(child)
        if "value" not in members and not texts_of(child):
            if list(attributes) == ["value"] and not names:
                return key, item(attributes["value"])
            if key is not None and names == ["value"] and not attributes and held.type.kind not in ("array", "map"):
                return key, item(child[0])
        if attributes and held.type.kind not in ("struct", "map"):
            raise unknown(child)
        if key is not None and held.type.kind == "map":
            # The inner map would take the key for an entry of its own.
            (child := deepcopy(child)).attrib.pop("key", None)
        return key, item(child)

    def read(node: Any) -> Any:
        attributes = attributes_of(node)
        if texts_of(node):
            if attributes or len(node):
                raise _refused(field, "has text beside its entries", _AS_STRUCT)
            return from_json(node.text)
        entries = list(map(entry, node))
        if attributes and any(key is not None for key, _ in entries):
            raise _refused(field, f"has the attribute `{attributes[0][0]:.60}` beside its entries", _AS_STRUCT)
        if {name for name, _ in attributes} == {"key", "value"}:
            raise _refused(field, "could be one entry, or the two entries `key` and `value`", _AS_STRUCT)
        pairs = [(name, item(text)) for name, text in attributes]
        pairs += [
            (name_of(child) if key is None else key, value) for child, (key, value) in zip(node, entries, strict=True)
        ]
        if len(found := dict(pairs)) < len(pairs):
            raise _refused(field, "has a key twice", _AS_STRUCT)
        return found

    return read


_NESTED: Final = {"struct": _struct_reader, "array": _array_reader, "map": _map_reader}
