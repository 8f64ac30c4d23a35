"""Records' keys, in the format that `key.format` names."""

from collections.abc import Callable, Sequence
from typing import Any, Final

from headrace.errors import did_you_mean
from headrace.formats.fields import from_anything, shown
from headrace.formats.meanings import as_sent, for_column
from headrace.formats.options import Options
from headrace.formats.printing import json_writer, text_writer
from headrace.formats.protocol import format_of
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord, text_of
from headrace.formats.templates import PLACEHOLDER, compile_template
from headrace.plan.expressions import Field, Type
from headrace.rows import Row

# The bytes that Java's IntegerSerializer and LongSerializer write, most significant first.
WIDTHS: Final = {"int": 4, "long": 8}
# The formats that hold one value, with its type.
KEY_TYPES: Final = {"text": Type.STRING, "int": Type.INT, "long": Type.LONG}
# Of the record in a key's derived schema.
KEY_NAME: Final = "Key"
_FORMATS: Final = (*KEY_TYPES, "json", "json-schema", "avro", "protobuf")

KeyWriter = Callable[[Row], bytes | None]


def key_format(options: Options) -> str | None:
    others = sorted(options.under("key.").keys() - {"format", "fields"})
    if (name := options.get("key.format")) is None:
        if others:
            raise options.error(f"`key.{others[0]}` needs `key.format`")
        return None if options.get("key.fields") is None else "json" if "," in options.values["key.fields"] else "text"
    if (name := name.lower().replace("_", "-")) not in _FORMATS:
        hint = did_you_mean(name, _FORMATS) or f"the formats of keys are {', '.join(_FORMATS)}"
        raise options.error(f"there is no key format `{name}`", hint)
    if others and name in KEY_TYPES:
        raise options.error(f"the key format `{name}` has no option `key.{others[0]}`")
    return name


def key_fields(options: Options) -> list[int]:
    """The positions of the fields that `key.fields` names."""
    names = filter(None, map(str.strip, (options.get("key.fields") or "").split(",")))
    positions = [options.position(name, "`key.fields`") for name in names]
    if len(positions) > 1 and (name := key_format(options)) in KEY_TYPES:
        raise options.error(f"the key format `{name}` holds one field", "for several, use json, avro or protobuf")
    return positions


def key_reader(options: Options, name: str) -> Callable[[bytes], Any]:
    """Reads a key in the format `name` as Python data, with a dict for a record."""
    if name in KEY_TYPES:
        read = text_of if name == "text" else _whole_number_reader(name)
    else:
        own = options.for_key(name, ())
        document = format_of(own).document
        assert document
        read = document(own)

    def checked(key: bytes) -> Any:
        if len(key) > MAX_RECORD_BYTES:
            raise BadRecord("too-large", f"the key has {len(key):,} bytes, over the limit of {MAX_RECORD_BYTES:,}")
        try:
            return read(key)
        except BadRecord as error:
            raise BadRecord("bad-key", f"the key can't be read as {name}: {error.message}", error.hint) from None

    return checked


def _whole_number_reader(name: str) -> Callable[[bytes], int]:
    def read(key: bytes) -> int:
        if len(key) != WIDTHS[name]:
            raise BadRecord("bad-key", f"it has {len(key)} bytes, not {WIDTHS[name]}")
        return int.from_bytes(key, signed=True)

    return read


def _converter(field: Field) -> Callable[[Any], Any]:
    convert = from_anything(field)
    return lambda value: convert(for_column(value, field))


def column_reader(field: Field, names: Sequence[str], is_alone: bool) -> Callable[[Any], Any]:
    """Takes a field from a key's data: the first member of these names or, for a key of one field, the key itself."""
    convert = _converter(field)

    def read(key: Any) -> Any:
        if isinstance(key, dict):
            for name in names:
                if name in key:
                    return convert(key[name])
        if is_alone and (field.type.is_nested or not isinstance(key, dict | list)):
            return convert(key)
        found = (
            f"it holds {', '.join(map(shown, list(key)[:5]))}"
            if isinstance(key, dict)
            else f"it is {shown(as_sent(key))}"
        )
        raise BadRecord("missing-field", f"the key must hold `{field.name}`; {found}")

    return read


