"""Finds, in the address of a view's entry, the value that its rows were routed by."""

from collections.abc import Iterator
from typing import Any

from headrace.codegen import compile_key
from headrace.operators.views.contents import identity
from headrace.plan.distribute.views import splits
from headrace.plan.expressions import Column
from headrace.plan.stages import Plan, Stage
from headrace.plan.views.circuit import View
from headrace.rows import Key


class ViewKeys:
    """For a view in a stage that has a task in every slot. A part is what follows `prefix` in a space's name."""

    def __init__(self, view: View, stage: Stage, prefix: str) -> None:
        self.prefix = prefix
        if view.name not in stage.keys:
            # It stores only that it has begun.
            return
        split = next(one for one in splits(view) if one.input_keys == stage.keys[view.name])
        # By the start of a part: the position of the value in the key, or None if it is all of the key.
        self._positions: dict[str, int | None] = {
            str(operator): at if len(view.operators[operator].feeds[0].key) > 1 else None
            for operator, at in split.key_positions.items()
        }
        held, stored_by = split.held(view.output, view.output.row), identity(view)
        position = next((at for at, field in enumerate(stored_by) if field in held), None)
        self._positions["contents"] = position if len(stored_by) > 1 else None
        self._text = compile_key(Column(0, 0, type=split.input_keys[0].type))

    def key(self, part: str, address: Any) -> Key:
        position = self._positions[part.partition("/")[0].partition("-")[0]]
        # An address is the key, or starts with it. A key of several columns is a flat tuple.
        while isinstance(address, tuple | list) and (position is None or isinstance(address[0], tuple | list)):
            address = address[0]
        return self._text((address if position is None else address[position],))


def view_keys(plan: Plan) -> Iterator[tuple[str, Stage, ViewKeys]]:
    """For each view and each part of one: the view's name, the stage, and its keys."""
    for stage in plan.stages:
        for name in stage.views:
            yield name, stage, ViewKeys(stage.view(plan.topology, name), stage, f"{plan.state_names[name]}/")
        for part in stage.parts:
            yield part.view, stage, ViewKeys(part.as_view, stage, f"{plan.state_names[part.view]}/{part.prefix}")
