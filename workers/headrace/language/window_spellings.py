"""How to write the time windows that Flink, ksqlDB and others spell differently."""

from typing import Final

_TUMBLE: Final = "TUMBLE(T, at, INTERVAL '1' MINUTE)", "WINDOW TUMBLING_TIME(1 min)"
_HOP: Final = "HOP(T, at, INTERVAL '1' MINUTE, INTERVAL '1' HOUR)", "WINDOW SLIDING_TIME(1 hour)"
_SESSION: Final = "SESSION(T, at, INTERVAL '30' MINUTE, user_id)", "WINDOW SESSION(30 min, user_id)"
# By a name from any dialect: the window in a view, and the nearest in an event query.
_WINDOWS: Final = {"tumble": _TUMBLE, "tumbling": _TUMBLE, "hop": _HOP, "hopping": _HOP, "session": _SESSION}


def in_view(name: str) -> str:
    return _WINDOWS[name][0]


def window_hint(name: str) -> str | None:
    """None if the name is that of no such window, nor of a bound of one, as `TUMBLE_START` is."""
    if not (found := _WINDOWS.get(name.lower().removesuffix("_start").removesuffix("_end"))):
        return None
    view, events = found
    return (
        f"in a view, write `CREATE VIEW V AS SELECT window_start, ... FROM {view} GROUP BY window_start`; "
        f"in an event query, the nearest is `FROM T {events}`"
    )
