"""The names that state is stored under.

A name ends in a fingerprint of what decides the state's layout and meaning, and of the key that it is kept apart by.
These texts are a stored format: a change to any of them cuts every running app off from its state. What a
later release takes into account goes into `_additions`, and an app that 0.1.0 began keeps the name without them.
"""

import json
from collections.abc import Iterable, Iterator, Sequence

from headrace.plan import expressions as ex
from headrace.plan import model
from headrace.plan.distribute import traits
from headrace.plan.identity import digest, fingerprint, module_digests
from headrace.plan.stages import Stage


def state_names(topology: model.Topology, stages: Sequence[Stage]) -> dict[str, str]:
    """A query that stores nothing is left out, so that editing it never counts as a change of state."""
    added = dict(_additions(topology))
    texts = (pair for stage in stages for pair in layouts(topology, stage))
    return {name: f"{name}@{digest(text + added.get(name, ''))}" for name, text in texts}


def former_state_names(topology: model.Topology, stages: Sequence[Stage]) -> dict[str, str]:
    return {name: f"{name}@{digest(text)}" for stage in stages for name, text in layouts(topology, stage)}


def _additions(topology: model.Topology) -> Iterator[tuple[str, str]]:
    """For each query and aggregation, what decides its state's meaning and is not in the text of version 1."""
    for node in topology.nodes:
        for reader in (node,) if isinstance(node, model.Aggregation) else traits.queries(node):
            inputs = (reader.input,) if isinstance(reader, model.Aggregation) else traits.inputs(reader)
            handlers = (handler for source in inputs for handler in source.handlers)
            yield reader.name, "".join(_form("where", _handler(one)) for one in handlers if _is_where(one))
            if isinstance(reader, model.Aggregation) and reader.zone:
                yield reader.name, _form("zone", _quoted(reader.zone))
            elif reader.selector.where and reader.selector.aggregates:
                yield reader.name, _form("where", _expr(reader.selector.where))


def _is_where(handler: model.Handler) -> bool:
    return isinstance(handler, model.Filter) and handler.from_where


def layouts(topology: model.Topology, stage: Stage) -> Iterator[tuple[str, str]]:
    """Each piece of the stage's state, with the text that its fingerprint is taken from."""
    spread = "one task" if stage.mode == "single" else "every task"
    for name in stage.shared:
        key = _form(spread, _expr(stage.shared_keys.get(name)))
        if table := topology.tables.get(name):
            unique = [_form("unique", *index) for index in table.unique]
            if table.external is None:
                yield name, _form("table", _types(table.fields), *unique, table.ttl_ms is not None, key)
        elif window := topology.windows.get(name):
            yield name, _form("kept", _window(window), key)
        else:
            trigger = topology.triggers[name]
            yield name, _form("trigger", trigger.interval_ms, _quoted(trigger.cron))
    for view in (topology.views[name] for name in stage.views):
        # A view calls a function again to take a row back, so other code would take back another row.
        modules = sorted(module_digests((view.operators, view.output)))
        yield view.name, _form("view", fingerprint(view.operators, view.output, view.retention_ms), spread, *modules)
    for node in (node for node in topology.nodes if node.name in stage.nodes):
        key = _form(spread, *map(_expr, stage.keys.get(node.name, ())))
        if isinstance(node, model.Aggregation):
            kept = _form("every", *node.retention_ms)
            yield (
                node.name,
                _form("aggregation", _input(node.input), _selector(node.selector, True), _expr(node.time), kept, key),
            )
            continue
        if isinstance(node, model.Partition):
            key = _form(spread, *sorted(map(_partition_key, node.keys)))
            yield node.name, _form("partition", key, node.purge is not None)
        for query in traits.queries(node):
            if traits.remembers(topology, query):
                yield query.name, _query(topology, query, key)


def _window(window: model.NamedWindow) -> str:
    return _form("window", _types(window.fields), _handler(window.window), window.outputs)


def _query(topology: model.Topology, query: model.Query, key: str) -> str:
    # Its aggregates count on a named window to expire the rows that it once sent.
    named = [_window(topology.windows[s.name]) for s in traits.inputs(query) if s.name in topology.windows]
    rate = _form("rate", query.rate.keep, query.rate.every_ms, query.rate.every_events) if query.rate else None
    selector = _selector(query.selector, stores_rows=query.rate is not None)
    return _form(
        "query", _source(query.input), selector, query.action.kinds, rate, query.ttl_ms is not None, key, *named
    )


