"""Seeded random queries. Each has one right answer, whatever order its ties are broken in."""

from itertools import count
from typing import NamedTuple

TABLES = {
    "A": "id int, k int, v int, s text, d decimal(8,2)",
    "B": "id int, k int, v int, x double, t timestamp",
}
STREAMS = {"S": "k int, v int, s text, t timestamp", "T": "k int, v int, x double, t timestamp"}
KINDS = {"id": "int", "k": "int", "v": "int", "s": "text", "d": "real", "x": "real", "t": "time"}
SIGNS = ["=", "<>", "<", "<=", ">", ">="]


class Column(NamedTuple):
    text: str
    kind: str


class Generator:
    def __init__(self, random):
        self.random, self.pick, self._numbers = random, random.choice, count()
        self.named = {name: [Column(c.split()[0], KINDS[c.split()[0]]) for c in columns.split(", ")]
                      for name, columns in (TABLES | STREAMS).items()}  # fmt: skip

    def chance(self, share):
        return self.random.random() < share

    def of_kind(self, columns, kind="int"):
        return self.pick([c.text for c in columns if c.kind == kind] or [{"int": "1", "text": "'a'"}.get(kind, "1.5")])

    def whole(self, columns, depth=1):
        if depth <= 0 or self.chance(0.6):
            return self.of_kind(columns)
        a, b = self.whole(columns, depth - 1), self.whole(columns, 0)
        return self.pick([
            f"({a} + {b})", f"({a} - 1)", f"({a} % 2)", f"({a} / {b})", f"coalesce({a}, {b}, 0)", f"(-{a})",
            f"CASE WHEN {self.condition(columns, 0)} THEN {a} ELSE {b} END", f"CASE {a} WHEN 1 THEN {b} END",
        ])  # fmt: skip

    def condition(self, columns, depth=1):
        if depth and self.chance(0.3):
            a, b = self.condition(columns, depth - 1), self.condition(columns, 0)
            return self.pick([f"({a} AND {b})", f"({a} OR {b})", f"NOT ({a} OR {b})", f"({a}) IS NOT TRUE"])
        a, b, sign = self.whole(columns, depth), self.whole(columns, 0), self.pick(SIGNS)
        return self.pick([
            f"{a} {sign} {b}", f"{a} {sign} {self.random.randrange(4)}", f"{a} IS NOT NULL", f"{a} IN (0, 1, {b})",
            f"{a} BETWEEN 1 AND 3", f"({a} IS DISTINCT FROM {b})", f"{self.of_kind(columns, 'text')} {sign} 'ab'",
            f"{self.of_kind(columns, 'real')} {sign} 1.25",
        ])  # fmt: skip

    def source(self, depth):
        alias = f"r{next(self._numbers)}"
        if depth > 0 and self.chance(0.35):
            sql, kinds = self.query(depth - 1)
            return f"({sql}) AS {alias}", [Column(f"{alias}.c{at}", kind) for at, kind in enumerate(kinds)]
        name = self.pick([*self.named, "A", "B"])
        columns = [Column(f"{alias}.{c.text}", c.kind) for c in self.named[name]]
        if name in "BST" and self.chance(0.2):
            edges = [Column(f"{alias}.window_{edge}", "time") for edge in ("start", "end")]
            return f"{self.window(name)} AS {alias}", columns + edges
        return f"{name} AS {alias}", columns

    def window(self, name):
        size, slide = self.pick([(4, 4), (4, 2), (5, 2)])
        return self.pick([hop(name, slide, size), session(name, slide, self.pick([[], ["k"]]))])

    def on(self, left, right):
        a, b = self.whole(left, self.chance(0.2)), self.of_kind(right)
        c, d = self.of_kind(left), self.of_kind(right)
        extra = self.pick([
            "", "", f" AND {c} {self.pick(SIGNS)} {d}", f" AND {self.condition(left + right, 0)}", f" AND {c} = {d}",
            f" AND {d} BETWEEN {c} - 1 AND {c} + 1",
        ])  # fmt: skip
        return self.pick([f"{a} = {b}"] * 6 + [f"({a} IS NOT DISTINCT FROM {b})", f"{a} < {b}"]) + extra

    def joined(self, depth):
        sql, columns = self.source(depth)
        conditions = []
        for _ in range(self.pick([0, 0, 1, 1, 2]) if depth >= 0 else 0):
            other, added = self.source(depth - 1)
            if self.chance(0.15):
                sql += f" CROSS JOIN {other}"
                conditions.append(self.on(columns, added))
            else:
                sql += (
                    f" {self.pick(['', '', 'LEFT', 'LEFT', 'RIGHT', 'FULL'])} JOIN {other} ON {self.on(columns, added)}"
                )
            columns = columns + added
        return sql, columns, conditions

    def subquery(self, outer, depth, as_value=False):
        source, columns, conditions = self.joined(depth - 1)
        conditions += [self.on(outer, columns)] * self.chance(0.7) + [self.condition(columns, 0)] * self.chance(0.3)
        body = f"FROM {source} WHERE {' AND '.join(conditions) or 'true'}"
        own, theirs = self.of_kind(columns), self.whole(outer, 0)
        total = self.pick(["count(*)", "count(*) + 1"] + [f"{f}({own})" for f in ("sum", "min", "max") if own != "1"])
        value = self.pick([f"(SELECT {total} {body})"] * 3 + [f"(SELECT {own} + 0 AS y {body} ORDER BY y LIMIT 1)"])
        return value if as_value else self.pick([
            f"EXISTS (SELECT 1 {body})", f"NOT EXISTS (SELECT * {body})", f"{theirs} IN (SELECT {own} {body})",
            f"{theirs} NOT IN (SELECT {own} {body})", f"{theirs} {self.pick(SIGNS)} {value}",
            f"{theirs} {self.pick(SIGNS)} {self.pick(['ANY', 'ALL'])} (SELECT {own} {body})",
            f"EXISTS (SELECT 1 {body} GROUP BY {own} HAVING count(*) > 1)",
        ])  # fmt: skip

    def aggregate(self, columns, over=""):
        column, n, real = self.pick(columns), self.whole(columns), self.of_kind(columns, "real")
        options = [
            ("count(*)", "int"), (f"count({column.text})", "int"), (f"sum({n})", "int"), (f"sum({real})", "real"),
            (f"min({column.text})", column.kind), (f"max({column.text})", column.kind), (f"avg({n})", "ratio"),
            (f"avg({real})", "ratio"), (f"{self.pick(['stddev', 'var_pop'])}({n})", "ratio"),
        ]  # fmt: skip
        if "UNBOUNDED" not in over and ("ORDER" not in over or "BETWEEN" in over):
            options += [
                (f"count(DISTINCT {column.text})", "int"), (f"sum(DISTINCT {n})", "int"), (f"median({n})", "ratio"),
                (f"quantile_cont({n}, 0.25)", "ratio"), (f"quantile_disc({n}, 0.7)", "int"),
            ]  # fmt: skip
        if not over:
            text = self.of_kind(columns, "text")
            options += [(f"string_agg({text}, '|' ORDER BY {n} DESC, {text} || '')", "text")] * (n != "1")
        call, kind = self.pick(options)
        return Column(call + f" FILTER (WHERE {self.condition(columns, 0)})" * self.chance(0.2) + over, kind)

    def order(self, columns):
        directions = ["", "", " DESC", " NULLS FIRST", " DESC NULLS FIRST"]
        return ", ".join(c + self.pick(directions) for c in self.random.sample(columns, len(columns)))

    def window_functions(self, columns, shown):
        """Functions that count rows are ordered by all that is selected, so rows that tie look alike."""
        partition = f"PARTITION BY {self.pick(shown).text} " * self.chance(0.7)
        total, key = f"{partition}ORDER BY {self.order([c.text for c in shown])}", self.of_kind(shown)
        peers = f"{partition}ORDER BY {self.order([self.pick(shown).text])}"
        bounds = [
            "UNBOUNDED PRECEDING",
            "2 PRECEDING",
            "1 PRECEDING",
            "CURRENT ROW",
            "1 FOLLOWING",
            "UNBOUNDED FOLLOWING",
        ]
        frame = "BETWEEN {} AND {}".format(*map(bounds.__getitem__, sorted(self.random.sample(range(6), 2))))
        value = self.pick(shown)
        options = [
            Column(f"row_number() OVER ({total})", "int"), Column(f"ntile(3) OVER ({total})", "int"),
            Column(f"{self.pick(['rank', 'dense_rank'])}() OVER ({peers})", "int"),
            Column(f"{self.pick(['percent_rank', 'cume_dist'])}() OVER ({peers})", "ratio"),
            Column(f"{self.pick(['lag', 'lead'])}({value.text}) OVER ({total})", value.kind),
            Column(f"{self.pick(['lag', 'lead'])}({key}, 2, -1) OVER ({total})", "int"),
            Column(f"{self.pick(['first', 'last'])}_value({value.text}) OVER ({total} ROWS {frame})", value.kind),
            self.aggregate(columns, f" OVER ({partition})"), self.aggregate(columns, f" OVER ({peers})"),
            self.aggregate(shown, f" OVER ({total} ROWS {frame})"),
            self.aggregate(columns, f" OVER ({partition}ORDER BY {key} + 0{self.pick(['', ' DESC'])} RANGE {frame})"),
        ]  # fmt: skip
        top = f"{self.pick([options[0], options[2]]).text} {self.pick(['<= 2', '= 1', '= 2', '< 4'])}"
        return self.random.sample(options, self.pick([0, 1, 1, 2])), f" QUALIFY {top}" * self.chance(0.4)

    def select(self, depth):
        source, columns, conditions = self.joined(depth)
        exact = [c for c in columns if c.kind != "ratio"] or [Column("1 + 0", "int")]
        conditions += [self.condition(exact)] * self.chance(0.4)
        if depth > 0 and self.chance(0.35):
            conditions.append(
                self.pick(["{}", "{}", f"({{}} OR {self.condition(exact, 0)})"]).format(self.subquery(exact, depth))
            )
        tail = f" FROM {source}" + f" WHERE {' AND '.join(conditions)}" * bool(conditions)
        shown = self.random.sample(exact, min(len(exact), self.pick([1, 2, 3])))
        if self.chance(0.4):
            keys = shown[: self.pick([0, 1, 1, 2])] + [Column(f"{self.whole(exact)} + 0", "int")] * self.chance(0.2)
            shown = keys[self.chance(0.2) :] + [self.aggregate(exact) for _ in range(self.pick([1, 2, 3]))]
            tail += f" GROUP BY {', '.join(c.text for c in keys)}" * bool(keys)
            tail += (
                f" HAVING count(*) {self.pick(SIGNS)} {self.pick(['1', '2', '(SELECT min(v) FROM B)'])}"
                * self.chance(0.25)
            )
        elif self.chance(0.35):
            added, qualify = self.window_functions(exact, shown)
            shown, tail = shown + added, tail + qualify
        else:
            shown.append(Column(self.whole(exact, 2), "int"))
            if depth > 0 and self.chance(0.3):
                test = f"CAST(({self.subquery(exact, depth)}) AS int)"
                shown.append(Column(self.pick([self.subquery(exact, depth, as_value=True), test]), "int"))
        is_exact = all(c.kind != "ratio" for c in shown)
        items = ", ".join(f"{c.text} AS c{at}" for at, c in enumerate(shown))
        sql = f"SELECT {'DISTINCT ' * (is_exact and self.chance(0.15))}{items}{tail}"
        if is_exact and self.chance(0.2):
            sql += f" ORDER BY {self.order([f'c{at}' for at in range(len(shown))])} LIMIT {self.pick([1, 3, 70])}"
            sql += " OFFSET 1" * self.chance(0.2)
        return sql, [c.kind for c in shown]

    def query(self, depth):
        if depth <= 0 or self.chance(0.85):
            return self.select(depth)
        sides = []
        for _ in range(self.pick([2, 2, 3])):
            source, columns = self.source(depth - 1)
            sides.append(f"SELECT {self.whole(columns)} AS c0, {self.of_kind(columns, 'text')} AS c1 FROM {source}")
        operators = [f" {self.pick(['UNION', 'EXCEPT', 'INTERSECT'])}{self.pick(['', ' ALL'])} " for _ in sides[1:]]
        return "".join(map("".join, zip(["", *operators], sides, strict=True))), ["int", "text"]


