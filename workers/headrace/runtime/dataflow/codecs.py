"""A plan's decoders, encoders and key selectors. They outlive a failure, with the schemas that they have fetched."""

from dataclasses import replace

from headrace.formats import codec
from headrace.plan.physical import reading
from headrace.plan.stages import Inlet, Stage
from headrace.plan.views.outputs import written_streams
from headrace.runtime.dataflow.key_selector import KeySelector
from headrace.runtime.layout import Layout


class Codecs:
    def __init__(self, layout: Layout) -> None:
        # By source label; by stream, one for each sink; and by stage, one for each inlet.
        self.decoders = {
            one.label: codec.decoder(one.stream, one.options, reading(layout.plan, one.stream))
            for one in layout.sources
        }
        self.encoders = {
            stream.name: [codec.encoder(stream, sink, layout.names.prefix) for sink in stream.sinks]
            for stream in written_streams(layout.plan.topology)
        }
        self.selectors = {
            stage.name: [KeySelector(_as_routed(stage, inlet), position) for position, inlet in enumerate(stage.inlets)]
            for stage in layout.plan.stages
        }


def _as_routed(stage: Stage, inlet: Inlet) -> Inlet:
    """Views that keep nothing have no use for a declared key: their records don't carry it."""
    is_used = stage.mode != "free" or stage.nodes or inlet.routing != "local" or inlet.stream in stage.outlets
    return inlet if is_used else replace(inlet, key=None)
