"""Random views equal DuckDB after every batch of random changes. VIEW_SEEDS=first:count picks the seeds."""

import os
from itertools import groupby
from random import Random

import pytest

from tests.views.changes import PROGRAM, History
from tests.views.queries import STREAMS, TABLES, Column, Generator
from tests.views.rig import Rig, as_bag, ours, theirs

STEPS = (0, 12, 30, 2, 16)
# The views of this many seeds share a program and its changes, which costs less than a program for each.
TOGETHER = 10
SEEDS_A_TEST = 50


def blocks(default):
    first, count = map(int, os.environ.get("VIEW_SEEDS", default).split(":"))
    starts = range(first, first + count, SEEDS_A_TEST)
    return pytest.mark.parametrize(
        "seeds", [range(at, min(at + SEEDS_A_TEST, first + count)) for at in starts], ids=str
    )


def random_view(seed):
    """The statements that define the view, and the same as one query."""
    random = Random(seed)
    generator = Generator(random)
    if random.random() < 0.75:
        sql = generator.query(random.choice([0, 1, 1, 2]))[0]
        return f"CREATE VIEW V{seed} AS {ours(sql)};", theirs(sql)
    first, kinds = generator.query(0)
    generator.named = {f"U{seed}": [Column(f"c{at}", kind) for at, kind in enumerate(kinds)]} | generator.named
    sql = generator.query(1)[0]
    together = f"WITH U{seed} AS ({first}) {sql}"
    apart = f"CREATE VIEW V{seed} AS {sql}; CREATE VIEW U{seed} AS {first};"
    return ours(random.choice([apart, f"CREATE VIEW V{seed} AS {together};"])), theirs(together)


def differences(seeds, database):
    """A seed's changes are the same whichever seeds it runs with."""
    for group, members in groupby(seeds, lambda seed: seed // TOGETHER):
        random, views = Random(f"changes {group}"), {seed: random_view(seed) for seed in members}
        rig, history = Rig(PROGRAM + "\n".join(view for view, _ in views.values())), History(TABLES | STREAMS)
        restarts_after = random.choice([None, random.choice(STEPS)])
        for size in STEPS:
            rig.send([history.change(random, rig) for _ in range(size)])
            history.load(database)
            for seed, (view, query) in list(views.items()):
                found, expected = rig.contents[f"V{seed}"], as_bag(database.execute(query).fetchall())
                if found != expected or rig.failures:
                    del views[seed]
                    yield seed, view, found - expected, expected - found, rig.failures
            if size == restarts_after:
                rig.restart()


@blocks("0:100")
def test_views_equal_duckdb(seeds, database, small_pages):
    assert list(differences(seeds, database)) == []


@blocks("100:100")
def test_views_whose_steps_run_in_parts_equal_duckdb(seeds, database, small_parts):
    assert list(differences(seeds, database)) == []


@pytest.mark.soak
@blocks("1000:10000")
def test_many_views_equal_duckdb(seeds, database, small_pages):
    assert list(differences(seeds, database)) == []


def test_deleting_every_row_leaves_no_state(small_pages):
    random = Random(1)
    generator = Generator(random)
    generator.named = {name: generator.named[name] for name in TABLES}
    program = PROGRAM + "".join(f"CREATE VIEW V{n} AS {ours(generator.query(1)[0])};" for n in range(40))
    rig, history = Rig(program), History(TABLES)
    at_first = rig.store.contents().keys(), rig.store.entry_count()

    rig.send([history.change(random, rig) for _ in range(40)])
    assert rig.store.entry_count() > at_first[1] + 100
    rig.send([rig.row(name, row, deleted=True) for name, rows in history.rows.items() for row in rows.values()])

    assert (rig.store.contents().keys(), rig.store.entry_count()) == at_first
