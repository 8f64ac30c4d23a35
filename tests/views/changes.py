"""Seeded inserts, updates and deletes, made to a rig and to DuckDB alike."""

from datetime import datetime, timedelta
from decimal import Decimal

from tests.views.queries import STREAMS, TABLES

EPOCH = datetime(1970, 1, 1)
PROGRAM = "".join(
    [f"CREATE TABLE {name} WITH (type='kafka', primary.key='id') ({columns});\n" for name, columns in TABLES.items()]
    + [f"CREATE STREAM {name} ({columns});\n" for name, columns in STREAMS.items()]
)


def create_tables(database):
    for name, columns in (TABLES | STREAMS).items():
        database.execute(f"CREATE TABLE {name} ({columns})")


def random_row(random, name):
    values = {
        "id": random.randrange(9),
        "k": random.randrange(3),
        "v": random.randrange(-1, 5),
        "s": random.choice(["a", "ab", "b", ""]),
        "d": Decimal(random.randrange(-4, 12)) / 4,
        "x": random.randrange(-4, 12) / 4,
        "t": EPOCH + timedelta(seconds=random.randrange(14)),
    }
    columns = [column.split()[0] for column in (TABLES | STREAMS)[name].split(", ")]
    return [None if column != "id" and random.random() < 0.12 else values[column] for column in columns]


def literal(row):
    return f"({', '.join('NULL' if value is None else repr(str(value)) for value in row)})"


class History:
    """The rows so far, by input and then by primary key or position."""

    def __init__(self, names):
        self.rows = {name: {} for name in names}

    def change(self, random, rig):
        name = random.choice(list(self.rows))
        rows, row = self.rows[name], random_row(random, name)
        if name in TABLES and rows and random.random() < 0.25:
            return rig.row(name, rows.pop(random.choice(list(rows))), deleted=True)
        if name in STREAMS and rows and random.random() < 0.15:
            row = random.choice(list(rows.values()))
        rows[row[0] if name in TABLES else len(rows)] = row
        return rig.row(name, row)

    def load(self, database):
        for name in self.rows:
            values = ", ".join(map(literal, self.rows[name].values()))
            database.execute(f"DELETE FROM {name};" + f"INSERT INTO {name} VALUES {values}" * bool(values))
