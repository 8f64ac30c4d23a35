"""SQL's functions between bytes and text."""

from base64 import b64decode, b64encode
from urllib.parse import quote, unquote

from headrace.functions.registry import Registry

ENCODINGS = Registry(title="SQL: encodings", doc="A null argument gives null.", nulls="null")

ENCODINGS.function("encode(s string) -> bytes", "Its UTF-8.")(str.encode)
ENCODINGS.function("decode(b bytes) -> string", "The text whose UTF-8 this is.")(bytes.decode)
ENCODINGS.function("to_base64(b bytes) -> string", "In base64.")(lambda data: b64encode(data).decode())
ENCODINGS.function("from_base64(s string) -> bytes", "The bytes that base64 stands for.")(
    lambda text: b64decode(text, validate=True)
)
ENCODINGS.function("hex(n long) -> string", "In hexadecimal capitals.")(lambda number: f"{number % 2**64:X}")
ENCODINGS.function("hex(s string) -> string", " ")(lambda text: text.encode().hex().upper())
ENCODINGS.function("hex(b bytes) -> string", " ")(lambda data: data.hex().upper())
ENCODINGS.function("unhex(s string) -> bytes", "The bytes that hexadecimal stands for.")(bytes.fromhex)
ENCODINGS.function("url_encode(s string) -> string", "With percent escapes.")(lambda text: quote(text, safe=""))
ENCODINGS.function("url_decode(s string) -> string", "With its percent escapes read.")(
    lambda text: unquote(text, errors="strict")
)

ENCODINGS.aliases = {"to_base64": ("base64",), "hex": ("to_hex",), "unhex": ("from_hex",)}