def hop(name, slide, size):
    call = f"HOP({name}, t, INTERVAL '{slide}' SECOND, INTERVAL '{size} seconds')"
    starts = f"(SELECT make_timestamp(n * 1000000) AS window_start FROM range(-20, 100, {slide}) r(n))"
    end = f"window_start + INTERVAL {size} SECOND"
    plain = f"SELECT *, {end} AS window_end FROM {name} {'LEFT' * (slide == size)} JOIN {starts}"
    call = f"TUMBLE({name}, t, INTERVAL '{size}' SECOND)" if slide == size else call
    return f"«{call}¦({plain} ON t >= window_start AND t < {end})»"


def session(name, gap, keys):
    gap, key = f"INTERVAL {gap} SECOND", next(iter(keys), "0 * 0")
    starts = f"(t >= lag(t) OVER (PARTITION BY {key} ORDER BY t) + {gap})::int"
    marked = f"SELECT *, {starts} AS starts FROM {name} WHERE t IS NOT NULL"
    numbered = f"SELECT *, coalesce(sum(starts) OVER (PARTITION BY {key} ORDER BY t), 0) AS n FROM ({marked})"
    edges = f"min(t) OVER w AS window_start, max(t) OVER w + {gap} AS window_end"
    plain = f"SELECT * EXCLUDE (starts, n), {edges} FROM ({numbered}) WINDOW w AS (PARTITION BY {key}, n)"
    return f"«SESSION({', '.join([name, 't', gap, *keys])})¦({plain})»"
