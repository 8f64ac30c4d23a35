"""The operators of a stage that belong to no query."""

from dataclasses import dataclass

from headrace.plan.physical.operators.base import Operator
from headrace.plan.views.circuit import View


@dataclass(frozen=True)
class Timer(Operator):
    """A trigger, the purging of a partition, or the expiry of a table's rows."""

    name: str
    keeps_state = uses_time = True


@dataclass(frozen=True)
class Circuit(Operator):
    """The weighted operators of a view, which take a whole batch once its chunks have run."""

    view: View
    keeps_state = True

    @property
    def uses_time(self) -> bool:
        return self.view.uses_time
