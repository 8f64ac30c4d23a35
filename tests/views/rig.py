"""Runs views a batch at a time on one task, and compares them with DuckDB."""

import re
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from math import isnan

import duckdb

from headrace.codegen import build_task
from headrace.codegen.host import Host
from headrace.codegen.task import Batch
from headrace.functions.typed import from_python, to_python
from headrace.load import load_text
from headrace.plan.stages import whole
from headrace.state.memory import MemoryStore


def ours(sql):
    """Where the dialects differ, a query holds «ours¦DuckDB's»."""
    return re.sub(r"«([^«¦]*)¦[^»]*»", r"\1", sql)


def theirs(sql):
    return re.sub(r"«[^«¦]*¦([^»]*)»", r"\1", sql)


def oracle():
    connection = duckdb.connect(config={"threads": 1})
    connection.execute("SET integer_division = true; SET ieee_floating_point_ops = false")
    return connection


def comparable(value):
    if isinstance(value, float) and isnan(value):
        return "NaN"
    if isinstance(value, float | Decimal) or type(value) is int:
        # The odd offset keeps a value that ends in 5 from rounding either way.
        return float(f"{float(value) * 1.000000001234 + 0.0:.8g}") if abs(value) > 1e-7 else 0.0
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    if isinstance(value, date):
        return datetime(value.year, value.month, value.day)
    if isinstance(value, list | tuple | dict):
        return tuple(map(comparable, value.values() if isinstance(value, dict) else value))
    return value


def as_bag(rows):
    return Counter(map(comparable, rows))


class Rig:
    def __init__(self, program, store=None):
        self.topology = load_text(program)
        self.plan = whole(self.topology, tuple(self.topology.views))
        self.store = store or MemoryStore()
        self.failures = []
        self.contents = {name: Counter() for name in self.topology.views}
        self._inlets = {inlet.stream: number for number, inlet in enumerate(self.plan.stages[0].inlets)}
        self._start(0)

    def _start(self, now_ms):
        host = Host(self.store, self.failures.append, lambda: 0, None)
        self.task = build_task(self.plan, self.plan.stages[0], host, now_ms)
        self.task.start(now_ms)
        self.gather()

    def restart(self):
        self.store = self.store.reloaded()
        self._start(self.task.now_ms)

    def row(self, name, values, time_ms=0, deleted=False):
        """An event for `send`, from Python's values."""
        stream = self.topology.streams.get(name) or self.topology.streams[f"{name}.feed"]
        row = [from_python(value, field.type) for value, field in zip(values, stream.fields, strict=False)]
        return stream.name, (*row, *[deleted] * (stream.name != name), time_ms)

    def batch(self, events):
        rows = [row for _, row in events]
        return Batch([self._inlets[name] for name, _ in events], rows, [row[-1] for row in rows])

    def send(self, events):
        self.task.run(self.batch(events))
        self.gather()

    def advance(self, time_ms):
        self.task.advance(time_ms)
        self.gather()

    def gather(self):
        output = self.task.take_output()
        for name, chunk in zip(output.streams, output.chunks, strict=True):
            view, contents = self.topology.views[name], self.contents[name]
            for row in chunk if type(chunk) is list else [chunk]:
                values = comparable([to_python(v, f.type) for v, f in zip(row, view.fields, strict=False)])
                contents[values] += 1 if view.adds_only else row[-2]
                assert contents[values] >= 0, f"{name} removed a row that it does not have: {values}"
                if not contents[values]:
                    del contents[values]
            if view.key is not None and len(contents) < 1000:
                keys = [tuple(row[at] for at in view.key) for row in contents.elements()]
                assert len(keys) == len(set(keys)), f"two rows of {name} have one key"
