"""Random programs of one query, and random events for them."""

from dataclasses import dataclass, field

from tests.oracle import rates, values, windows
from tests.oracle.rates import Rate
from tests.oracle.values import Aggregate, Term
from tests.oracle.windows import Window

FIELDS = {"k": "string", "v": "int", "w": "long", "x": "double", "t": "string", "at": "long"}
COLUMNS = ", ".join(f"{name} {type}" for name, type in FIELDS.items())
PRICES = """CREATE STREAM P (k string, v int); CREATE TABLE T WITH (primary.key='k') (k string, v int);
UPDATE OR INSERT INTO T ON T.k == k FROM P;"""
START_MS = 1_700_000_000_000
# Longer than any window and any output rate together.
LAST_SILENCE_MS = 600


@dataclass
class Side:
    stream: str
    window: Window
    is_named: bool = False


@dataclass
class Program:
    sides: list[Side]
    shown: list[Term]
    aggregates: list[Aggregate]
    group_by: Term | None = None
    # These read the aggregates as g0, g1...
    having: Term | None = None
    derived: Term | None = None
    where: Term | None = None
    after_window: Term | None = None
    is_partitioned: bool = False
    join: str = ""
    on: Term | None = None
    is_unidirectional: bool = False
    streams: list[str] = field(default_factory=list)
    gives_expired: bool = False
    rate: Rate | None = None

    @property
    def snapshot_ms(self):
        return self.rate and self.rate.snapshot_ms

    @property
    def takes_late_events(self):
        """The oracle knows what they do to windows that ignore time, to `time`, and to a joined `timeBatch`."""
        timed = [side.window for side in self.sides if side.window.uses_time]
        is_known = all(window.late_after_ms or (self.join and window.period_ms) for window in timed)
        # Which row a snapshot shows for a group is not defined once their times and their arrivals differ in order.
        return not timed or (is_known and not self.is_partitioned and not (self.snapshot_ms and self.group_by))

    @property
    def sql(self):
        lines = [PRICES if name == "P" else f"CREATE STREAM {name} ({COLUMNS});" for name in self.streams]
        inputs = []
        for alias, side in zip("ab", self.sides, strict=False):
            text = side.stream + (f"#window.{side.window.sql}" if side.window.sql else "")
            if side.is_named:
                text = f"W{alias}"
                lines.append(
                    f"CREATE WINDOW {text} ({COLUMNS}) {side.window.sql}; INSERT INTO {text} FROM {side.stream};"
                )
            inputs.append(f"{text} AS {alias}" if self.join else text)
        source = inputs[0] + (f"[{self.after_window.sql}]" if self.after_window else "")
        if self.join:
            source += f"{' UNIDIRECTIONAL' * self.is_unidirectional} {self.join} JOIN {inputs[1]} ON {self.on.sql}"
        selected = [f"{term.sql} AS s{n}" for n, term in enumerate(self.shown)]
        selected += [f"{aggregate.sql} AS g{n}" for n, aggregate in enumerate(self.aggregates)]
        selected += [f"{self.derived.sql} AS derived"] if self.derived else []
        query = f"INSERT {'EXPIRED EVENTS ' * self.gives_expired}INTO Out SELECT {', '.join(selected)}\nFROM {source}"
        clauses = {"WHERE": self.where, "GROUP BY": self.group_by, "HAVING": self.having, "OUTPUT": self.rate}
        for clause, term in clauses.items():
            query += f"\n{clause} {term.sql}" if term else ""
        if self.is_partitioned:
            keys = ", ".join(
                f"k OF {name}" for name in dict.fromkeys(side.stream for side in self.sides) if name != "T"
            )
            query = f"PARTITION WITH ({keys}) BEGIN {query}; END"
        return "\n".join([*lines, f"{query};"])


def sometimes(draw, share, *choices):
    return draw.choice(choices) if draw.random() < share else None


def _searchable_window(draw):
    n, ms = draw.choice([1, 2, 3, 5, 70]), draw.choice([10, 50, 200])
    choices = [windows.length(n), windows.time(ms), windows.time_length(ms, n), windows.external_time(ms)]
    others = [windows.unique_ever(), windows.unique_time(ms), windows.unique_length(n), windows.session(ms)]
    return draw.choice([*choices, *choices[:2], *others, windows.at_most(n)])


