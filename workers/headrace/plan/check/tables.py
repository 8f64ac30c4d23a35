"""Checks the definitions of tables, with their keys, indexes and the topics that feed them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from headrace.errors import ProgramError, Span
from headrace.language import limits, tree
from headrace.language.build_expressions import balanced
from headrace.plan import model
from headrace.plan.check.columns import with_columns
from headrace.plan.check.connectors import Endpoint, check_source, sends_errors_to_stream
from headrace.plan.check.context import Context
from headrace.plan.check.hints import choices
from headrace.plan.check.options import Annotations, Options, position_of
from headrace.plan.check.streams import fields_of
from headrace.plan.expressions import Field, Type

_DELETED = Field("_deleted", Type.BOOL)
# Before it is a bool, it says what kind of change the row is: see `operators.tables.changes`.
_CHANGE = Field(_DELETED.name, Type.OBJECT)
_SQL_TYPES = ("sql", "rdbms")
_FED_TYPES = ("kafka", "stream")
_COLLECTION_TYPES = ("database", "c8db")
# Macrometa's options for a collection, none of which changes what a query sees.
_OF_COLLECTIONS = (
    *("collection", "collection.name", "collection.type", "replication.type", "map.type", "from", "to"),
    *("batch.size", "batch.flush.time.ms", "partition.key", "partition.key.type", "sorting.key", "sorting.key.type"),
)
_INDEX_TYPES = ("hash", "persistent", "skiplist", "ttl")
_DEFAULT_EXPIRY_S = "3600"


@dataclass
class _Draft:
    """A table's settings, as its annotations and indexes add to them."""

    name: str
    fields: tuple[Field, ...]
    unique: list[tuple[int, ...]] = field(default_factory=list)
    indexes: list[tuple[int, ...]] = field(default_factory=list)
    ttl_ms: int | None = None
    replicated: bool = False
    preload: bool = False
    external: dict[str, str] | None = None
    sources: list[model.Source] = field(default_factory=list)

    def positions(self, names: Sequence[tuple[str, Span]]) -> tuple[int, ...]:
        found = {position_of(name.strip(), self.fields, self.name, span): span for name, span in names}
        for index, span in found.items():
            if self.fields[index].type == Type.OBJECT:
                raise ProgramError("an object can't be part of a key or an index", "make the field a string", span)
        if len(found) > limits.MAX_KEY_FIELDS:
            message = f"a key or an index can have at most {limits.MAX_KEY_FIELDS} fields"
            raise ProgramError(message, "join some into one with `str:concat`", names[0][1])
        return tuple(found)


def define_table(
    context: Context, written: tree.TableDefinition, indexes: Sequence[tree.IndexDefinition]
) -> list[tree.Query]:
    """Returns the queries that feed the table from its topics, if it has any."""
    written = with_columns(context, written)
    draft = _Draft(written.name.text, fields_of(written.name, written.columns))
    annotations = Annotations(written.annotations, "a table")
    _take_keys(context, draft, annotations)
    for options in annotations.take_all("store") + annotations.take_all("table"):
        _take_storage(context, draft, options)
    draft.sources += [_source(context, draft, options) for options in annotations.take_all("source")]
    _take_settings(context, draft, annotations)
    annotations.finish(context)
    for index in indexes:
        _add_index(context, draft, index)
    if not draft.unique:
        draft.unique += [(source.key,) for source in draft.sources[:1] if source.key is not None]
    _check_consistent(draft, written.name.span)
    unique = tuple(dict.fromkeys(draft.unique))
    table = model.Table(
        draft.name,
        draft.fields,
        unique,
        tuple(index for index in dict.fromkeys(draft.indexes) if index not in unique),
        draft.ttl_ms,
        draft.replicated,
        draft.preload,
        draft.external,
        span=written.name.span,
    )
    context.define(written.name, table)
    return _feed(context, table, draft.sources, written.name) if draft.sources else []


