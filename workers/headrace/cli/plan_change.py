"""`headrace plan-change`."""

from collections.abc import Iterator

from headrace.cli import cluster_options as options
from headrace.cli.deployed import deployed
from headrace.cli.shared import Imports, TopologyFile, load, warn
from headrace.deployment.admission import reset_flags
from headrace.deployment.plan_change import Forecast, forecast
from headrace.plan.distribute import split
from headrace.runtime.settings import Settings


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    redis: options.RedisUrl,
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """List the state that a worker with this file would keep, add, drop or have to reset."""
    topology = load(file, imports, topic_prefix)
    settings = Settings(name or topology.name, topic_prefix)
    with deployed(topology, settings, options.connection(brokers, kafka_config, kafka_options), redis) as app:
        found = forecast(app, split(topology))
    if found.running and found.change.rerouted:
        warn("the change reroutes rows. Ask again once the app has stopped, to see whether any are on their way")
    print("\n".join(_lines(found)))


def _lines(found: Forecast) -> Iterator[str]:
    change = found.change
    fates = {"keep": change.kept, "add": change.added, "drop": change.dropped, "reset": change.reset}
    yield from (f"{fate:<6} {name}" for fate, names in fates.items() for name in names)
    yield from (f"reset  {stage}: {count:,} rows are on their way" for stage, count in found.stranded.items())
    if found.same_plan:
        yield "This is the app's present plan."
    elif found.needs_reset:
        yield f"A worker refuses this file unless it is started with {reset_flags(found.needs_reset)}."
    else:
        yield "A worker accepts this file once the old ones have stopped."
