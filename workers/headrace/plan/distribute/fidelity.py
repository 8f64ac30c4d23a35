"""What splitting by key does to chunks and to the order of rows, and whether any reader could tell."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from headrace.plan.distribute.flow import Flow, Group, Member
from headrace.plan.distribute.keyings import Keying
from headrace.plan.distribute.rules import Unsplittable
from headrace.plan.model import Partition
from headrace.plan.stages import Inlet


class Chunks(IntEnum):
    """A stream's chunks in a keyed stage, against those of one process."""

    # Each holds one key, and is either the same chunk or cut where no reader can tell.
    ONE_KEY = 0
    # The same chunks, which may hold several keys.
    WHOLE = 1
    # Each holds one key's rows of a chunk.
    BY_KEY = 2


@dataclass(frozen=True)
class Fidelity:
    chunks: Chunks = Chunks.ONE_KEY
    # Whether the rows of different keys can be merged back into their order.
    in_order: bool = True


_BY_KEY = Fidelity(Chunks.BY_KEY, in_order=False)
_AT_INLET = {"runs": Fidelity(), "none": Fidelity(Chunks.WHOLE), "groups": _BY_KEY}


def follow(flow: Flow, inlets: Iterable[Inlet], chosen: Mapping[Member, Keying]) -> Mapping[str, Fidelity]:
    """That of each stream in a keyed stage. Raises if one of the stage's own members could tell."""
    streams = {inlet.stream: _AT_INLET[inlet.cut] for inlet in inlets}
    members = [member for member in flow.ordered(chosen) if member.node]
    before = None
    while streams != before:
        before = dict(streams)
        for member in members:
            taken = _worst(streams.get(name, Fidelity()) for name in member.reads)
            given = _through(flow, member, chosen[member], taken)
            for name in member.writes:
                # A fault stream is written from the midst of a query, by a chunk or by a timer.
                streams[name] = _BY_KEY if name.startswith("!") else _worst([given, streams.get(name, given)])
    return streams


def check_exits(flow: Flow, group: Group, streams: Mapping[str, Fidelity]) -> None:
    """Raises if a later stage could tell."""
    for name in (name for member in flow.ordered(group) for name in member.writes):
        readers = [reader for reader in flow.readers[name] if reader not in group]
        if readers and not streams.get(name, Fidelity()).in_order:
            raise Unsplittable(f"`{readers[0].name}` reads the rows of `{name}` in an order that spans their keys")


def _through(flow: Flow, member: Member, keying: Keying, taken: Fidelity) -> Fidelity:
    node, timed = member.node, member.emits_by_timer
    if keying.input_keys:
        return taken if taken.chunks is Chunks.ONE_KEY and not timed else _BY_KEY
    # A query hands cut chunks on to readers that are checked in turn. A partition hands on what look like its runs.
    can_tell = flow.needs_chunks([member]) if isinstance(node, Partition) else member.reads_boundaries
    if taken.chunks is Chunks.BY_KEY and can_tell:
        raise Unsplittable(f"`{member.name}` depends on where chunks end, and splitting by key would cut them")
    return Fidelity(Chunks.ONE_KEY, taken.in_order and not timed) if isinstance(node, Partition) else taken


def _worst(parts: Iterable[Fidelity]) -> Fidelity:
    listed = [Fidelity(), *parts]
    return Fidelity(max(part.chunks for part in listed), all(part.in_order for part in listed))