def _take_keys(context: Context, draft: _Draft, annotations: Annotations) -> None:
    def named_in(options: Options) -> tuple[int, ...]:
        names = [(option.value, option.span) for option in options.take_all("")]
        options.finish(context)
        if not names:
            raise ProgramError(f"{options.subject} names no field", f"write ('{draft.fields[0].name}')", options.span)
        return draft.positions(names)

    if primary := annotations.take("PrimaryKey"):
        draft.unique.append(named_in(primary))
    for options in annotations.take_all("Index"):
        index = named_in(options)
        if len(index) > 1:
            hint = "write an `@Index` for each, or `CREATE INDEX i ON TABLE T (a, b)` for one over both"
            raise ProgramError("`@Index` takes one field", hint, options.span)
        if index in draft.indexes:
            raise ProgramError("this index is given twice", "keep one", options.span)
        draft.indexes.append(index)


def _take_settings(context: Context, draft: _Draft, annotations: Annotations) -> None:
    if ttl := annotations.take("ttl"):
        draft.ttl_ms = ttl.duration_ms("")
        ttl.finish(context)
        if draft.ttl_ms is None:
            raise ProgramError("`@ttl` needs a duration", "write `@ttl('1 day')`", ttl.span)
    for name in ("replicated", "preload"):
        if flag := annotations.take(name):
            setattr(draft, name, flag.flag("") is not False)
            flag.finish(context)
    if on_error := annotations.take("OnError"):
        _refuse_fault_stream(on_error, "action")
        on_error.finish(context)
    annotations.ignore("info")


def _refuse_fault_stream(options: Options, key: str) -> None:
    if sends_errors_to_stream(options, key):
        hint = "a row that it refuses is dead-lettered; or set `@OnError(action='stream')` on the writing query's input"
        raise ProgramError("a table has no fault stream", hint, options.span)


def _take_storage(context: Context, draft: _Draft, options: Options) -> None:
    draft.ttl_ms = options.duration_ms("ttl") or draft.ttl_ms
    draft.replicated |= bool(options.flag("replicated"))
    draft.preload |= bool(options.flag("preload"))
    if primary := options.take("primary.key"):
        draft.unique.insert(0, draft.positions([(name, primary.span) for name in primary.value.split(",")]))
    _refuse_fault_stream(options, "on.error")
    named = options.take("type")
    type = named.value.lower() if named else None
    if type in _SQL_TYPES:
        draft.external = {"type": type} | {option.key.lower(): option.value for option in options.take_rest()}
    elif type in _FED_TYPES:
        draft.sources.append(_source(context, draft, options))
    elif named is None or type in _COLLECTION_TYPES:
        if named:
            message = (
                f"`{draft.name}` is kept in Headrace's own state and starts empty: there is no Macrometa collection"
            )
            context.warn(message, named.span)
            draft.ttl_ms = _seconds_as_ms(options.take("kv.expiration")) or draft.ttl_ms
        elif (has_topic := options.take("topic")) or options.take("url") or options.subject == "a store":
            raise options.missing("type", "kafka" if has_topic else "sql")
        if cache := options.take_prefixed("cache."):
            context.warn("`@cache` is ignored: only a table in a SQL database has a cache of its own", cache[0].span)
        options.take_all(*_OF_COLLECTIONS if named else ["replication.type"])
        options.finish(context)
    else:
        hint = choices(named.value, (*_SQL_TYPES, *_FED_TYPES, "database"), "types of table")
        raise ProgramError(f"tables of type `{named.value}` are not supported", hint, named.span)


def _source(context: Context, draft: _Draft, options: Options) -> model.Source:
    options.expect("ttl", "replicated", "preload", "primary.key")
    return check_source(context, options, Endpoint(draft.name, draft.fields))


def _seconds_as_ms(option: tree.Option | None) -> int | None:
    if option and not (option.value.isdecimal() and len(option.value) < 13 and int(option.value)):
        raise ProgramError(f"`{option.key}` must be a number of seconds", "write '3600' for an hour", option.span)
    return int(option.value) * 1000 if option else None


def _add_index(context: Context, draft: _Draft, index: tree.IndexDefinition) -> None:
    options = Options(index.options, "an index", index.span)
    named = options.take("type")
    type = named.value.lower() if named else "hash"
    if named and type not in _INDEX_TYPES:
        reason = "needs Macrometa's platform" if type in ("fulltext", "geo") else "does not exist"
        raise ProgramError(f"the index type `{named.value}` {reason}", choices(type, _INDEX_TYPES, "types"), named.span)
    positions = draft.positions([(name.text, name.span) for name in index.fields])
    if type == "ttl":
        expiry = options.take("expireAfter") or tree.Option(index.span, "expireAfter", _DEFAULT_EXPIRY_S)
        draft.ttl_ms = _seconds_as_ms(expiry)
    else:
        (draft.unique if options.flag("unique") or index.unique else draft.indexes).append(positions)
    options.take_all("sparse", "deduplicate")
    options.finish(context)
    Annotations(index.annotations, "an index").finish(context)


