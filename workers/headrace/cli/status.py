"""`headrace status`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import repeat
from typing import Annotated

import typer

from headrace.cli import cluster_options as options
from headrace.cli.deployed import deployed
from headrace.cli.shared import Imports, TopologyFile, load, size_text, warn
from headrace.deployment.status import AppStatus, app_status
from headrace.plan.distribute import split
from headrace.runtime.settings import Settings


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    redis: options.RedisUrl,
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Show each slot's owner, lag and state size, how far a backfill has come, and what stalls output."""
    topology = load(file, imports, topic_prefix)
    settings = Settings(name or topology.name, topic_prefix)
    with deployed(topology, settings, options.connection(brokers, kafka_config, kafka_options), redis) as app:
        status = app_status(app, split(topology))
    if not status.same_plan:
        warn("this file is not the app's present plan, and lag is for this file's sources: see `headrace plan-change`")
    if status.unfinished:
        warn(f"`headrace {status.unfinished}` is under way or was interrupted, and no worker starts until it has ended")
    backfill = status.backfill
    if as_json:
        derived = (
            {"backfill": asdict(backfill) | {"fraction": backfill.fraction, "left_s": backfill.left_s}}
            if backfill
            else {}
        )
        print(json.dumps(asdict(status) | derived))
        return
    print("\n".join(_table(status)))
    if backfill:
        print(f"\nbackfill: {backfill.sentence}")
    if troubles := list(_troubles(status)):
        print("", *troubles, sep="\n")


def _troubles(status: AppStatus) -> Iterator[str]:
    for stall in status.stalls:
        since = f" since {_time(stall.since_ms)}" if stall.since_ms else ""
        workers = f" [{stall.workers[0]}{' and others' * (len(stall.workers) > 1)}]" if stall.workers else ""
        yield f"stalled{since} ({stall.cause}): {stall.message}{workers}"
    for one in status.hot_keys:
        key = json.dumps(one.key, ensure_ascii=False)
        yield f"hot key: {key} has {one.share:.0%} of the rows of `{one.stage}` in slot {one.slot}"


def _table(status: AppStatus) -> Iterator[str]:
    slots = status.slots
    rows: list[tuple[str, ...]] = [("slot", "owner", "lag", "entries", "state", "event time", "last commit")]
    for one in slots:
        counts = _count(one.lag_records), _count(one.entries), size_text(one.state_bytes)
        rows.append((str(one.slot), one.owner or "-", *counts, _time(one.event_time_ms), _time(one.committed_ms)))
    lags = [one.lag_records for one in slots if one.lag_records is not None]
    workers = len({one.owner for one in slots if one.owner})
    totals = _count(sum(lags) if len(lags) == len(slots) else None), _count(sum(one.entries for one in slots))
    sizes = [one.state_bytes for one in slots if one.state_bytes is not None]
    size = size_text(sum(sizes) if len(sizes) == len(slots) else None)
    rows.append(("all", f"{workers} worker{'' if workers == 1 else 's'}", *totals, size, "", ""))
    shards = ["shard", *(one.shard or "" for one in slots), ""] if slots[0].shard else repeat("")
    rows = [(*row, shard) for row, shard in zip(rows, shards, strict=False)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<>>><<<", widths, strict=True))
        yield "  ".join(cells).rstrip()


def _count(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"


def _time(time_ms: int | None) -> str:
    return "-" if time_ms is None else f"{datetime.fromtimestamp(time_ms // 1000, UTC):%Y-%m-%d %H:%M:%S}Z"
