"""From a topology's text to its checked model, with the built-in catalog and any modules of the user's."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from headrace.catalog import default_catalog
from headrace.formats.codec import columns
from headrace.language import parse, parse_file, parse_on_demand, tree
from headrace.plan.catalog import Catalog
from headrace.plan.check import check, check_on_demand
from headrace.plan.model import OnDemand, Topology
from headrace.plan.physical.batch_calls import with_batch_calls


def load_file(path: str | os.PathLike[str], imports: Sequence[str] = (), topic_prefix: str | None = None) -> Topology:
    """The prefix is part of the subject of a schema that columns are taken from."""
    return with_batch_calls(check(parse_file(path), _catalog(imports, topic_prefix)))


def load_text(
    text: str,
    name: str = "topology",
    imports: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    topic_prefix: str | None = None,
    sorted_view: str | None = None,
) -> Topology:
    """`name` stands for the file's: errors show it, and it names a topology that has no `@App:name`.

    The `sorted_view` gets a field for each key of its `ORDER BY` that it does not select.
    """
    program = parse(text, name, environment)
    statements = tuple(
        replace(one, keeps_order=True) if isinstance(one, tree.ViewDefinition) and one.name.text == sorted_view else one
        for one in program.statements
    )
    return with_batch_calls(check(replace(program, statements=statements), _catalog(imports, topic_prefix)))


def load_on_demand(text: str, topology: Topology, imports: Sequence[str] = ()) -> OnDemand:
    return check_on_demand(parse_on_demand(text), topology, default_catalog(imports))


def _catalog(imports: Sequence[str], topic_prefix: str | None = None) -> Catalog:
    catalog = default_catalog(imports)
    prefix = os.environ.get("HEADRACE_TOPIC_PREFIX", "") if topic_prefix is None else topic_prefix
    catalog.columns = partial(columns, topic_prefix=prefix)
    return catalog
