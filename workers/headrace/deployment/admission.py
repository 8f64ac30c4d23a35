"""Lets a worker in if its plan is the app's, or can safely become it."""

import logging
import shlex
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from headrace.connectors.kafka.log import Admin, Partition, TopicSpec
from headrace.deployment.description import (
    Change,
    Description,
    compare,
    describe,
    layout_after,
    read_description,
    write_description,
)
from headrace.deployment.incarnations import (
    check_no_earlier_run,
    check_no_stray_state,
    check_topics_kept,
    incarnations_of,
)
from headrace.deployment.rights import check_rights, first_rights, rights_of
from headrace.deployment.topic_settings import enforce_settings, validate_topics
from headrace.deployment.unfinished_rows import changes_on_their_way, rows_at_risk
from headrace.deployment.view_topics import changing_topics, check_no_rows_left
from headrace.deployment.views import check_no_changes_lost, check_views, kept_topic_ids
from headrace.deployment.watch import Watch
from headrace.errors import HeadraceError
from headrace.plan.stages import Plan
from headrace.runtime.layout import Layout
from headrace.runtime.names import Names
from headrace.runtime.settings import DEFAULT_SLOTS, Services, Settings
from headrace.runtime.starts import find_starts
from headrace.runtime.topics import check_declared_keys

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PlanAdmission:
    plan: Plan
    settings: Settings
    services: Services

    def admit(self) -> Layout:
        """Returns once the plan is the stored one and its topics exist."""
        settings, services = self.settings, self.services
        log, names = services.log, Names(settings.name, settings.topic_prefix)
        check_rights(log, first_rights(names))
        log.create_topics([names.plans_spec()])
        enforce_settings(log, [names.plans_spec()])
        has_new_source = False
        while True:
            stored = read_description(log, names)
            layout, known = self._checked_layout(stored, names), stored.incarnations if stored else {}
            has_new_source |= self._start_new_sources(layout, stored)
            wanted, topics = describe(layout, stored.revision + 1 if stored else 1), layout.state_topics()
            ids = kept_topic_ids(stored, wanted, services) if stored else {}
            views, view_topics = wanted.views, {topic for view in wanted.views.values() for topic in view.topics}
            if stored and stored.is_same_as(wanted):
                log.create_topics(layout.topic_specs())
                enforce_settings(log, layout.topic_specs())
                if known.keys() >= set(topics) and ids.keys() >= view_topics:
                    if settings.start != "earliest" and not has_new_source:
                        _log.info("--start has no effect, since `%s` has read all its sources before", names.app)
                    return layout
                wanted, known = replace(stored, revision=wanted.revision), incarnations_of(log, topics) | known
                wanted, ids = replace(wanted, views=views), incarnations_of(log, view_topics) | ids
            elif stored:
                _check_change(stored, wanted, layout, settings, services)
            known = {topic: known[topic] for topic in topics if topic in known}
            write_description(log, names, replace(wanted, incarnations=known, view_topic_ids=ids))

    def dry_run(self) -> None:
        """Raises what `admit` might once the app's present workers have stopped. It changes nothing for them."""
        settings, services = self.settings, self.services
        names = Names(settings.name, settings.topic_prefix)
        check_rights(services.log, first_rights(names))
        stored = read_description(services.log, names)
        layout = self._checked_layout(stored, names)
        _check_topics(layout, [names.plans_spec(), *layout.topic_specs()], services.log)
        if stored:
            kept_topic_ids(stored, describe(layout, 0), services)
        if stored and not stored.is_plan_of(layout):
            change = compare(stored, describe(layout, 0))
            moved = _check_state(stored, change, layout, settings, services)
            if services.log.group_size():
                _check_same_routes(change, moved, settings)
            else:
                _check_rows(stored, change, moved, layout.names, settings, services)

    def _checked_layout(self, stored: Description | None, names: Names) -> Layout:
        services = self.services
        if stored:
            stored.check_finished(names.app)
            check_topics_kept(stored, services)
        layout = layout_after(stored, self.plan, names, _slot_count(stored, self.settings))
        check_rights(services.log, rights_of(layout))
        if stored is None or layout.names.changelog not in stored.incarnations:
            check_no_earlier_run(layout, services)
        if stored is None:
            check_no_stray_state(layout, services)
            _check_view_topics(layout, services)
        return layout

    def _start_new_sources(self, layout: Layout, stored: Description | None) -> bool:
        """Returns whether there are any. The starts hold only once they are stored, so all workers have the same."""
        new = [one for one in layout.sources if not stored or one.label not in stored.source_numbers]
        layout.starts |= find_starts(new, self.settings.start, self.services.log, self.services.clock_ms())
        return bool(new)

    def watch(self, layout: Layout) -> Callable[[], tuple[Partition, ...]]:
        return Watch(layout, self.services).look

    def check_still_current(self, layout: Layout) -> None:
        stored = read_description(self.services.log, layout.names)
        if stored:
            stored.check_finished(layout.names.app)
        own = describe(layout, 0)
        if stored is None or stored.generation != own.generation or not stored.is_same_as(own):
            raise HeadraceError(
                f"`{layout.names.app}` has changed to another plan since this worker started",
                hint="run every worker of an app with the same file",
            )


