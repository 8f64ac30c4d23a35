"""Random topologies over every kind of operator.

Every stream has the same fields, so any query can read any other's rows. Most choices favour what the planner may
split, and the rest are the near misses that it must not.
"""

import re
from random import Random

FIELDS = "(k string, g int, v long, ts long)"

SPLITTING_WINDOWS = (
    "time({T})",
    "timeBatch({T})",
    "timeBatch({T}, 100)",
    "timeBatch({T}, true)",
    "delay({T})",
    "session({T}, k)",
    "session(900, k, 200)",
    "unique:ever({key})",
    "unique:ever(k, g)",
    "unique:first({key})",
    "unique:time({key}, {T})",
    "unique:timeBatch({key}, {T})",
    "unique:firstTimeBatch({key}, {T})",
)
OTHER_WINDOWS = (
    "length({n})",
    "lengthBatch({n})",
    "lengthBatch({n}, true)",
    "batch()",
    "batch({n})",
    "timeLength({T}, {n})",
    "externalTime(ts, {T})",
    "externalTimeBatch(ts, {T})",
    "externalTimeBatch(ts, {T}, 0, 700, true)",
    "session({T})",
    "sort({n}, v, 'desc')",
    "cron('*/2 * * * * ?')",
    "expression('count() <= {n}')",
    "expressionBatch('sum(v) < 12')",
    "frequent({n}, {key})",
    "lossyFrequent(0.3, 0.1, {key})",
    "unique:length({key}, {n})",
    "unique:lengthBatch({key}, {n})",
    "unique:firstLengthBatch({key}, {n})",
    "unique:timeLengthBatch({key}, {T}, {n})",
    "unique:externalTimeBatch({key}, ts, {T})",
)
HANDLERS = (
    "[v > 1]",
    "[g != 2]",
    "[k != 'b']",
    "#str:tokenize('x,y', ',')",
    "#unique:deduplicate({key}, {T})",
    "#reorder:kslack(ts, 500L)",
    "#reorder:akslack(ts, v)",
    # Fails on every row with v of 7 or more.
    "[str:split('0,1,2,3,4,5,6', ',', convert(v % 9, 'int')) != '3']",
)
AGGREGATES = (
    "count()",
    "sum({v})",
    "min({v})",
    "max({v})",
    "maxForever({v})",
    "distinctCount({v})",
    "firstval({v})",
    "lastval({v})",
    "frequency(convert({v}, 'string'))",
    "convert(avg({v}) * 10, 'long')",
    "convert(str:length(str:groupConcat(convert({v}, 'string'))), 'long')",
)
RATES = (
    "output every {T}",
    "output first every {T}",
    "output last every {T}",
    "output snapshot every 2 sec",
    "output every {n} events",
    "output first every {n} events",
    "output last every {n} events",
)
PATTERNS = (
    "every a={A} -> b={B}[{tie}]{within}",
    "every a={A}[v > 2] -> b={B}[{tie} and v > a.v] -> c={A}[{tie}]{within}",
    "every a={A} -> every b={B}[{tie}] within {T}",
    "every a={A} -> b={B}[{tie}]<2:3> -> c={A}[{tie}]{within}",
    "every a={A} -> b={B}[{tie}]<0:2> -> c={A}[{tie}]{within}",
    "every a={A} -> not {B}[{tie}] for {T}{within}",
    "every a={A} -> not {B}[{tie}] for {T} -> b={A}[{tie}]{within}",
    "every a={A} -> b={B}[{tie}] and c={A}[{tie}]{within}",
    "every a={A} -> b={B}[{tie} and v > 4] or c={A}[{tie} and v < 3]{within}",
    "every a={A} -> not {A}[{tie}] and b={B}[{tie}]{within}",
    "every a={A} -> b={B}[{tie}] or not {A}[{tie}] for {T}",
    "every (a={A} -> b={B}[{tie}]){within}",
    "a={A} -> b={B}[{tie}]",
    "a={A} -> every b={B}[{tie}]",
    "not {B}[v > 6] for {T} -> a={A}",
    "every a={A}, b={B}[{tie}]",
    "every a={A}, b={A}[v > a.v]+, c={A}[v <= a.v]{within}",
)


