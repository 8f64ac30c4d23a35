"""A map of names that are remembered for a fixed time."""

from headrace.operators.structures import Map, Root
from headrace.rows import Key


def forget_due(names: Map, key: Key, root: Root, now: int) -> int | None:
    """Remove the names whose time has come, and return the next such time. They were put in order of time."""
    while oldest := next(names.items(key, root), None):
        due_ms: int = oldest[1]
        if due_ms > now:
            return due_ms
        names.remove(key, root, oldest[0])
    return None
