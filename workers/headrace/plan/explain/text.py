"""What `headrace explain` prints."""

from collections.abc import Iterator

from headrace.plan.explain.graph import Emitter, Explanation, Intake, Output, StageFacts


def as_text(explanation: Explanation) -> str:
    stages = explanation.stages
    shuffles = sum(intake.routing != "local" for stage in stages for intake in stage.inputs)
    head = f"{explanation.name}: {_counted(len(stages), 'stage')}, {_counted(shuffles, 'shuffle')}"
    return "\n\n".join([head, *("\n".join(_stage(stage)) for stage in stages)])


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count <= 1 else 's'}"


def _stage(stage: StageFacts) -> Iterator[str]:
    modes = {"free": "needs no key", "keyed": f"split by {stage.key}", "single": "one task"}
    yield f"stage {stage.name}: {modes[stage.mode]}"
    yield from _labelled("why", [stage.reason])
    yield from _labelled("reads", [line for intake in stage.inputs for line in _intake(intake)])
    yield from _labelled("runs", [line for query in stage.queries for line in _query(query)])
    yield from _labelled("writes", list(map(_output, stage.outputs)))
    yield from _labelled("rules", [", ".join(stage.rules)] if stage.rules else [])
    yield from _labelled("grows", [f"{growth.name}: {growth.cause}" for growth in stage.unbounded])


def _labelled(label: str, lines: list[str]) -> Iterator[str]:
    return (f"  {'' if position else label:<7}{line}" for position, line in enumerate(lines))


def _intake(intake: Intake) -> Iterator[str]:
    origins = [f"topic {topic}" for topic in intake.topics] + [f"stage {name}" for name in intake.senders]
    yield f"{intake.stream} from {', '.join(origins)}"
    routes = {
        "local": "no shuffle" + (f": the source declares key {intake.key}" if intake.key else ""),
        "keyed": f"shuffled by {intake.key}",
        "single": "shuffled to the one task",
        "broadcast": "sent to every task",
    }
    through = f" through {', '.join(intake.shuffle_topics)}" if intake.shuffle_topics else ""
    yield f"  {routes[intake.routing]}{through}"
    yield from _rules(intake.rules)


def _query(query: Emitter) -> Iterator[str]:
    places = [f"line {query.line}"] * bool(query.line) + [f"in {query.partition}"] * bool(query.partition)
    yield query.name + (f" ({', '.join(places)})" if places else "") + (f" into {query.target}" if query.target else "")
    yield f"  emits {query.emits}"
    yield f"  plan {' > '.join(query.operators)}"
    yield from _rules(query.rules)


def _rules(rules: list[str]) -> list[str]:
    return [f"  rules {', '.join(rules)}"] if rules else []


def _output(output: Output) -> str:
    ends = [f"topic {topic}" for topic in output.topics] + [f"stage {name}" for name in output.receivers]
    return f"{output.stream} to {', '.join(ends) or 'the log'}"
