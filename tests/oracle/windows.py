"""Each window as a function of all the rows that have ever reached it."""

from collections.abc import Callable
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Window:
    sql: str
    # (rows, now) -> those that it holds. None for a window of batches.
    holds: Callable | None = None
    # rows -> the batches that they have closed.
    closed: Callable | None = None
    # For batches that the clock closes.
    period_ms: int | None = None
    # When the clock takes rows out: so long after they came, or at the end of each such period.
    lifetime_ms: int | None = None
    empties_ms: int | None = None
    uses_time: bool = False
    # A row that is this far behind the clock fails.
    late_after_ms: int | None = None
    # It gives each row as a chunk of its own.
    cuts_chunks: bool = False
    # The rows that leave at one instant, in order of arrival -> in the order that they leave.
    leaving_order: Callable = list


EVERYTHING = Window("", lambda rows, now: rows)
NOTHING = Window("", lambda rows, now: [])
CHUNK = Window("batch()")


def _timed(sql, lifetime_ms, holds):
    return Window(sql, holds, lifetime_ms=lifetime_ms, uses_time=True)


def _young(rows, now, duration_ms, clock="time"):
    return [row for row in rows if now - row[clock] < duration_ms]


def _latest_of_each_key(rows):
    return [row for place, row in enumerate(rows) if all(later["k"] != row["k"] for later in rows[place + 1 :])]


def length(n):
    return Window(f"length({n})", lambda rows, now: rows[-n:])


def time(ms):
    return replace(_timed(f"time({ms})", ms, lambda rows, now: _young(rows, now, ms)), late_after_ms=ms)


def time_length(ms, n):
    return _timed(f"timeLength({ms}, {n})", ms, lambda rows, now: _young(rows, now, ms)[-n:])


def external_time(ms):
    return Window(
        f"externalTime(at, {ms})", lambda rows, now: rows and _young(rows, rows[-1]["at"], ms, "at"), uses_time=True
    )


def unique_ever():
    return Window("unique:ever(k)", lambda rows, now: _latest_of_each_key(rows))


def unique_time(ms):
    return _timed(f"unique:time(k, {ms})", ms, lambda rows, now: _young(_latest_of_each_key(rows), now, ms))


def unique_length(n):
    return Window(f"unique:length(k, {n})", lambda rows, now: _latest_of_each_key(rows)[-n:])


def smallest(n):
    def holds(rows, now):
        places = sorted(range(len(rows)), key=lambda place: (rows[place]["v"] is None, rows[place]["v"] or 0))
        return [rows[place] for place in sorted(places[:n])]

    return Window(f"sort({n}, v)", holds)


def session(gap_ms):
    def is_open(row, rows, now):
        times = [other["time"] for other in rows if other["k"] == row["k"] and other["time"] >= row["time"]]
        return all(later - earlier < gap_ms for earlier, later in zip(times, [*times[1:], now], strict=True))

    def session_by_session(rows):
        last_places = {row["k"]: place for place, row in enumerate(rows)}
        return sorted(rows, key=lambda row: last_places[row["k"]])

    window = _timed(f"session({gap_ms}, k)", gap_ms, lambda rows, now: [row for row in rows if is_open(row, rows, now)])
    return replace(window, leaving_order=session_by_session)


def at_most(n):
    return Window(f"expression('count() <= {n}')", lambda rows, now: rows[-n:])


def length_so_far(n):
    return Window(f"lengthBatch({n}, true)", lambda rows, now: rows[(len(rows) - 1) // n * n :], cuts_chunks=True)


def period_so_far(ms):
    def holds(rows, now):
        return [row for row in rows if row["time"] // ms == now // ms]

    return Window(f"timeBatch({ms}, true)", holds, empties_ms=ms, uses_time=True)


def _full(rows, n):
    return [rows[start : start + n] for start in range(0, len(rows) - n + 1, n)]


def length_batch(n):
    return Window(f"lengthBatch({n})", closed=lambda rows: _full(rows, n))


def counted_batch(n):
    return Window(f"expressionBatch('count() < {n}', true)", closed=lambda rows: _full(rows, n))


def external_time_batch(ms):
    def closed(rows):
        periods = sorted({row["at"] // ms for row in rows})
        return [[row for row in rows if row["at"] // ms == period] for period in periods[:-1]]

    return Window(f"externalTimeBatch(at, {ms}, 0)", closed=closed, uses_time=True)


def time_batch(ms):
    return Window(f"timeBatch({ms})", period_ms=ms, uses_time=True)


def joined_by(period_ms, window):
    """A shorter or streaming batch that is joined to a plain one of that period."""
    return replace(time_batch(period_ms), sql=window.sql)
