"""Plain data as msgpack, including the values that msgpack alone refuses."""

from collections.abc import Collection, Iterable
from typing import Any, Final

from msgspec import Struct, msgpack, structs

from headrace.state.nan import MINUS_NAN, NAN, OrderedNan

_BIG_INTEGER: Final = 1
_TEXT_WITH_SURROGATES: Final = 2
# A dict as a list of pairs, since an extension can't be a map's key.
_PAIRS: Final = 3
_ORDERED_NAN: Final = 4


def _from_extension(code: int, data: memoryview) -> Any:
    if code == _BIG_INTEGER:
        return int.from_bytes(data, signed=True)
    if code == _TEXT_WITH_SURROGATES:
        return str(data, "utf-8", "surrogatepass")
    if code == _PAIRS:
        return {hashable(key): item for key, item in unpack(data)}
    if code == _ORDERED_NAN:
        return MINUS_NAN if data[0] else NAN
    raise ValueError(f"unknown msgpack extension {code}")


def _to_extension(value: Any) -> Any:
    if type(value) is OrderedNan:
        return msgpack.Ext(_ORDERED_NAN, bytes([value is MINUS_NAN]))
    raise TypeError(f"Encoding objects of type {type(value).__name__} is unsupported")


_encoder: Final = msgpack.Encoder(enc_hook=_to_extension)
# These raise for an odd value. The second takes a bytearray too, and packs in place of what that holds, or spoils it.
pack_usual: Final = _encoder.encode
pack_usual_into: Final = _encoder.encode_into
ODD_VALUE: Final = (OverflowError, UnicodeEncodeError)
unpack: Final = msgpack.Decoder(ext_hook=_from_extension).decode


def pack(value: Any) -> bytes:
    try:
        return pack_usual(value)
    except ODD_VALUE:
        # One odd value in one event must not make every later commit fail.
        return pack_usual(_extended(value))


def pack_each(values: Collection[Any]) -> list[bytes]:
    """`pack` for many values, without a Python call for each."""
    try:
        return list(map(pack_usual, values))
    except ODD_VALUE:
        return list(map(pack, values))


def pack_entries(entries: Collection[Any]) -> Iterable[bytes | bytearray]:
    """`pack_each` for a space's entries, some of which may be packed already."""
    if bytearray not in map(type, entries):
        return pack_each(entries)
    return [entry if type(entry) is bytearray else pack(entry) for entry in entries]


def unpacked(entry: Any) -> Any:
    """A space's entry as plain data."""
    return unpack(entry) if type(entry) is bytearray else entry


def pack_items(values: list[Any]) -> bytes:
    """Fewer than 65,536 values with no array around them, so that more can be appended."""
    return pack(values)[1 if len(values) < 16 else 3 :]


def unpack_items(data: bytes, count: int) -> list[Any]:
    values: list[Any] = unpack(b"\xdc" + count.to_bytes(2) + data)
    return values


def hashable(value: Any) -> Any:
    """An unpacked key or address, with its tuples back."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def _is_plain(value: Any) -> bool:
    try:
        pack_usual(value)
    except ODD_VALUE:
        return False
    return True


def _extended(value: Any) -> Any:
    if isinstance(value, Struct):
        # Only the fields that need it, since a typed decoder takes an extension only where any value may stand.
        odd = {name: _extended(item) for name, item in structs.asdict(value).items() if not _is_plain(item)}
        return structs.replace(value, **odd)
    if isinstance(value, dict):
        return msgpack.Ext(_PAIRS, pack(list(value.items())))
    if isinstance(value, list | tuple):
        return list(map(_extended, value))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return msgpack.Ext(_BIG_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return msgpack.Ext(_TEXT_WITH_SURROGATES, value.encode("utf-8", "surrogatepass"))
    return value
