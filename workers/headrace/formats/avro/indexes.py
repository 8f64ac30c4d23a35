"""Makes fastavro refuse a negative index of an enum or a union, which as Python's index would count from the end."""

from typing import Any


class _Union(list[Any]):
    """fastavro knows a union by its being a list. This one is indexed as a dict, with no call into Python."""

    __slots__ = ("__getitem__",)

    def __init__(self, branches: list[Any]) -> None:
        super().__init__(branches)
        self.__getitem__ = dict(enumerate(branches)).__getitem__  # type: ignore[assignment,method-assign]

    def __len__(self) -> int:
        """fastavro is compiled, and adds this to a negative index before it looks that up."""
        return 0

    def __bool__(self) -> bool:
        return True


def check_indexes(part: dict[str, Any]) -> None:
    """Changes one object of a parsed schema in place. The schema can't be parsed again afterwards."""
    if part.get("type") == "enum":
        part["symbols"] = dict(enumerate(part["symbols"]))
    for place in "type", "items", "values":
        if isinstance(part.get(place), list):
            part[place] = _Union(part[place])
