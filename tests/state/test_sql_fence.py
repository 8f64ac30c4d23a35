"""A slot's former owner writes nothing to a database, however long it was frozen."""

from contextlib import closing

import pytest

from headrace.connectors.sql import SqlTables
from headrace.errors import Outage
from headrace.load import load_text
from tests.harness import eventually
from tests.state.test_sql_tables import Database, db  # noqa: F401


def program(database):
    return f"""CREATE STREAM S (k string, n int);
        CREATE STORE T WITH (type='sql', url='{database.url}', table='{database.name}') (k string, n int);
        CREATE UNIQUE INDEX one ON TABLE T (k);
        INSERT INTO T SELECT k, n FROM S;"""


def test_only_the_latest_claim_to_a_slot_writes(db):  # noqa: F811
    topology = load_text(program(db))
    with closing(SqlTables(topology)) as former, closing(SqlTables(topology)) as present:

        def claimed(tables, slot):
            assert tables.claim(db.name, slot)
            return tables.open(topology.tables["T"], slot)

        stale, other_slot = claimed(former, 0), claimed(former, 1)
        stale.insert(("a", 1, 0))
        claimed(present, 0).insert(("a", 2, 0))
        for write in (
            lambda: stale.insert(("a", 1, 0)),
            lambda: stale.insert(("new", 1, 0)),
            lambda: stale.replace(("a", 2, 0), ("a", 1, 0)),
            lambda: stale.delete(("a", 2, 0)),
        ):
            with pytest.raises(Outage, match="another worker has claimed slot 0"):
                write()
        other_slot.insert(("b", 3, 0))
        other_slot.delete(("absent", 0, 0))
        assert db.run("select k, n from $t order by k") == [("a", 2), ("b", 3)]


def test_a_worker_whose_slot_a_former_owner_claims_late_takes_it_back(deployment, postgres_url):
    with closing(Database(postgres_url)) as database:
        deployment.send("S", {"k": "a", "n": 1})
        worker = deployment.start_worker(deployment.topology(program(database)), "--partitions", 1)
        worker.wait_ready()
        eventually(lambda: database.run("select n from $t") == [(1,)])
        database.run("update headrace_owners set owner = 'former'")
        deployment.send("S", {"k": "a", "n": 2})
        eventually(lambda: database.run("select n from $t") == [(2,)])
        assert "another worker has claimed slot 0" in worker.log
