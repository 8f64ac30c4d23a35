"""Lets a query go on with state that is stored under an earlier name of its own.

A name changes with no change of meaning in two cases. A release may put more into a fingerprint than 0.1.0 did. And the
made-up name of a query gains or loses a digest when another query with the same input and target comes or goes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Final

from headrace.plan.distribute import fitted
from headrace.plan.stages import Plan

_MADE_UP: Final = re.compile(r"(.+-to-.+?|partition-.+?)(-query|-[0-9a-f]{6}(-\d+)?)?@([0-9a-f]{10})")


def adopt(plan: Plan, stored: Mapping[str, str], adopted: Mapping[str, str], *, from_first_release: bool) -> Plan:
    """The plan with the names that its state is stored under. `stored` and `adopted` are the last description's."""
    plan = fitted(plan, stored.values())
    names = dict(plan.state_names)
    own_names = {state: own for own, state in adopted.items()}
    held = {own_names.get(state, state): state for state in stored.values()}
    for owner, own in plan.state_names.items():
        former = plan.former_state_names.get(owner) if from_first_release else None
        names[owner] = held.get(own) or held.get(former or own) or own
    taken = set(names.values())
    orphans = _by_stem((own, state) for own, state in held.items() if state not in taken)
    newcomers = _by_stem((state, owner) for owner, state in names.items() if state not in stored.values())
    for stem, owners in newcomers.items():
        if len(owners) == 1 and len(orphans[stem]) == 1:
            names[owners[0]] = orphans[stem][0]
    moved = {own: names[owner] for owner, own in plan.state_names.items() if names[owner] != own}
    return replace(plan, state_names=names, adopted=moved) if moved else plan


def _by_stem(pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """The second of each pair, by the first one's made-up name without its digest, and its fingerprint."""
    found = defaultdict(list)
    for state_name, value in pairs:
        if match := _MADE_UP.fullmatch(state_name):
            found[match[1], match[4]].append(value)
    return found
