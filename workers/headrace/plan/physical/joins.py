"""What a join must do with each side's rows, and what it must remember of its pairs."""

from headrace.plan import model
from headrace.plan.distribute.traits import is_bare
from headrace.plan.periods import joined_period
from headrace.plan.physical import coverage
from headrace.plan.physical import operators as op
from headrace.plan.physical.timing import held_streams, reorders


def lower_join(topology: model.Topology, query: model.Query, join: model.Join, wants_expired: bool) -> op.Join:
    left, right = join.sides
    bare = is_bare(topology, left), is_bare(topology, right)
    probes = [join.triggers[side] and (join.preserved[side] or not bare[1 - side]) for side in (0, 1)]
    if left.name == right.name and left.name in topology.windows and all(probes):
        # One window holds both sides, so probing from each would give every pair twice.
        probes[1] = False
    same_period = joined_period([coverage.window_of(topology, side) for side in join.sides]) is not None
    probing = [side for side in (0, 1) if probes[side]]
    aggregates = bool(query.selector.aggregates)

    # This choice is a stored format: it may depend only on what a state name depends on.
    tracking: op.Tracking
    if not (aggregates or wants_expired):
        tracking = "none"
    elif all(bare[side] for side in probing):
        tracking = "trigger" if wants_expired else "none"
    elif len(probing) == 1:
        tracking = "trigger" if coverage.rows_leave(topology, join.sides[probing[0]], wants_expired) else "none"
    else:
        finds_pairs_again = not (same_period or query.rate or any(bare))
        is_steady = join.on is None or coverage.is_steady(join.on)
        tracking = "none" if finds_pairs_again and is_steady and not aggregates else "both sides"
    refuses_late = frozenset(side for side in probing if bare[side] and _refuses_late(topology, join, side))
    fleeting = tuple(bare[side] or coverage.holds_only_unseen_rows(join.sides[side].window) for side in (0, 1))
    return op.Join(join, join.on, bare, (probes[0], probes[1]), fleeting, same_period, tracking, refuses_late)


def _refuses_late(topology: model.Topology, join: model.Join, side: int) -> bool:
    own, other = join.sides[side], coverage.window_of(topology, join.sides[1 - side])
    return bool(other and other.bound.timed) and own.name not in held_streams(topology) and not reorders(own)