def _condition(draw, prefix=""):
    v, x = values.field(f"{prefix}v"), values.field(f"{prefix}x")
    simple = [values.above(v, 1), values.unequal(v, 2), values.negated(values.above(v, 2)), values.is_null(v)]
    return draw.choice([*simple, values.either(draw.choice(simple), values.above(x, 0))])


def _aggregates(draw, numbers, ordered):
    names = ["sum", "sum", "sum", "avg", "stdDev", "min", "max", "count", "distinctCount"]
    chosen = [Aggregate(draw.choice(names), draw.choice(numbers)) for _ in range(draw.randint(0, 3))]
    if ordered and draw.random() < 0.3:
        name = draw.choice(["firstval", "lastval", "str:groupConcat", "list:collect", "list:collect"])
        chosen.append(Aggregate(name, ordered, draw.choice(["", ", true"]) if name == "list:collect" else ""))
    return [Aggregate("count"), *chosen]


def _having(draw):
    count = values.field("g0")
    return sometimes(
        draw, 0.3, values.above(count, 1), values.negated(values.above(count, 2)), values.unequal(count, 2)
    )


def single(draw):
    k, v, w, x, t = map(values.field, "kvwxt")
    n, ms = draw.randint(2, 4), draw.choice([20, 100])
    batches = [
        windows.length_batch(n),
        windows.time_batch(ms),
        windows.external_time_batch(ms),
        windows.counted_batch(n),
    ]
    others = [windows.EVERYTHING, windows.CHUNK, windows.length_so_far(n), windows.period_so_far(ms), *batches]
    window = sometimes(draw, 0.35, *others) or sometimes(draw, 0.15, windows.smallest(n)) or _searchable_window(draw)
    is_named = window not in others and draw.random() < 0.15
    numbers = [v, v, w, w, x, x, values.times(v, 10**9, 32), values.tenth(v), values.parsed(t), values.ARRIVAL]
    # A window of batches may give its rows another timestamp.
    numbers = numbers[:-1] if window in batches else numbers
    program = Program([Side("A", window, is_named)], [k, v], _aggregates(draw, numbers, v), streams=["A"])
    program.shown += filter(None, [sometimes(draw, 0.15, values.parsed(t))])
    program.group_by, program.having = sometimes(draw, 0.5, k, k, v), _having(draw)
    program.where = sometimes(draw, 0.3, _condition(draw))
    program.is_partitioned = not is_named and draw.random() < 0.25
    if window.holds and draw.random() < 0.15:
        # It fails for a third row, which can only be found out once that has been counted.
        program.derived = Term("convert(count() * 1000000000, 'int')", lambda row: values.fitted(row["g0"] * 10**9, 32))
    if window.holds and window.sql and draw.random() < 0.25:
        program.after_window = draw.choice([_condition(draw), values.IS_PRICED])
        program.streams += ["P"] * (program.after_window is values.IS_PRICED)
    return program