def reset_flags(names: Iterable[str]) -> str:
    return " ".join(f"--reset {shlex.quote(name)}" for name in names)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _slot_count(stored: Description | None, settings: Settings) -> int:
    if stored and settings.slots not in (None, stored.slot_count):
        raise HeadraceError(
            f"`{settings.name}` has {stored.slot_count} slots, and this worker was told {settings.slots}",
            hint=f"leave out --partitions, or stop the app and run `headrace rescale --partitions {settings.slots}`",
        )
    return stored.slot_count if stored else settings.slots or DEFAULT_SLOTS


def _check_view_topics(layout: Layout, services: Services) -> None:
    try:
        for view in layout.plan.topology.views:
            check_no_rows_left(view, changing_topics(layout, view), services.log)
    except HeadraceError:
        # The rows may be those of another first worker, which was quicker.
        if read_description(services.log, layout.names) is None:
            raise


def _check_topics(layout: Layout, specs: Collection[TopicSpec], admin: Admin) -> None:
    """Raises what making these topics ready would, or a declared key that its source's partitions don't suit."""
    validate_topics(admin, specs)
    check_declared_keys(layout, admin.describe_topics({source.topic for source in layout.sources}))


def _check_change(
    stored: Description, wanted: Description, layout: Layout, settings: Settings, services: Services
) -> None:
    change = compare(stored, wanted)
    try:
        moved = _check_state(stored, change, layout, settings, services)
    except HeadraceError:
        # The rows in a view's new topic may be those of another worker with this plan, which was quicker.
        if read_description(services.log, layout.names) == stored:
            raise
        return
    if not _await_empty_group(stored, layout.names, settings, services):
        return
    _check_rows(stored, change, moved, layout.names, settings, services)
    # Once this plan is stored, the old file may no longer start without a reset.
    _check_topics(layout, layout.topic_specs(), services.log)
    _log.info("the plan has changed: %d pieces of state are kept", len(change.kept))
    if lost := [*change.reset, *change.dropped]:
        _log.warning("the state of %s is dropped", ", ".join(lost))


def _check_state(
    stored: Description, change: Change, layout: Layout, settings: Settings, services: Services
) -> Collection[str]:
    """Returns the views that only move, and are filled again."""
    moved = check_views(stored, change, layout, settings.reset, services.log)
    if refused := [name for name in change.reset if name not in (*settings.reset, *moved)]:
        raise HeadraceError(
            f"{_listed(refused)} changed in a way that would misread the stored state",
            hint=f"to start with that state empty, pass {reset_flags(refused)}. "
            "`headrace plan-change` lists what is kept",
        )
    if refused := [name for name in change.dropped if name not in settings.reset]:
        raise HeadraceError(
            f"`{settings.name}` has state for {_listed(refused)}, which this file would delete",
            hint=f"if this is another topology, give it another --name. To keep the state of a renamed query, give it "
            f"its old name with @info(name='...'). To delete the state, pass {reset_flags(refused)}",
        )
    return moved


def _check_rows(
    stored: Description, change: Change, moved: Collection[str], names: Names, settings: Settings, services: Services
) -> None:
    """For a stopped app."""
    at_risk = rows_at_risk(stored, change, names, services)
    check_no_changes_lost(stored, at_risk, change.kept)
    check_no_changes_lost(stored, changes_on_their_way(stored, moved, names, services), moved)
    for stage, count in at_risk.items():
        if stage not in settings.reset:
            raise HeadraceError(
                f"{count:,} rows are on their way to `{stage}`, and the changed plan could lose or repeat them",
                hint=f"run the old plan until its input is quiet, or pass {reset_flags([stage])} to accept that",
            )


def _check_same_routes(change: Change, moved: Collection[str], settings: Settings) -> None:
    """For a running app, of which nobody can tell what will be on its way when it stops."""
    stages = [stage for stage in (*change.rerouted, *change.off_detour) if stage not in settings.reset]
    if at_risk := dict.fromkeys([*stages, *moved]):
        raise HeadraceError(
            f"the changed plan could lose or repeat rows that are on their way to {_listed(at_risk)} as the app stops",
            hint="stop the app while its input is quiet, and then try again",
        )


def _await_empty_group(stored: Description, names: Names, settings: Settings, services: Services) -> bool:
    """False if another worker has changed the plan meanwhile. A killed worker is a member until its session ends."""
    deadline_ms = services.clock_ms() + settings.session_timeout_ms + 2000
    while services.log.group_size():
        if read_description(services.log, names) != stored:
            return False
        if services.clock_ms() > deadline_ms:
            raise HeadraceError(
                f"workers with another plan are running as `{settings.name}`",
                hint="stop them all first, or give this topology another --name",
            )
        services.sleep_ms(500)
    return True
