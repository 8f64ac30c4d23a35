"""JSON text to data and back, for every format that holds some. A number keeps the digits that it was written with."""

import json
import math
import re
from contextlib import suppress
from typing import Any, Final

import msgspec

from headrace.formats.records import MAX_NESTING, BadRecord

# In MessagePack, a double whose exponent is all ones.
_PACKED_NON_FINITE: Final = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")


class Number(float):
    """A real that Python would print with other digits, such as 12.50. It remembers its own."""

    __slots__ = ("text",)
    text: str

    def __str__(self) -> str:
        return self.text


def number(text: str) -> float:
    """`str` of the result is `text` again."""
    if repr(real := float(text)) == text:
        return real
    written = Number(real)
    written.text = text
    return written


def _with_own_digits(value: Any) -> Any:
    if type(value) is not Number:
        raise TypeError(f"JSON can't hold a {type(value).__name__}")
    if not value.text[-1].isdigit():
        raise ValueError(f"JSON has no {value.text}")
    return msgspec.Raw(value.text)


_decode = msgspec.json.Decoder(float_hook=number).decode
to_json = msgspec.json.Encoder(enc_hook=_with_own_digits).encode


def non_finite_in(value: Any) -> float | None:
    """The first NaN or infinity, at any depth."""
    if isinstance(value, float):
        return None if math.isfinite(value) else value
    if not isinstance(value, list | tuple | dict):
        return None
    # Packing is many times quicker than a walk, and mostly shows that there is none.
    with suppress(OverflowError, TypeError, ValueError):
        if not _PACKED_NON_FINITE.search(msgspec.msgpack.encode(value)):
            return None
    return next(filter(None, map(non_finite_in, value.values() if isinstance(value, dict) else value)), None)


def parse(text: str) -> Any:
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            # Producers write NaN, and cut text in the middle of a character. Only a field that reads one must fail.
            text.encode()
            return json.loads(text, parse_float=number, parse_constant=number)
    except json.JSONDecodeError as error:
        raise BadRecord(
            "invalid-json", f"invalid JSON: {error.msg.removesuffix(' at')} at character {error.pos}"
        ) from None
    except UnicodeError:
        raise BadRecord("invalid-utf8", "the text is not valid UTF-8") from None
    except ValueError:
        raise BadRecord("out-of-range", "the JSON holds a number of thousands of digits") from None
    except RecursionError:
        raise BadRecord("too-deep", f"the JSON is nested more than {MAX_NESTING} levels deep") from None
