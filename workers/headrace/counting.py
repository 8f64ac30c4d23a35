"""Positions in a batch. `range` makes a new object of each number above 256, which a pass over a batch would feel."""

from typing import Final

_NUMBERS: Final = list(range(2**15))


def counted(start: int, end: int) -> list[int]:
    return _NUMBERS[start:end] if end <= len(_NUMBERS) else list(range(start, end))