def _check_consistent(draft: _Draft, span: Span) -> None:
    if draft.external is not None and (draft.ttl_ms or draft.replicated):
        message = f"`{'ttl' if draft.ttl_ms else 'replicated'}` does not apply to a table in a SQL database"
        raise ProgramError(message, "remove it", span)
    if draft.sources and any(field.name == _DELETED.name for field in draft.fields):
        raise ProgramError(f"a table that a topic feeds can't have a field `{_DELETED.name}`", "rename it", span)


def _feed(context: Context, table: model.Table, sources: list[model.Source], name: tree.Name) -> list[tree.Query]:
    """The stream `T.feed`, and queries that apply its rows: an upsert, and a delete for a record with a null value."""
    span, key = name.span, table.unique[0] if table.unique else ()
    feed = tree.Name(span, f"{table.name}.feed")
    changing = any(source.mapper.type == "debezium" for source in sources)
    fields = (*table.fields, _CHANGE if changing else _DELETED) if key else table.fields
    context.define(feed, model.Stream(feed.text, fields, tuple(replace(s, deletes_by=key) for s in sources), span=span))
    applied = tree.Name(span, f"{table.name}.changes") if changing else feed
    selected = tuple(tree.Selected(span, tree.Field(span, field.name), None) for field in table.fields)

    def query(action: tree.Action, *handlers: tree.Handler) -> tree.Query:
        info = tree.Annotation(span, "info", (tree.Option(span, "name", f"{table.name}-{action.verb}-from-topic"),))
        source = tree.Source(span, applied, handlers)
        return tree.Query(span, source, tree.Selection(span, selected), action, annotations=(info,))

    if changing and not key:
        hint = f"add primary.key='{table.fields[0].name}', as the database has it"
        raise ProgramError("a table that Debezium feeds needs its primary key", hint, span)
    if not key:
        context.warn(f"`{table.name}` has no primary key, so every record of its topic adds a row", span)
        return [query(tree.Action(span, "insert", name))]
    parts = [table.fields[index].name for index in key]
    equalities = [tree.Binary(span, "==", tree.Field(span, part, table.name), tree.Field(span, part)) for part in parts]
    matches = balanced("and", equalities)
    deleted = tree.Field(span, _DELETED.name)
    return [
        *([_ordering(context, table, feed, applied)] if changing else []),
        query(tree.Action(span, "upsert", name, on=matches), tree.Filter(span, tree.Unary(span, "not", deleted))),
        query(tree.Action(span, "delete", name, on=matches), tree.Filter(span, deleted)),
    ]


def _ordering(context: Context, table: model.Table, feed: tree.Name, applied: tree.Name) -> tree.Query:
    """The query that turns a database's changes into upserts and deletes, in the stream `applied`."""
    span = feed.span
    context.define(applied, model.Stream(applied.text, (*table.fields, _DELETED), span=span))
    key = table.unique[0]
    columns = (tree.Field(span, table.fields[at].name) for at in dict.fromkeys([*key, *range(len(table.fields))]))
    call = tree.Call(span, tree.Name(span, "debezium changes"), (tree.Constant(span, len(key), "int"), *columns))
    is_deleted = tree.Unary(span, "is null", tree.Field(span, _CHANGE.name))
    deleted = tree.Selected(span, is_deleted, tree.Name(span, _DELETED.name))
    selected = (*(tree.Selected(span, tree.Field(span, field.name), None) for field in table.fields), deleted)
    info = tree.Annotation(span, "info", (tree.Option(span, "name", f"{table.name}-order-changes"),))
    reading = tree.Source(span, feed, (tree.StreamFunction(span, call),))
    action = tree.Action(span, "insert", applied)
    return tree.Query(span, reading, tree.Selection(span, selected), action, annotations=(info,))
