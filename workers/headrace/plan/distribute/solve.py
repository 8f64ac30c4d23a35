"""Finds one key for each stream and each piece of shared state in a group, on which all its members agree."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from headrace.plan.distribute.flow import Flow, Member
from headrace.plan.distribute.keyings import Keying, is_stateless, keyings, keyless
from headrace.plan.distribute.lineage import Holders
from headrace.plan.distribute.rules import Unsplittable
from headrace.plan.expressions import Column, Expr
from headrace.plan.model import Stream

# The search can go back on its choices. One task is always correct, so it gives up rather than take long.
_TRIES_PER_MEMBER = 200


@dataclass(frozen=True)
class Solution:
    keyings: Mapping[Member, Keying]
    keys: Mapping[str, Expr]


@dataclass(frozen=True)
class _Choices:
    """What the members chosen so far leave open."""

    allowed: Mapping[str, Holders]
    needed: frozenset[str]

    def narrowed(self, keying: Keying) -> "_Choices | None":
        allowed = dict(self.allowed)
        needed = self.needed.union(name for name, _ in keying.needs)
        for name, keys in keying.needs + keying.offers:
            allowed[name] = allowed.get(name, keys) & keys
            if name in needed and not allowed[name]:
                return None
        return _Choices(allowed, needed)


def solve(flow: Flow, members: Collection[Member], copied: Collection[str], declared: Mapping[str, Expr]) -> Solution:
    """Prefers the `declared` keys of sources, which cost no shuffle."""
    order = flow.ordered(members)
    options = {member: keyings(flow, member, member.shared.intersection(copied)) for member in order}
    stateless = {member for member in order if is_stateless(member, copied)}
    # Rows that several queries write to one sink are in order for a key only if all of them follow that key.
    unions = frozenset(
        m.name
        for m in order
        if isinstance(m.subject, Stream) and len(flow.writers[m.name]) + flow.has_source(m.name) > 1
    )
    for pinned in _subsets(declared):
        start = _Choices({name: frozenset([key]) for name, key in pinned.items()}, unions)
        if found := _search(order[::-1], options, stateless, start):
            return found
    names = [f"`{member.name}`" for member in order if member.node]
    listed = ", ".join(names[:4]) + (" and more" if len(names) > 4 else "")
    raise Unsplittable(f"no one key passes through {listed}, which share state, a sink or paths that meet")


def _subsets(declared: Mapping[str, Expr]) -> Iterator[Mapping[str, Expr]]:
    if len(declared) > 1:
        yield declared
    yield from ({name: key} for name, key in declared.items())
    yield {}


def _search(
    order: Sequence[Member], options: Mapping[Member, Sequence[Keying]], stateless: Collection[Member], start: _Choices
) -> Solution | None:
    """Readers come before writers, so a stateless member knows whether anything needs a key from it."""

    def attempts(member: Member, choices: _Choices) -> Iterator[Keying]:
        needs_none = member in stateless and choices.needed.isdisjoint(member.writes)
        return iter([keyless(member)] if needs_none else options[member])

    chosen: dict[Member, Keying] = {}
    path = [(start, attempts(order[0], start))]
    for _ in range(_TRIES_PER_MEMBER * len(order)):
        choices, untried = path[-1]
        if (keying := next(untried, None)) is None:
            path.pop()
            if not path:
                return None
        elif narrowed := choices.narrowed(keying):
            chosen[order[len(path) - 1]] = keying
            if len(path) == len(order):
                return Solution(chosen, {name: min(narrowed.allowed[name], key=_position) for name in narrowed.needed})
            path.append((narrowed, attempts(order[len(path)], narrowed)))
    return None


def _position(key: Expr) -> int:
    return key.index if isinstance(key, Column) else -1
