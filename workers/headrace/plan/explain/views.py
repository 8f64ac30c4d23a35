"""What `explain` says of a view."""

from collections.abc import Collection, Iterator

from headrace.plan.distribute.views import splits
from headrace.plan.stages import Plan, Stage
from headrace.plan.views import circuit
from headrace.plan.views.circuit import View
from headrace.plan.views.parts import MergedAggregate, Part, Received

_CURE = "bound it in time, with `EMIT FINAL` last or `WITH (retention='7 days')` after its name"


def emits(view: View) -> str:
    if view.final:
        return "each row once, when the watermark has passed it"
    if view.adds_only:
        return "new rows only, so it is a stream"
    if view.key is None:
        return "changes to its rows, which can repeat"
    names = ", ".join(view.fields[position].name for position in view.key)
    return f"changes to its rows, by {names}" if names else "changes to its one row"


def sends(part: Part) -> str:
    return f"{'the totals' if part.totals else 'the changes'} of each step, to the rest of {part.view}"


def routed_fields(stage: Stage) -> list[str]:
    """The fields of a receiver's views that hold what it is split by."""
    return [
        rest.fields[at].name
        for name, rest in stage.rests.items()
        for split in splits(rest)
        if split.input_keys == stage.keys.get(name)
        for at in sorted(split.held(rest.output, rest.output.row))[:1]
    ]


def endless(plan: Plan) -> set[str]:
    """The parts of views that a stream reaches."""
    parts = (part for stage in plan.stages for part in stage.parts)
    return {part.name for part in parts if any(getattr(one, "is_stream", False) for one in part.circuit.operators)}


def operators(view: View) -> list[str]:
    """In the order that they run. Each is numbered, and names those that it reads."""
    words = []
    for position, operator in enumerate(view.operators):
        sources = ", ".join(_feed(view, feed) for feed in operator.feeds)
        if not isinstance(operator, circuit.Scan):
            words.append(f"#{position} {_kind(operator)}({sources})")
    return [*words, f"output({_feed(view, view.output)})"]


def _feed(view: View, feed: circuit.Feed) -> str:
    source = view.operators[feed.source]
    steps = {circuit.Where: "filtered", circuit.Expand: "unnested", circuit.Assign: "windowed"}
    done = dict.fromkeys(steps[type(step)] for step in feed.steps if type(step) in steps)
    if isinstance(source, Received) and source.origin:
        return f"{source.origin} through {source.name}"
    return " ".join([source.name if isinstance(source, circuit.Scan) else f"#{feed.source}", *done])


def _kind(operator: circuit.Operator) -> str:
    match operator:
        case circuit.Join():
            return f"{operator.kind} join" if operator.feeds[0].key else f"{operator.kind} join with no key"
        case circuit.Top():
            return f"top {operator.limit}"
        case circuit.Aggregate(measures=()):
            return "distinct"
        case MergedAggregate():
            return "aggregate"
    names = {circuit.AsOf: "asof join", circuit.OneRow: "one row", circuit.Over: "window functions"}
    return names.get(type(operator), type(operator).__name__.lower())


def growth(view: View, endless_parts: Collection[str] = ()) -> Iterator[str]:
    """State that follows from tables alone is bounded by them, so only what a stream can reach is listed."""
    endless: set[int] = set()
    for position, operator in enumerate(view.operators):
        fed = [feed.source in endless for feed in operator.feeds]
        if isinstance(operator, circuit.Scan) and (operator.is_stream or operator.name in endless_parts):
            endless.add(position)
        elif any(fed):
            if operator.feeds[0].key or not isinstance(operator, circuit.Aggregate | circuit.Top):
                endless.add(position)
            if kept := _kept(view, operator, fed):
                yield f"#{position} {_kind(operator)} keeps {kept}; {_CURE}"


def _kept(view: View, operator: circuit.Operator, fed: list[bool]) -> str | None:
    feed = operator.feeds[0]
    match operator:
        case circuit.Join() | circuit.AsOf():
            sides = zip(operator.feeds, fed, operator.horizons, strict=True)
            names = [_feed(view, side) for side, is_fed, horizon in sides if is_fed and not horizon]
            return f"every row of {' and '.join(names)}" if names else None
        case circuit.Aggregate(horizon=None):
            kinds = {"distinct" if measure.distinct else measure.function for measure in operator.measures}
            holding = {"distinct", "quantile_cont", "quantile_disc", "mode", "string_agg", "array_agg"}
            if kinds & (holding if feed.adds_only else holding | {"min", "max", "first"}):
                return "the values of every group"
            return "a row for every group" if feed.key else None
        case circuit.Top(horizon=None) if feed.adds_only:
            return "the best rows of every key" if feed.key else None
        case circuit.Top(horizon=None) | circuit.Over(horizon=None) | circuit.Sessions(horizon=None):
            return "every row"
        case circuit.Recall(horizon=None):
            return "your function's result for every row"
    return "every row" if isinstance(operator, circuit.Threshold) and fed[0] else None
