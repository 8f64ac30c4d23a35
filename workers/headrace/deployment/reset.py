"""Clears the state of a stopped app, or of some of its queries."""

from collections import deque
from collections.abc import Collection

from msgspec.structs import replace

from headrace.deployment.app import BATCH_BYTES, App
from headrace.deployment.description import Description, read_description
from headrace.deployment.incarnations import check_topics_kept
from headrace.deployment.stored_slots import drop_slots, stored_checkpoints
from headrace.deployment.unfinished_rows import changes_on_their_way
from headrace.deployment.view_topics import take_rows_back
from headrace.deployment.views import check_no_changes_lost, with_dependents
from headrace.errors import HeadraceError, did_you_mean
from headrace.runtime.checkpoint.checkpoint import CHECKPOINT_FORMAT
from headrace.runtime.checkpoint.pruning import VOID, prune
from headrace.state.errors import CorruptState


def check_resettable(app: App, names: Collection[str]) -> None:
    """Raise now what `reset_app` or `reset_queries` would, so that nobody is asked to confirm in vain."""
    if names:
        known = app.description().state_names
        if unknown := next((name for name in names if name not in known), None):
            hint = did_you_mean(unknown, known) or f"these keep state: {', '.join(known) or 'none'}"
            raise HeadraceError(f"`{app.settings.name}` keeps no state for `{unknown}`", hint)
    elif not _own_topics(app) and not stored_checkpoints(app.services.hashes, app.settings.name):
        hint = "check --name, --topic-prefix and --brokers"
        raise HeadraceError(f"there is nothing of `{app.settings.name}` to reset", hint)
    app.check_stopped()


def reset_queries(app: App, names: Collection[str]) -> None:
    """They start empty, at the input positions where the app stopped, and may be defined in any way."""
    description = app.description()
    check_topics_kept(description, app.services)
    names = with_dependents(description, names)
    # A view that starts anew would take them for its own.
    check_no_changes_lost(description, changes_on_their_way(description, names, app.names, app.services), names)
    locked = app.lock(description, "reset --query")
    app.log.begin_session(BATCH_BYTES)
    changelog = app.changelog(locked)
    for slot in app.slots(locked.slot_count):
        if changelog and (stored := app.recover(changelog, slot)):
            held = CHECKPOINT_FORMAT.decode(stored).state_names
            kept = {name: state for name, state in held.items() if name not in names and state != VOID}
            deque(prune(app.services, changelog, slot, stored, kept, held.keys() - kept), maxlen=0)
    state_names = {name: state for name, state in locked.state_names.items() if name not in names}
    # No plan has this fingerprint, so the next worker takes the queries for new ones.
    app.revise(locked, replace(locked, state_names=state_names, fingerprint="", unfinished="", unfinished_by=""))


def reset_app(app: App) -> None:
    """The next worker is the app's first. Sources, sinks and dead letters stay, but views take their rows back."""
    if stored := _readable_description(app):
        app.lock(replace(stored, unfinished=""), "reset")
        if topics := [topic for view in stored.views.values() for topic in view.topics]:
            app.log.begin_session(BATCH_BYTES)
            take_rows_back(app.log, topics, app.services.clock_ms())
    else:
        app.check_stopped()
    app.log.delete_topics([topic for topic in _own_topics(app) if topic != app.names.plans])
    drop_slots(app.services.hashes, app.settings.name)
    app.log.delete_group()
    # Last, since it holds the lock.
    app.log.delete_topics([app.names.plans])


def _own_topics(app: App) -> list[str]:
    names = app.names
    return [one for one in app.log.topic_names() if names.holds_state(one) or one in (names.clock, names.plans)]


def _readable_description(app: App) -> Description | None:
    try:
        return read_description(app.log, app.names)
    except CorruptState:
        # That keeps workers out as well as a lock does.
        return None