def whole_key_reader(field: Field) -> Callable[[Any], Any]:
    """For `trp:key`. A record with one member stands for that member, since Protobuf has no other way to say it."""
    convert = _converter(field)
    if field.type.is_nested or field.type is Type.OBJECT:
        return convert
    return lambda key: convert(next(iter(key.values())) if isinstance(key, dict) and len(key) == 1 else key)


def key_writer(options: Options, subject: str) -> KeyWriter | None:
    """None if the sink sets no key. `key` gives a value by itself, and `key.fields` a record."""
    name, written, positions = key_format(options), options.get("key"), key_fields(options)
    if written is not None and positions:
        raise options.error("a sink takes `key` or `key.fields`, and not both")
    if written is not None and name in (None, "text"):
        return text_template(written, options, "`key`", may_be_a_field=True)
    if name is None:
        return None
    if written is not None:
        parts = [PLACEHOLDER.sub(r"\1\2", part).strip() for part in written.split(",")]
        positions = [options.position(part, "`key`") for part in parts]
    if not positions or (len(positions) > 1 and name in KEY_TYPES):
        raise options.error(f"say which field the {name} key holds", "add key='field'")
    fields = [options.fields[position] for position in positions]
    if name == "text":
        return text_template(fields[0].name, options, "`key.fields`", may_be_a_field=True)
    is_bare = name in WIDTHS or (written is not None and len(fields) == 1)
    if name in WIDTHS:
        write = _whole_number_writer(options, fields[0], name)
    elif is_bare and name == "json":
        write = _bare_json_writer(fields[0])
    else:
        own = options.for_key(name, fields)
        own.is_bare = is_bare
        own.values = {"schema.subject": subject, "default.name": KEY_NAME, **own.values}
        write = format_of(own).writer(own).one
    if is_bare:
        return lambda row: None if (value := row[positions[0]]) is None else write((value,))
    return lambda row: write([row[position] for position in positions])


def _bare_json_writer(field: Field) -> Callable[[Sequence[Any]], bytes]:
    write = json_writer(field.type)
    return lambda values: write(values[0]).encode()


def _whole_number_writer(options: Options, field: Field, name: str) -> Callable[[Sequence[Any]], bytes]:
    if field.type not in (Type.INT, Type.LONG):
        raise options.error(f"the key format `{name}` needs an int or a long, and `{field.name}` is {field.type.value}")

    def write(values: Sequence[int]) -> bytes:
        try:
            return values[0].to_bytes(WIDTHS[name], signed=True)
        except OverflowError:
            raise BadRecord("unwritable", f"`{field.name}` holds {values[0]}, which does not fit an int key") from None

    return write


def text_template(template: str, options: Options, used_in: str, may_be_a_field: bool = False) -> KeyWriter:
    """For a key or a header. A template that is one field alone gives null for null, and bytes as they are."""
    if (position := lone_field(template, options, used_in, may_be_a_field)) is not None:
        write = text_writer(options.fields[position].type)
        return lambda row: (
            v.encode() if type(v := row[position]) is str else v if v is None or type(v) is bytes else write(v).encode()
        )
    fill = compile_template(template, options, used_in)
    return lambda row: fill(row).encode()


def lone_field(template: str, options: Options, used_in: str, may_be_a_field: bool) -> int | None:
    """The position of the field, if the template is just that."""
    alone = PLACEHOLDER.fullmatch(template)
    if alone or (may_be_a_field and any(field.name == template for field in options.fields)):
        return options.position(alone[1] or alone[2] if alone else template, used_in)
    return None
