"""Checks a whole program: its definitions first, then what reads them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import TypeVar

from headrace.errors import ProgramError
from headrace.language import limits, tree
from headrace.plan import model
from headrace.plan.catalog import Catalog
from headrace.plan.check import streams, tables, unsupported
from headrace.plan.check.aggregations import check_aggregation
from headrace.plan.check.context import Context
from headrace.plan.check.hints import located
from headrace.plan.check.loose_ends import refuse_empty_tables, refuse_loops, refuse_shared_view_topics
from headrace.plan.check.naming import name_all
from headrace.plan.check.options import Annotations
from headrace.plan.check.ordering import PendingQuery, check_chains, when_ready
from headrace.plan.check.queries import check_partition, check_query
from headrace.plan.check.views import ViewChecker
from headrace.plan.expressions import Type
from headrace.plan.identity import program_digest
from headrace.plan.secrets import concealed, concealing

Kind = TypeVar("Kind")


def check(program: tree.Program, catalog: Catalog) -> model.Topology:
    """Resolve every name and type, or raise `ProgramError` for the first fault."""
    with concealing(program.variables):
        return _check(Context(catalog), program)


def _check(context: Context, program: tree.Program) -> model.Topology:
    statements = program.statements
    if not statements:
        raise ProgramError(f"{program.span.file} holds no statement", "start with `CREATE STREAM S (id string);`")
    name, description, playback = _app(context, program)
    for function in _only(tree.FunctionDefinition, statements):
        _define_function(context, function)
    feeds = _define_streams_and_tables(context, statements)
    triggers = _define_triggers(context, statements)
    for window in _only(tree.WindowDefinition, statements):
        streams.define_window(context, window)
    views = ViewChecker(context, found) if (found := _only(tree.ViewDefinition, statements)) else None
    nodes, readers = _check_readers(context, [*feeds, *statements], views)

    read = {name.text for reader in readers for name in reader.reads} | (views.stored_outside if views else set())
    written = {reader.writes or "" for reader in readers} | set(triggers)
    written |= {name for name in context.definitions if name.startswith("!")}
    defined = context.definitions.values()
    connected = {one.name: streams.with_default_topic(one, read, written) for one in _only(model.Stream, defined)}
    if views:
        connected = {name: views.with_times(stream, readers) for name, stream in connected.items()}
    refuse_empty_tables(context, [*feeds, *statements])
    refuse_shared_view_topics(connected, context)
    refuse_loops(connected, context, readers)
    return model.Topology(
        name,
        connected,
        {table.name: table for table in _only(model.Table, defined)},
        {window.name: window for window in _only(model.NamedWindow, defined)},
        triggers,
        {aggregation.name: aggregation for aggregation in _only(model.Aggregation, defined)},
        nodes,
        playback,
        description,
        tuple(concealed(warning, program.variables) for warning in dict.fromkeys(context.warnings)),
        context.scripts,
        program.variables,
        digest=program_digest(program),
        views=context.views,
    )


def _only(kind: type[Kind], items: Iterable[object]) -> list[Kind]:
    return [item for item in items if isinstance(item, kind)]


def _app(context: Context, program: tree.Program) -> tuple[str, str, model.Playback | None]:
    annotations = Annotations(program.annotations, "an app")
    texts = []
    for key in ("App:name", "App:description"):
        options = annotations.take(key)
        texts.append(options and options.text(""))
        if options:
            options.finish(context)
    playback = None
    if options := annotations.take("App:playback"):
        idle_ms, increment_ms = options.duration_ms("idle.time"), options.duration_ms("increment", least=0)
        options.finish(context)
        if (idle_ms is None) != (increment_ms is None):
            raise options.missing("increment" if idle_ms else "idle.time", "1 sec")
        playback = model.Playback(idle_ms, increment_ms or 0)
    if misplaced := annotations.take("App:async"):
        raise ProgramError("`@Async` belongs to a stream, not to the app", "remove it", misplaced.span)
    annotations.ignore("App:qlVersion", "App:instances", "App:statistics", "App:enforceOrder")
    annotations.finish(context)
    return texts[0] or PurePath(program.span.file).stem, texts[1] or "", playback


def _define_function(context: Context, written: tree.FunctionDefinition) -> None:
    name = written.name.text
    compile_script = context.catalog.scripts.get(written.language.text.lower())
    if compile_script is None:
        raise unsupported.script_language(written.language.text, written.language.span)
    if name in context.scripts:
        raise ProgramError(f"the function `{name}` is defined twice", "keep one", written.name.span)
    Annotations(written.annotations, "a function").finish(context)
    with located(written.name.span):
        context.scripts[name] = compile_script(name, Type(written.returns), written.body)


def _define_streams_and_tables(context: Context, statements: Sequence[tree.Statement]) -> list[tree.Query]:
    """Returns the queries that feed tables from topics."""
    indexes: dict[str, list[tree.IndexDefinition]] = defaultdict(list)
    for index in _only(tree.IndexDefinition, statements):
        indexes[index.table.text].append(index)
    feeds: list[tree.Query] = []
    fault_streams = []
    # A definition may be repeated word for word.
    for written in dict.fromkeys(s for s in statements if isinstance(s, tree.StreamDefinition | tree.TableDefinition)):
        if isinstance(written, tree.TableDefinition):
            feeds += tables.define_table(context, written, indexes.pop(written.name.text, []))
        elif written.name.text.startswith("!"):
            fault_streams.append(written)
        else:
            streams.define_stream(context, written)
    for fault_stream in fault_streams:
        streams.check_fault_stream(context, fault_stream)
    for orphans in indexes.values():
        context.table(orphans[0].table)
    return feeds


def _define_triggers(context: Context, statements: Sequence[tree.Statement]) -> dict[str, model.Trigger]:
    triggers: dict[str, model.Trigger] = {}
    for written in _only(tree.TriggerDefinition, statements):
        if written.name.text in triggers:
            raise ProgramError(f"the trigger `{written.name.text}` is defined twice", "keep one", written.name.span)
        triggers[written.name.text] = streams.define_trigger(context, written)
    return triggers


def _check_readers(
    context: Context, statements: Sequence[tree.Statement], views: ViewChecker | None
) -> tuple[tuple[model.Node, ...], list[PendingQuery]]:
    blocks = [statement for statement in statements if isinstance(statement, tree.Query | tree.Partition)]
    inner_streams: dict[int, dict[str, model.Stream]] = {id(block): {} for block in blocks}
    readers = [PendingQuery(aggregation) for aggregation in _only(tree.AggregationDefinition, statements)]
    for block in blocks:
        if isinstance(block, tree.Query):
            readers.append(PendingQuery(block))
        else:
            readers += [PendingQuery(query, inner_streams[id(block)]) for query in block.queries]
    readers += views.readers(readers) if views else []
    written = [reader.statement for reader in readers]
    limits.check_count(written, limits.MAX_QUERIES, "queries", "make several topologies, linked by topics")
    names = name_all(context, blocks, taken={*context.definitions, *(reader.writes or "" for reader in readers)})

    nodes: list[model.Node] = []
    queries: dict[int, model.Query] = {}
    for reader in when_ready(context, readers):
        if isinstance(reader.statement, tree.Query):
            query = views.with_tables(reader.statement) if views else reader.statement
            queries[id(reader.statement)] = check_query(context, query, names[id(reader.statement)])
        elif isinstance(reader.statement, tree.AggregationDefinition):
            nodes.append(check_aggregation(context, reader.statement))
        elif views:
            views.define(reader.statement)
    if views:
        views.finish(readers)
    check_chains(context, readers)
    for block in blocks:
        if isinstance(block, tree.Query):
            nodes.append(queries[id(block)])
        else:
            members = [queries[id(query)] for query in block.queries]
            nodes.append(check_partition(context, block, names[id(block)], members, inner_streams[id(block)]))
    return tuple(nodes), readers
