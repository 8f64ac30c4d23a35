"""What starting a worker with another file would do to an app's state."""

from dataclasses import dataclass

from headrace.deployment.app import App
from headrace.deployment.description import Change, compare, describe, layout_after
from headrace.deployment.incarnations import check_topics_kept
from headrace.deployment.unfinished_rows import rows_at_risk
from headrace.plan.stages import Plan


@dataclass(frozen=True)
class Forecast:
    same_plan: bool
    change: Change
    running: bool
    # By the stage that they are for: the rows that the new plan could lose or repeat. Only a stopped app's count.
    stranded: dict[str, int]

    @property
    def needs_reset(self) -> list[str]:
        return list(dict.fromkeys([*self.change.reset, *self.change.dropped, *self.stranded]))


def forecast(app: App, plan: Plan) -> Forecast:
    stored = app.description()
    stored.check_finished(app.settings.name)
    check_topics_kept(stored, app.services)
    layout = layout_after(stored, plan, app.names, stored.slot_count)
    wanted = describe(layout, stored.revision + 1)
    change, running = compare(stored, wanted), app.log.group_size() > 0
    countable = not running and app.changelog(stored) is not None
    stranded = rows_at_risk(stored, change, layout.names, app.services) if countable else {}
    return Forecast(stored.is_plan_of(layout), change, running, stranded)
