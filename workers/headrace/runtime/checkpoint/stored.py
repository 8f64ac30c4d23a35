"""The envelope of the cluster's own formats: one byte of version, then msgpack."""

from typing import Any, Generic, TypeVar

from msgspec import MsgspecError, msgpack

from headrace.state.errors import CorruptState
from headrace.state.packing import pack, unpack

T = TypeVar("T")


def _from_extension(code: int, data: memoryview) -> Any:
    return unpack(pack(msgpack.Ext(code, bytes(data))))


class Format(Generic[T]):
    """A field may be added with a default. Any other change takes a new version."""

    def __init__(self, name: str, version: int, shape: type[T]) -> None:
        self._name = name
        self._version = bytes([version])
        self._decode = msgpack.Decoder(shape, ext_hook=_from_extension).decode

    def encode(self, value: T) -> bytes:
        return self._version + pack(value)

    def decode(self, data: bytes | None, where: str = "") -> T:
        subject = f"the {self._name} {where}".strip()
        if not data or data[:1] != self._version:
            raise CorruptState(
                f"{subject} has the unknown version 0x{(data or b'')[:1].hex()}",
                hint="if a later release of Headrace wrote it, run that release. If another program did, stop that "
                "program, then start over with `headrace reset`",
            )
        try:
            return self._decode(memoryview(data)[1:])
        except (MsgspecError, ValueError) as error:
            raise CorruptState(f"{subject} is corrupt: {error}", hint="start over with `headrace reset`") from None
