"""Deletes the state that a slot no longer has a use for, so that it neither lingers nor comes back to life."""

from collections.abc import Collection, Generator, Iterator, Mapping
from typing import Final

from msgspec.structs import replace

from headrace.plan.model import Partition
from headrace.plan.stages import Plan, Stage
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.checkpoint.commit import commit_alone
from headrace.runtime.checkpoint.fencing import fence_databases
from headrace.runtime.checkpoint.recovery import Changelog, Restoring, recover
from headrace.runtime.checkpoint.reseeding import reseed
from headrace.runtime.layout import Layout
from headrace.runtime.settings import Services
from headrace.state.records import EntryLoader, Writer, space_of
from headrace.state.slot import Slot

# In a checkpoint's `state_names`: some of this state may be left, and none of it may be used.
VOID: Final = ""

_DELETIONS_A_COMMIT: Final = 20_000


def owners_in(plan: Plan, stage: Stage) -> list[str]:
    """All in the stage that state may be named after."""
    blocks = (node for node in plan.topology.nodes if isinstance(node, Partition) and node.name in stage.nodes)
    views = dict.fromkeys([*stage.views, *(part.view for part in stage.parts)])
    return [*stage.shared, *stage.nodes, *views, *(query.name for block in blocks for query in block.queries)]


def recover_for(
    layout: Layout, services: Services, changelog: Changelog, slot: Slot
) -> Generator[Restoring, None, bytes | None]:
    """`recover`, mend the changelog, and drop the state that a person has let go. No transaction may be open."""
    stored = yield from recover(services.log, changelog, slot, services.clock_ms())
    fence_databases(services, layout.names, changelog, slot.number, stored)
    if stored is None:
        return None
    stored = yield from reseed(services, changelog, slot, stored)
    plan, checkpoint = layout.plan, CHECKPOINT_FORMAT.decode(stored)
    here = [stage for stage in plan.stages if slot.number in layout.slots_of(stage)]
    in_use = set(plan.state_names.values())
    void = {name for name, state in checkpoint.state_names.items() if state not in in_use}
    # A single task that has moved to another slot leaves its state behind.
    if not void and checkpoint.progress.clocks_ms.keys() <= {stage.name for stage in here}:
        return stored
    kept = [name for stage in here for name in owners_in(plan, stage) if name not in void]
    return (yield from prune(services, changelog, slot, stored, {n: plan.state_names.get(n, n) for n in kept}, void))


def prune(
    services: Services, changelog: Changelog, slot: Slot, stored: bytes, kept: Mapping[str, str], void: Collection[str]
) -> Generator[Restoring, None, bytes]:
    """Delete all but the `kept` state, in ordinary commits. Returns the last one's checkpoint."""
    view, checkpoint = slot.at(stored), CHECKPOINT_FORMAT.decode(stored)
    checkpoint = replace(checkpoint, state_names=checkpoint.state_names | dict.fromkeys(void, VOID))
    reader, prefixes = EntryLoader(view), tuple(f"{state}/" for state in kept.values())
    writer, total, seen = Writer(reader.large()), view.count(), 0
    doomed: dict[bytes, None] = {}
    for page, is_last in _with_last(reader.pages()):
        doomed.update((key, None) for key in page if not space_of(key).startswith(prefixes))
        if len(doomed) >= (1 if is_last else _DELETIONS_A_COMMIT):
            writer.delete_records(list(doomed))
            doomed.clear()
            log, now_ms = services.log, services.clock_ms()
            view.checkpoint = stored = commit_alone(
                log, changelog.topic, slot, stored, checkpoint, writer.take(), now_ms
            )
            checkpoint = CHECKPOINT_FORMAT.decode(stored)
        seen += len(page)
        yield Restoring(min(seen, total), total, rebuilding=False)
    return stored


def _with_last(pages: Iterator[dict[bytes, bytes]]) -> Iterator[tuple[dict[bytes, bytes], bool]]:
    for page in pages:
        yield page, False
    yield {}, True
