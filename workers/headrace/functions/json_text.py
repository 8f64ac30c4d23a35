"""JSON text to values and back, for functions and aggregators."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from headrace.errors import RowError
from headrace.functions.limits import MAX_NESTING
from headrace.functions.objects import storable

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode

# The language has no escapes in its strings, so programs write JSON with single quotes or bare keys.
_RELAXED = re.compile(
    r""""(?:[^"\\]|\\.)*+"?|'(?P<quoted>(?:[^'\\]|\\.)*+)(?P<closed>')?|(?P<word>[\w$]++)(?P<key>\s*+:)?""", re.DOTALL
)
_REMEMBERED_TEXTS = 8
_LONG_NUMBER = re.compile(r"\d[\d.]{15}", re.ASCII)
_LONG_DIGITS = re.compile(r"\d{19}", re.ASCII)


def _strictly(token: re.Match[str]) -> str:
    if token["closed"]:
        body = re.sub(r"""(?s)\\.|\"""", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), token["quoted"])
        return f'"{body}"'
    return f'"{token["word"]}":' if token["key"] else token[0]


class _Parsed(dict[str, Any]):
    """Several calls on one row mostly read the same text, and nothing edits a value in place."""

    def __missing__(self, text: str) -> Any:
        try:
            value = _decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            try:
                value = _decode(_RELAXED.sub(_strictly, text))
            except (msgspec.DecodeError, RecursionError):
                raise RowError(f"the text is not valid JSON ({error})") from None
        if len(self) >= _REMEMBERED_TEXTS:
            self.clear()
        self[text] = value
        return value


_parsed = _Parsed()
# For reading. What goes into an object field comes from `parse_storable`.
parse = _parsed.__getitem__


class _Written(float):
    """A real that is written out with the digits that it was read with."""

    text: str

    def __str__(self) -> str:
        return self.text


def _as_written(text: str) -> _Written:
    real = _Written(text)
    real.text = text
    return real


_decode_as_written = msgspec.json.Decoder(float_hook=_as_written).decode
_encode_as_written = msgspec.json.Encoder(enc_hook=lambda real: msgspec.Raw(real.text)).encode


@lru_cache(maxsize=_REMEMBERED_TEXTS)
def parse_as_written(text: str) -> Any:
    """Valid JSON, with reals that keep their digits for `str` and `write_as_written`."""
    try:
        return _decode_as_written(text)
    except msgspec.DecodeError:
        return _decode_as_written(_RELAXED.sub(_strictly, text))


def has_long_number(text: str) -> bool:
    """Whether a double might lose digits of it."""
    return _LONG_NUMBER.search(text) is not None


def write_as_written(value: Any) -> str:
    return _encode_as_written(value).decode()


def write_parts(parts: list[Any]) -> list[tuple[str]]:
    """Each as text, for parts of what `parse` gave. They are about to be read, which then needs no parsing."""
    if len(_parsed) >= _REMEMBERED_TEXTS:
        _parsed.clear()
    texts = []
    for part in parts:
        _parsed[text := _encode(part).decode()] = part
        texts.append((text,))
    return texts


@lru_cache(maxsize=8)
def parse_storable(text: str) -> Any:
    if _LONG_DIGITS.search(text) or (len(text) > MAX_NESTING and text.count("[") + text.count("{") > MAX_NESTING):
        return storable(parse(text))
    return parse(text)


def write(value: Any) -> str:
    return _encode(value).decode()