def join(draw):
    form = draw.choice(["windows", "windows", "windows", "self", "table", "table", "bare", "tumbling"])
    left, right = Side("A", _searchable_window(draw)), Side("B", _searchable_window(draw))
    kind = draw.choice(["", "", "LEFT OUTER", "RIGHT OUTER", "FULL OUTER"])
    if form == "self":
        right.stream = "A"
    elif form == "table":
        right = Side("T", windows.EVERYTHING)
        left.window = (
            sometimes(draw, 0.4, windows.NOTHING, windows.smallest(2), windows.length_so_far(3)) or left.window
        )
    elif form == "bare":
        left.window = windows.NOTHING
    elif form == "tumbling":
        left.window = right.window = windows.time_batch(draw.choice([20, 100]))
    if form in ("table", "bare"):
        kind = draw.choice(["", "LEFT OUTER"])
    ak, av, ax, at, bk, bv = map(values.field, ["a.k", "a.v", "a.x", "a.t", "b.k", "b.v"])
    numbers = [av, bv, bv, values.tenth(bv), values.parsed(at), *[ax] * (form != "tumbling")]
    aggregates = _aggregates(draw, numbers, None) if draw.random() < 0.8 else []
    program = Program([left, right], [ak, av, bk, bv], aggregates, join=kind or "INNER")
    program.streams = list(dict.fromkeys(["A", right.stream.replace("T", "P")]))
    program.on = draw.choice([values.equal(ak, bk), values.equal(ak, bk), values.equal(av, bv), values.less(av, bv)])
    program.where = sometimes(draw, 0.25, _condition(draw, "a."), values.is_null(bk), values.above(bv, 1))
    program.is_unidirectional = form != "table" and draw.random() < 0.2
    if aggregates:
        program.group_by, program.having = sometimes(draw, 0.5, ak, bk, bv), _having(draw)
    if form in ("windows", "tumbling"):
        left.is_named, right.is_named = draw.random() < 0.15, draw.random() < 0.15
    unnamed = [side for side in (left, right) if not side.is_named]
    if form == "tumbling" and unnamed and draw.random() < 0.4:
        period_ms, side = left.window.period_ms, draw.choice(unnamed)
        sooner = draw.choice([windows.time_batch(period_ms // 2), windows.period_so_far(period_ms)])
        side.window = windows.joined_by(period_ms, sooner)
    program.is_partitioned = not (left.is_named or right.is_named) and form != "self" and draw.random() < 0.2
    return program


def _rate(draw, program):
    n, ms, keep = draw.randint(1, 4), draw.choice([50, 100, 200]), draw.choice(["ALL", "LAST"])
    choices = [rates.by_count(keep, n), rates.by_time(keep, ms), rates.first_by_count(n), rates.first_by_time(ms)]
    return draw.choice(choices + [rates.snapshot(ms)] * 4 * bool(program.sides[0].window.holds and not program.join))


def program(draw):
    made, output = single(draw) if draw.random() < 0.6 else join(draw), draw.random()
    if output < 0.25:
        made.rate = _rate(draw, made)
    elif output < 0.5:
        # A query with no window on any side is refused, since nothing in it expires.
        made.gives_expired = any(side.window.sql for side in made.sides)
    if made.gives_expired or made.snapshot_ms:
        # A result that fails only as its row leaves has no event to blame.
        made.derived, made.shown = None, made.shown[: 4 if made.join else 2]
        if made.join or draw.random() < 0.3:
            made.aggregates, made.group_by, made.having = [], None, None
    return made


def events(draw, program):
    """(time, stream, rows), in order of time. Few values are used, so that many rows are equal."""
    large = draw.random() < 0.4 and not (program.join or program.gives_expired or program.snapshot_ms)
    longs = [None, 1, -7, *[2**62, 2**62, -(2**62)] * large]
    doubles = [None, 0.1, 0.2, 0.0, -0.3, 20.5, 3.4e38, 1e-9, *[1.2e308, -1.2e308] * large]

    def row(stream):
        if stream == "P":
            return {"k": draw.choice("pqr"), "v": draw.choice([None, 1, 2, 3])}
        fields = draw.choice([*"pppqqr", None]), draw.choice([None, 1, 1, 2, 2, 3]), draw.choice(longs)
        return dict(zip(FIELDS, (*fields, draw.choice(doubles), draw.choice([*"11122x"]), now // 10 * 10), strict=True))

    now, made = START_MS, []
    for _ in range(draw.randint(10, 40)):
        stream = draw.choice([*program.streams, "A"])
        # Which of two streams goes first at one instant is not the oracle's business.
        now += draw.choice([0, 1, 2, 5, 10, 10, 30, 150]) or (made and made[-1][1] != stream and 1) or 0
        rows = [row(stream) for _ in range(draw.choice([1, 1, 1, 1, 2, 4]))]
        if made and made[-1][1] == stream != "P" and draw.random() < 0.25:
            rows[0] = made[-1][2][-1] | {"at": now // 10 * 10}
        made.append((now, stream, rows))
    return made


def in_disorder(draw, made):
    """The events as they might arrive: each up to 100 ms behind, but those of one instant in their order."""
    delays = {time: draw.choice([0, 0, 20, 100]) for time, _, _ in made}
    return sorted(made, key=lambda event: event[0] + delays[event[0]])