def _of_one_period(texts, streams=r"\2"):
    """A join of tumbling windows whose periods straddle is refused."""
    timing = re.compile(r"(\b(?:timeBatch|firstTimeBatch)\((?:\w+, )?)\d+ millisec(?:, 100)?(, true)?")
    return (
        [timing.sub(rf"\g<1>500 millisec{streams}", text) for text in texts]
        if all(map(timing.search, texts))
        else texts
    )


class Program:
    """`sources` gives each source stream its options: `key`, `time` and `lateness`."""

    def __init__(self, random: Random, playback: bool):
        self._random = random
        self._key = random.choice("kkg")
        # One near miss often makes a whole program a single task, so most of them have few.
        self._misses = random.choice([1, 0.25, 0.05])
        self._count = 0
        self._definitions = ["@App:name('sim')" + " @App:playback" * playback]
        self._queries = []
        self._streams = []
        self._read = set()
        self.sources = {name: self._source(name) for name in "ABC"[: random.randint(1, 3)]}
        blocks = {
            self._stateless: 5,
            self._windowed: 7,
            self._join: 5,
            self._pattern: 5,
            self._partition: 6,
            self._table: 4,
            self._replicated: 2,
            self._named_window: 2,
            self._aggregation: 2,
            self._trigger: 1,
            self._cycle: 1,
            self._keyed_sink: 1,
            self._tap: 1,
            self._into_source: 1,
        }
        for block in random.choices(list(blocks), list(blocks.values()), k=random.choice([1, 2, 2, 3, 3, 4, 6])):
            block()
        # A source that nothing reads would be a sink on its own topic.
        for name in sorted(self.sources.keys() - self._read):
            self._add(f"from {name} select k, g, v, ts insert into {self._target()}")
        self.text = "\n".join(self._definitions + self._queries) + "\n"

    def _chance(self, probability):
        return self._random.random() < probability

    def _plainly(self, probability):
        return self._random.random() >= (1 - probability) * self._misses

    def _pick(self, choices, **values):
        random = self._random
        sizes = {"T": random.choice([300, 500, 1000, 2000]), "n": random.randint(1, 4), "key": self._some_key()}
        sizes["T"] = f"{sizes['T']} millisec"
        return random.choice(choices).format(**sizes | values)

    def _some_key(self):
        return self._key if self._plainly(0.8) else self._random.choice("kg")

    def _name(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def _add(self, query):
        self._queries.append(query + ";")

    def _source(self, name):
        options = {}
        if self._chance(0.35):
            options["key"] = self._some_key()
        if self._chance(0.2):
            options["time"] = "ts"
        if self._chance(0.15):
            options["lateness"] = "400 millisec"
        written = "".join(f", {option}='{value}'" for option, value in options.items())
        faults = self._chance(0.12)
        self._definitions.append(
            "@OnError(action='stream') " * faults + f"@source(type='kafka'{written}) define stream {name} {FIELDS};"
        )
        self._streams.append(name)
        if faults and self._chance(0.6):
            self._add(f"from !{name} select k, g, v, ts insert into {self._target()}")
        return options

    def _stream(self):
        """Mostly one that nothing reads yet, which makes chains rather than forks."""
        unread = [name for name in self._streams if name not in self._read]
        name = self._random.choice(unread if unread and self._chance(0.75) else self._streams)
        self._read.add(name)
        return name

    def _target(self):
        """Sometimes a union. A stream that has readers already could close a cycle."""
        unread = [name for name in self._streams if name not in self._read and name.startswith("S")]
        if unread and self._chance(0.2):
            return self._random.choice(unread)
        self._streams.append(name := self._name("S"))
        return name

    def _handlers(self):
        return self._pick(HANDLERS) if self._chance(0.25) else ""

    def _window(self, splitting=0.7):
        return "#window." + self._pick(SPLITTING_WINDOWS if self._plainly(splitting) else OTHER_WINDOWS)

    def _select(self, sides=("",), aggregates=0.0, groups=0.8):
        """`sides` are the prefixes that a field may be taken from."""

        def field(name):
            return self._random.choice(sides) + name

        k, g = field("k"), field("g")
        group_by, aggregated = "", self._chance(aggregates)
        value = self._pick(AGGREGATES, v=field("v")) if aggregated else " + ".join(f"{side}v" for side in sides)
        if self._plainly(groups) if aggregated else self._chance(0.05):
            group_by = " group by " + self._random.choice([{"k": k, "g": g}[self._some_key()]] * 3 + [f"{k}, {g}"])
        if self._chance(0.1):
            k = f"convert({field('g')}, 'string')"
        elif self._chance(0.1):
            g = f"convert({field('v')} % 3, 'int')"
        tail = " having v != 2" * self._chance(0.12)
        if self._chance(0.07):
            tail += self._random.choice([" order by v desc", " order by v limit 1", " limit 2"])
        return f"select {k} as k, {g} as g, {value} as v, {field('ts')} as ts{group_by}{tail}"

    def _insert(self, target, *, rates=0.08, expired=0.0):
        rate = self._pick(RATES) + " " if self._chance(rates) else ""
        kinds = self._random.choice(["all events ", "expired events "]) if self._chance(expired) else ""
        return f"{rate}insert {'' if 'snapshot' in rate else kinds}into {target}"

    def _plain_text(self, source, target, windows=0.8, splitting=0.7, rates=0.08):
        window = self._window(splitting) if self._chance(windows) else ""
        after = "[v != 4]" * bool(window and self._chance(0.1))
        insert = self._insert(target, rates=rates, expired=0.35 * bool(window))
        select = self._select(aggregates=0.7)
        ttl = "@ttl('700 millisec') " * (not window and "(v)" in select and self._chance(0.3))
        return f"{ttl}from {source}{self._handlers()}{window}{after} {select} {insert}"

    def _join_text(self, left, right, target, *, searched=False, aggregates=0.35):
        def window():
            return self._window(0.85) if self._chance(0.8) else ""

        sides = [
            f"{left}{self._pick(HANDLERS[:3]) * self._chance(0.2)}{window() * self._chance(1 - 0.7 * searched)} as l"
        ]
        sides.append(f"{right}{'' if searched else window()} as r")
        if not searched and self._chance(0.15):
            sides[self._random.randrange(2)] += " unidirectional"
            # A join must have something to search.
            if "unidirectional" in sides[0] and "#window" not in sides[1]:
                sides[1] = sides[1].replace(" as r", "#window.length(2) as r")
        if not searched and "#window" not in sides[0] and ("#window" not in sides[1] or "unidirectional" in sides[1]):
            sides[0] = sides[0].replace(" as l", "#window.length(2) as l")
        sides = _of_one_period(sides)
        kinds = ["join", "join", "left outer join"] + ["right outer join", "full outer join"] * (not searched)
        on = self._pick(["l.{key} == r.{key}"] * 6 + ["l.k == r.k and l.g == r.g", "l.g == r.v", "l.v > r.v + 4"])
        select = self._select(("l.", "r."), aggregates=aggregates, groups=0.6)
        insert = self._insert(target, rates=0.04, expired=0.2 * ("#window" in "".join(sides)))
        return f"from {sides[0]} {self._random.choice(kinds)} {sides[1]} on {on} {select} {insert}"

    def _pattern_text(self, first, second, target):
        tie = self._pick(["{key} == a.{key}"] * 5 + ["v > a.v"])
        within = self._pick(["", " within {T}"])
        pattern = self._pick(PATTERNS, A=first, B=second, tie=tie, within=within)
        sides = ("a.", "b.") if " b=" in pattern and "]<" not in pattern and "]+" not in pattern else ("a.",)
        return f"from {pattern} {self._select(sides, aggregates=0.15)} {self._insert(target, rates=0.04)}"

    def _stateless(self):
        source = f"{self._stream()}{self._pick(HANDLERS[:4] + HANDLERS[-1:])}"
        gathers = self._chance(0.2)
        select = self._select(aggregates=gathers, groups=0.3)
        self._add(f"from {source}{'#window.batch()' * gathers} {select} insert into {self._target()}")

    def _windowed(self):
        self._add(self._plain_text(self._stream(), self._target()))

    def _join(self):
        self._add(self._join_text(self._stream(), self._stream(), self._target()))

    def _pattern(self):
        first, second = self._stream(), self._stream()
        self._add(self._pattern_text(first, second, self._target()))

    def _partition(self):
        first = self._stream()
        second = self._stream() if self._chance(0.4) else first
        values = ["{key}"] * 6 + ["v % 2", "v < 5 as 'low' or v > 2 as 'high'"]
        value = self._pick(values)
        # A stream that is left out is broadcast.
        keys = ", ".join(
            f"{value} of {name}" for name in dict.fromkeys([first, second if self._chance(0.85) else first])
        )
        last = self._target()
        target = "#Inner" if self._chance(0.4) else last
        if first != second or self._chance(0.15):
            queries = [self._random.choice([self._join_text, self._pattern_text])(first, second, target)]
        else:
            queries = [self._plain_text(first, target, splitting=0.35, rates=0.2)]
        if target != last:
            queries.append(self._plain_text("#Inner", last, windows=0.4, splitting=0.3))
        purge = "@purge(enable='true', interval='1 sec', idle.period='1 sec') " * self._chance(0.25)
        self._add(f"{purge}partition with ({keys}) begin\n  " + ";\n  ".join(queries) + ";\nend")

    def _table(self, options=()):
        name, key = self._name("T"), self._some_key()
        options = [*options, *["ttl='2 sec'"] * self._chance(0.2)]
        written = f" WITH ({', '.join(options)})" if options else ""
        index = self._pick(["", "", f"@PrimaryKey('{key}') ", "@PrimaryKey('k', 'g') ", "@Index('{key}') "])
        self._definitions.append(f"{index}CREATE TABLE {name}{written} {FIELDS};")
        on = f"on {name}.{key} == {key}"
        writes = [f"insert into {name}", f"update or insert into {name} {on}"]
        writes.append(f"update or insert into {name} set {name}.v = {name}.v + v {on}")
        changes = [f"delete {name} {on}", f"update {name} set {name}.v = v {on}", f"delete {name} on {name}.v < v - 4"]
        changes.append(f"update {name} set {name}.k = k on {name}.g == g")
        write = f"from {(writer := self._stream())} select k, g, v, ts {self._random.choice(writes)}"
        self._add(self._maybe_partitioned(write, writer))
        if self._chance(0.4):
            self._add(f"from {self._stream()}[v > 6] select k, g, v, ts {self._random.choice(changes)}")
        reader, form = self._stream(), self._random.random()
        if form < 0.25:
            self._add(f"from {reader}[({name}.{key} == {key}) in {name}] {self._select()} insert into {self._target()}")
        elif form < 0.35:
            steps = f"every a={reader} -> b={reader}[{key} == a.{key} and ({name}.{key} == {key}) in {name}]"
            self._add(f"from {steps} {self._select(('a.', 'b.'))} insert into {self._target()}")
        elif form < 0.5:
            join = self._join_text(reader, name, self._target(), searched=True)
            self._add(f"partition with ({self._some_key()} of {reader}) begin {join}; end")
        else:
            self._add(self._join_text(reader, name, self._target(), searched=True))

    def _replicated(self):
        self._table(["replicated='true'"])

    def _named_window(self):
        name = self._name("W")
        outputs = self._random.choice(["", "", " output current events", " output expired events"])
        place = len(self._definitions)
        self._definitions.append(f"define window {name} {FIELDS} {self._window().removeprefix('#window.')}{outputs};")
        write = f"from {(writer := self._stream())} select k, g, v, ts insert into {name}"
        self._add(self._maybe_partitioned(write, writer))
        # Aggregates over expired events alone are refused.
        covers_rows = "expired" not in outputs
        if self._chance(0.5):
            join = self._join_text(self._stream(), name, self._target(), searched=True, aggregates=0.35 * covers_rows)
            self._definitions[place], join = _of_one_period([self._definitions[place], join], streams="")
            self._add(join)
        else:
            select = self._select(aggregates=0.7 * covers_rows)
            read = f"from {name} {select} {self._insert(self._target(), expired=0.4)}"
            self._add(self._maybe_partitioned(read, name))

    def _maybe_partitioned(self, query, stream):
        return f"partition with ({self._some_key()} of {stream}) begin {query}; end" if self._chance(0.15) else query

    def _aggregation(self):
        name, groups = self._name("R"), self._random.choice(["k, g", self._some_key()])
        by = self._random.choice(["", "by ts "])
        self._definitions.append(
            f"define aggregation {name} from {self._stream()} select k, g, sum(v) as v, max(ts) as ts "
            f"group by {groups} aggregate {by}every sec ... min;"
        )
        on = self._pick(["l.{key} == r.{key}"] * 4 + ["l.v > r.v"])
        within = f"within 0L, 4000000000000L per '{self._random.choice(['seconds', 'minutes'])}'"
        select = self._select(("l.", "r."), aggregates=0.4, groups=0.3)
        self._add(f"from {self._stream()} as l join {name} as r on {on} {within} {select} insert into {self._target()}")

    def _trigger(self):
        name = self._name("K")
        when = self._random.choice(["every 1 sec", "every 1500 millisec", "'start'", "'*/3 * * * * ?'"])
        self._definitions.append(f"define trigger {name} at {when};")
        if self._chance(0.5):
            fields = "'a' as k, 1 as g, triggered_time % 7 as v, triggered_time as ts"
            self._add(f"from {name} select {fields} insert into {self._target()}")
        else:
            join = f"{name} join {self._stream()}{self._window()} as r"
            self._add(f"from {join} {self._select(('r.',), aggregates=0.5)} insert into {self._target()}")

    def _cycle(self):
        name = self._name("Loop")
        self._add(f"from {self._stream()} select k, g, v % 8 as v, ts insert into {name}")
        delay = "#window.delay(300)" * self._chance(0.3)
        self._add(f"from {name}[v > 4]{delay} select k, g, v - 2 as v, ts insert into {name}")
        self._add(self._plain_text(name, self._target()))

    def _tap(self):
        """A sink that queries read too."""
        name = self._name("Tap")
        self._definitions.append(f"@sink(type='kafka') define stream {name} {FIELDS};")
        self._add(self._plain_text(self._stream(), name))
        self._read.add(name)
        self._streams.append(name)
        self._add(self._plain_text(name, self._target()))

    def _into_source(self):
        """Only from an earlier source, which closes no cycle."""
        *earlier, last = self.sources
        if earlier:
            self._read.add(first := self._random.choice(earlier))
            self._add(self._plain_text(first, last, windows=0.4))

    def _keyed_sink(self):
        name = self._name("Out")
        self._definitions.append(f"@sink(type='kafka', key='{self._some_key()}') define stream {name} {FIELDS};")
        self._add(f"from {self._stream()} select k, g, v, ts insert into {name}")
