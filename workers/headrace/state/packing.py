"""Plain data as msgpack, including the two kinds of value that msgpack alone refuses."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Final

from msgspec import msgpack

_BIG_INTEGER: Final = 1
_TEXT_WITH_SURROGATES: Final = 2


@dataclass(frozen=True)
class _Extension:
    """Stands for a `msgpack.Ext`, which can't be a dict key."""

    code: int
    data: bytes


def _from_extension(code: int, data: memoryview) -> Any:
    if code == _BIG_INTEGER:
        return int.from_bytes(data, signed=True)
    if code == _TEXT_WITH_SURROGATES:
        return str(data, "utf-8", "surrogatepass")
    raise ValueError(f"unknown msgpack extension {code}")


def _to_extension(value: Any) -> msgpack.Ext:
    if isinstance(value, _Extension):
        return msgpack.Ext(value.code, value.data)
    raise TypeError(f"a value of the Python type {type(value).__name__} can't be stored")


_encode: Final = msgpack.Encoder(enc_hook=_to_extension).encode
unpack: Final = msgpack.Decoder(ext_hook=_from_extension).decode


def pack(value: Any) -> bytes:
    try:
        return _encode(value)
    except (OverflowError, UnicodeEncodeError):
        # One odd value in one event must not make every later commit fail.
        return _encode(_extended(value))


def pack_each(values: Collection[Any]) -> list[bytes]:
    """`pack` for many values, without a Python call for each."""
    try:
        return list(map(_encode, values))
    except (OverflowError, UnicodeEncodeError):
        return list(map(pack, values))


def _extended(value: Any) -> Any:
    if isinstance(value, dict):
        return {_extended(key): _extended(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(_extended, value))
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return _Extension(_BIG_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            return _Extension(_TEXT_WITH_SURROGATES, value.encode("utf-8", "surrogatepass"))
    return value
