"""Real change records, from PostgreSQL 15 and Debezium 3.7.1, and what they come to."""

import json
from base64 import b64decode
from decimal import Decimal
from pathlib import Path

ORDERS = "id bigint, customer_id int, amount decimal(12,2), status text, created_at timestamp"


def captured(form, table):
    lines = map(json.loads, Path(__file__).with_name(f"{form}.jsonl").read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line["topic"].endswith(table)]


def before_the_truncate(lines):
    cut = next(line["timestamp"] for line in lines if line["kind"] == "truncate")
    return [line for line in lines if line["timestamp"] < cut]


def rows_after(lines):
    """By id, worked out in the database's own order."""
    changes = [(found := json.loads(line["value"])).get("payload", found) for line in lines if line["value"]]
    rows = {}
    for change in sorted(changes, key=lambda change: change["source"]["lsn"]):
        if change["op"] == "t":
            rows.clear()
        elif change["op"] == "d":
            rows.pop(change["before"]["id"], None)
        else:
            rows[change["after"]["id"]] = change["after"]
    return rows


def amounts(rows):
    return {
        id: row["amount"] and Decimal(int.from_bytes(b64decode(row["amount"]), signed=True)) / 100
        for id, row in rows.items()
    }
