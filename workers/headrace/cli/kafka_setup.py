"""`headrace kafka-setup`."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from headrace.cli import cluster_options as options
from headrace.cli.shared import Imports, TopologyFile, load
from headrace.connectors.kafka.admin_log import AdminLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.log import REPLICAS
from headrace.connectors.kafka.rights import Right
from headrace.deployment.description import MOST_SLOTS, Description, layout_after, read_description
from headrace.deployment.rights import console_rights, rights_of, view_rights
from headrace.deployment.topic_settings import safe_settings
from headrace.errors import HeadraceError
from headrace.plan.distribute import split
from headrace.runtime.layout import Layout
from headrace.runtime.names import Names
from headrace.runtime.settings import DEFAULT_SLOTS, new_worker_id


def command(
    file: TopologyFile,
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    partitions: Annotated[
        int | None,
        typer.Option(envvar="HEADRACE_PARTITIONS", min=1, max=MOST_SLOTS, help=f"Slots. By default {DEFAULT_SLOTS}."),
    ] = None,
    replicas: Annotated[int, typer.Option(min=1, max=32767, help="The topics' replication factor.")] = REPLICAS,
    principal: Annotated[str | None, typer.Option(help="Whom the workers log in as. By default User:NAME.")] = None,
    brokers: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", envvar="HEADRACE_BROKERS", help="The brokers that the commands name."),
    ] = None,
    command_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An administrator's settings, for Kafka's tools to read.")
    ] = None,
    deployed: Annotated[
        bool, typer.Option("--deployed", help="For an app that has run: ask the brokers for its slots and its topics.")
    ] = False,
    console: Annotated[
        bool, typer.Option("--console", help="Also let the console read the dead letters and the sinks.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Print the commands that create a topology's topics and ACLs. It changes nothing."""
    topology = load(file, imports, topic_prefix)
    names, stored = Names(name or topology.name, topic_prefix), None
    principal = principal or f"User:{names.app}"
    if not re.fullmatch(r"\w+:.+", principal):
        raise typer.BadParameter("write it as Kafka does, such as User:alice", param_hint="--principal")
    if not f"{principal}{brokers}{command_config}".isprintable():
        raise typer.BadParameter("--principal, --brokers and --command-config take no control characters")
    if deployed:
        if not brokers:
            raise typer.BadParameter("it needs --brokers", param_hint="--deployed")
        stored = _stored_plan(options.connection(brokers, kafka_config, kafka_options), names, partitions)
    layout = layout_after(stored, split(topology), names, stored.slot_count if stored else partitions or DEFAULT_SLOTS)
    topics, rights = _topics(layout, replicas), _rights(layout, stored, console=console)
    if as_json:
        print(json.dumps({"topics": topics, "acls": [_acl(right, principal) for right in rights]}, indent=2))
        return
    target = f"--bootstrap-server {shlex.quote(brokers)}" if brokers else '--bootstrap-server "$HEADRACE_BROKERS"'
    target += f" --command-config {shlex.quote(str(command_config))}" if command_config else ""
    # No comments, since an interactive zsh would run them.
    for topic in topics:
        print("kafka-topics.sh", target, shlex.join(_creation(topic)))
    for grant in _grants(rights):
        print("kafka-acls.sh", target, shlex.join(["--add", "--allow-principal", principal, *grant]))


def _stored_plan(connection: Connection, names: Names, partitions: int | None) -> Description:
    with closing(AdminLog(connection, names.app, new_worker_id())) as log:
        log.check()
        stored = read_description(log, names)
    if stored is None:
        hint = "leave out --deployed, or check --name, --topic-prefix and --brokers"
        raise HeadraceError(f"`{names.app}` has never run here: {names.plans} holds no plan", hint)
    if partitions not in (None, stored.slot_count):
        hint = "leave out --partitions. `headrace rescale` creates its own topics, so ask again after it"
        raise HeadraceError(f"`{names.app}` has {stored.slot_count} slots, and not {partitions}", hint)
    return stored


def _topics(layout: Layout, replicas: int) -> list[dict[str, Any]]:
    return [
        {
            "name": spec.name,
            "partitions": spec.partitions,
            "replication_factor": replicas,
            "config": dict(sorted({**safe_settings(replicas), **spec.config}.items())),
        }
        for spec in (layout.names.plans_spec(), *layout.topic_specs())
    ]


def _rights(layout: Layout, stored: Description | None, *, console: bool) -> list[Right]:
    held = [topic for view in stored.views.values() for topic in view.topics] if stored else []
    rights = [*rights_of(layout), *view_rights(layout, held), *(console_rights(layout) if console else ())]
    return list(dict.fromkeys(rights))


def _acl(right: Right, principal: str) -> dict[str, str]:
    return {
        "principal": principal,
        "resource_type": right.resource,
        "name": right.name,
        "pattern_type": "prefixed" if right.is_prefix else "literal",
        "operation": right.operation,
    }


def _creation(topic: dict[str, Any]) -> list[str]:
    words = ["--create", "--if-not-exists", "--topic", topic["name"], "--partitions", str(topic["partitions"])]
    words += ["--replication-factor", str(topic["replication_factor"])]
    return words + [word for key, value in topic["config"].items() for word in ("--config", f"{key}={value}")]


def _grants(rights: Sequence[Right]) -> Iterator[list[str]]:
    """One for each resource."""
    by_resource: dict[tuple[str, str, bool], list[str]] = {}
    for right in rights:
        by_resource.setdefault((right.resource, right.name, right.is_prefix), []).extend(
            ["--operation", right.operation]
        )
    for (resource, name, is_prefix), operations in by_resource.items():
        yield [f"--{resource}", name, *["--resource-pattern-type", "prefixed"] * is_prefix, *operations]
