import json
import random
import time
from datetime import datetime
from decimal import Decimal

import psycopg
import pytest
from psycopg.rows import dict_row

from stack.debezium import Debezium
from stack.postgres import Postgres
from tests.cli.commands import headrace
from tests.formats.debezium.shop import ORDERS, amounts, before_the_truncate, captured, rows_after
from tests.harness import eventually

FORMS = ("bare", "wrapped")


def table(name, topic, fields):
    return (
        f"CREATE TABLE {name} WITH (type='kafka', topic='{topic}', map.type='debezium', primary.key='id') ({fields});"
    )


def stored(deployment, file, name):
    outcome = headrace(
        "query", file, f"select * from {name}", "--redis", deployment.redis_url, "--name", deployment.name
    )
    return {row["id"]: row for row in (json.loads(line, parse_float=Decimal) for line in outcome.out.splitlines())}


def test_real_records_on_three_partitions_before_and_after_the_truncate(deployment):
    def send(topic, lines):
        deployment.create_topic(topic, 3)
        for line in lines:
            parts = {name: line[name] for name in ("key", "partition", "headers")}
            deployment.send(topic, line["value"] and line["value"].encode(), flush=False, **parts)
        deployment.flush()

    def has(name, expected):
        return {id: row["amount"] for id, row in stored(deployment, file, name).items()} == amounts(expected)

    tables = [table(f"{form}Orders", f"{form}.orders", ORDERS) for form in FORMS]
    tables += [table(f"{form}Customers", f"{form}.customers", "id int, name text, region text") for form in FORMS]
    file = deployment.topology("\n".join(tables))
    for form in FORMS:
        send(f"{form}.orders", before_the_truncate(captured(form, "orders")))
        send(f"{form}.customers", captured(form, "customers"))
    worker = deployment.start_worker(file, "--partitions", 3).wait_ready()
    for form in FORMS:
        eventually(lambda form=form: has(f"{form}Orders", rows_after(before_the_truncate(captured(form, "orders")))))
        eventually(lambda f=form: stored(deployment, file, f"{f}Customers") == rows_after(captured(f, "customers")))
        # From the start again, as after a connector's restart.
        send(f"{form}.orders", captured(form, "orders"))
    for form in FORMS:
        eventually(lambda form=form: has(f"{form}Orders", rows_after(captured(form, "orders"))))
    assert worker.metric("headrace_dead_letters_total") == 0


def change_at_random(database, draw, count):
    for _ in range(count):
        id, other, roll = draw.randrange(60), draw.randrange(60), draw.random()
        amount = Decimal(draw.randrange(-(10**11), 10**11)) / 100
        if roll < 0.35:
            # Text this long and this random is stored apart from its row, so an update does not send it.
            note = draw.randbytes(draw.choice([3, 6000])).hex()
            insert = "insert into orders values (%s, %s, %s, clock_timestamp(), localtimestamp, current_date)"
            database.execute(f"{insert} on conflict (id) do update set note = excluded.note", [id, amount, note])
        elif roll < 0.7:
            database.execute("update orders set amount = %s where id = %s", [amount, id])
        elif roll < 0.9:
            move = "update orders set id = %s where id = %s and not exists (select from orders where id = %s)"
            database.execute(move, [other, id, other])
        else:
            database.execute("delete from orders where id = %s", [id])


@pytest.mark.soak
@pytest.mark.timeout(900)
@pytest.mark.parametrize("form", FORMS)
def test_a_table_equals_a_real_database_under_random_changes(deployment, form):
    draw = random.Random(form)
    columns = "id bigint, amount numeric(12,2), note text, created_at timestamptz, seen_at timestamp, day date"
    file = deployment.topology(table("Orders", "shop.public.orders", columns))
    deployment.create_topic("shop.public.orders", 3)
    settings = {"topic.prefix": f"{deployment.prefix}shop"}
    for part in ("key", "value"):
        settings[f"{part}.converter"] = "org.apache.kafka.connect.json.JsonConverter"
        settings[f"{part}.converter.schemas.enable"] = str(form == "wrapped").lower()

    def is_equal():
        ours = stored(deployment, file, "Orders")
        for row in ours.values():
            row["created_at"] = datetime.fromisoformat(row["created_at"])
            row["seen_at"] = datetime.fromisoformat(row["seen_at"]).replace(tzinfo=None)
            row["day"] = datetime.fromisoformat(row["day"]).date()
        time.sleep(0.5)
        return ours == {row["id"]: row for row in database.execute("select * from orders")} and len(ours) > 20

    with (
        Postgres() as server,
        psycopg.connect(server.url.replace("+psycopg", ""), autocommit=True, row_factory=dict_row) as database,
    ):
        database.execute(f"create table orders ({columns}, primary key (id))")
        change_at_random(database, draw, 200)
        with Debezium(deployment.brokers, server.port, settings) as connector:
            worker = deployment.start_worker(file, "--partitions", 3).wait_ready()
            change_at_random(database, draw, 1000)
            eventually(is_equal, 120)
            change_at_random(database, draw, 500)
            database.execute("truncate orders")
            change_at_random(database, draw, 500)
            eventually(is_equal, 120)
            # It sends again what followed the last offset that it stored.
            connector.kill()
            worker.kill()
            change_at_random(database, draw, 1000)
            connector.start()
            deployment.start_worker(file, "--partitions", 3).wait_ready()
            eventually(is_equal, 120)
    assert deployment.all_records(deployment.dead_letters) == []