def _source(source: model.Input | model.Join | model.Pattern) -> str:
    if isinstance(source, model.Join):
        return _form("join", *map(_input, source.sides), _expr(source.on), *source.triggers, *source.preserved)
    if isinstance(source, model.Pattern):
        return _form("sequence" if source.is_sequence else "pattern", _element(source.root), source.within_ms)
    return _input(source)


def _input(source: model.Input) -> str:
    handlers = (_handler(handler) for handler in source.handlers if not _is_where(handler))
    return _form("from", _quoted(source.name), _types(source.fields), *handlers)


def _handler(handler: model.Handler) -> str:
    return _form("filter", _expr(handler.condition)) if isinstance(handler, model.Filter) else _call(handler)


def _element(element: model.Element) -> str:
    match element:
        case model.Step():
            return _input(element.input)
        case model.Absent():
            return _form("not", _element(element.step), element.for_ms)
        case model.Repeat():
            return _form("repeat", _element(element.step), element.least, element.most)
        case model.Both():
            return _form(element.operator, _element(element.left), _element(element.right))
        case model.Every():
            return _form("every", _element(element.inner))
        case model.Then():
            return _form("then", *map(_element, element.elements))


def _selector(selector: model.Selector, stores_rows: bool) -> str:
    values = _form("select", *map(_expr, selector.values)) if stores_rows else None
    return _form("group", *map(_expr, selector.group_by), _form("with", *map(_call, selector.aggregates)), values)


def _partition_key(key: model.PartitionKey) -> str:
    ranges = (_form(_quoted(label), _expr(condition)) for condition, label in key.ranges)
    return _form("of", _quoted(key.stream), _expr(key.value), *ranges)


def _call(call: model.StreamCall | model.WindowCall | model.AggregateCall | ex.Call) -> str:
    return _form(_quoted(call.name), *map(_expr, call.arguments))


def _expr(expr: ex.Expr | None) -> str:
    return "-" if expr is None else f"{_untyped(expr)}:{_named_type(expr).value}"


def _named_type(expr: ex.Expr) -> ex.Type:
    """Release 0.1.0 did not widen constant arithmetic that is too large for an int."""
    if isinstance(expr, ex.Arithmetic) and expr.type is ex.Type.LONG:
        sides = _named_type(expr.left), _named_type(expr.right)
        return ex.Type.INT if sides == (ex.Type.INT, ex.Type.INT) else expr.type
    return expr.type


def _untyped(expr: ex.Expr) -> str:
    match expr:
        case ex.Constant():
            return _quoted(expr.value)
        case ex.Column():
            return _form("column", expr.side, expr.index)
        case ex.Timestamp():
            return _form("timestamp", expr.side)
        case ex.StepColumn():
            return _form("step", expr.step, expr.position, expr.index)
        case ex.OutputColumn():
            return _form("output", expr.index)
        case ex.TableColumn():
            return _form("field", _quoted(expr.table), expr.index)
        case ex.AggregateValue():
            return _form("aggregate", expr.index)
        case ex.Arithmetic() | ex.Comparison() | ex.Logical():
            return _form(expr.operator, _expr(expr.left), _expr(expr.right))
        case ex.Member():
            return _form("member", _expr(expr.operand), expr.index)
        case ex.Not():
            return _form("not", _expr(expr.operand))
        case ex.IsNull():
            return _form("null", _expr(expr.operand))
        case ex.Choice():
            return _form("if", _expr(expr.condition), _expr(expr.then), _expr(expr.otherwise))
        case ex.InTable():
            return _form("in", _quoted(expr.table), _expr(expr.condition))
        case ex.Call():
            return _call(expr)
        case model.WindowCondition():
            return _form("while", _expr(expr.condition), *map(_call, expr.aggregates))
    raise AssertionError(f"no canonical text for {type(expr).__name__}")


def _types(fields: Iterable[ex.Field]) -> str:
    return _form("row", *(field.type.value for field in fields))


def _quoted(value: object) -> str:
    return json.dumps(value)


def _form(head: str, *parts: str | int | None) -> str:
    """A part is a form, a fixed word, a number or absent. A user's text is quoted first."""
    return f"({' '.join([head, *(part if isinstance(part, str) else json.dumps(part) for part in parts)])})"
