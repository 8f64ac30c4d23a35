"""Writes docs/windows.md from the registries: `python -m headrace.reference.windows > docs/windows.md`."""

from headrace.operators.windows.definitions import BUFFERS, WINDOWS
from headrace.operators.windows.unique_definitions import UNIQUE_BUFFERS, UNIQUE_WINDOWS
from headrace.reference.functions import table

_INTRODUCTION = """\
<!-- Generated from the registries by `python -m headrace.reference.windows > docs/windows.md`. -->
# Windows

A window follows a stream, as `Fares WINDOW SLIDING_TIME(5 min)` or `Fares#window.time(5 min)`. Either name works with
either spelling, in any case. [language.md](language.md#windows) introduces windows, and [planning.md](planning.md)
says which of them run in parallel.

- A row is *current* as it enters and *expired* as it leaves. It expires when its age equals the duration, and then
  bears that time as its timestamp.
- A batch goes out as one chunk: the batch before it as expired rows, then its own rows as current ones. Aggregates
  cover the new batch alone. A row that arrives exactly on a boundary belongs to the next batch.
- A join sees a sliding window's present rows and a tumbling window's last batch. It sees the open batch of an
  `expressionBatch`, and of any window whose `stream` is true. Two tumbling time windows
  [pair by period](language.md#joins).
- A duration is a constant time such as `90 sec`, or an integer of milliseconds. `n` is a constant int. Brackets mark
  what is optional, and `...` repeats.
- Rows are stored in pages, so the cost of an event and of a commit does not grow with the rows that a window holds.

## Core windows
"""
_UNIQUE = """\
## One row for each key

The key is any expression that gives a string, number or bool, and null is a key like any other. Within a batch, rows
stand in the order that their keys first came. `unique:ever` and `unique:first` keep an entry for every key that they
have seen, so their state has no bound.
"""
_BUFFERS = """\
## Stream functions that hold rows

These follow a stream as `Fares#reorder:kslack(at)`. They give only current rows, so a window may follow them, but
may not stand before them.
"""
_CRON = """\
## Cron expressions

The `cron` window and cron triggers take Quartz's form, read in UTC: second, minute, hour, day of the month, month, day
of the week, and optionally the year. Name one of the two days, and write `?` for the other.

| Written | Means |
|---|---|
| `*`, `1,15`, `9-17`, `FRI-MON` | Every value, a list, a range, a range that wraps round |
| `*/10`, `5/10`, `9-17/2` | Steps: from the first value, from 5, within a range |
| `JAN` to `DEC`, `SUN` to `SAT` | Months 1 to 12, and days of the week 1 to 7 |
| `L`, `L-3`, `LW`, `15W` | The last day, three days before it, the last weekday, the weekday nearest the 15th |
| `FRIL`, `FRI#3` | The month's last Friday, and its third |
"""


def reference() -> str:
    buffers = table(BUFFERS + UNIQUE_BUFFERS)
    return "\n".join([_INTRODUCTION, *table(WINDOWS), _UNIQUE, *table(UNIQUE_WINDOWS), _BUFFERS, *buffers, _CRON])


if __name__ == "__main__":
    print(reference(), end="")
