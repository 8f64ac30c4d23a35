"""Ends an admin command at a chosen call to Kafka or Redis, as a kill would."""

from headrace.deployment.app import App
from headrace.runtime.settings import Services, Settings

# The calls that change something.
WRITES = {
    *("announce", "create_topics", "send", "commit", "delete_topics", "delete_group"),
    *("apply", "begin_apply", "drop", "begin_rebuild", "extend_rebuild", "finish_rebuild"),
}


class Interrupted(BaseException):
    """No handler of the command's catches it."""


class _Watched:
    def __init__(self, service, after_write):
        self._service, self._after_write = service, after_write

    def __getattr__(self, name):
        method = getattr(self._service, name)

        def write(*arguments, **named):
            result = method(*arguments, **named)
            self._after_write(name)
            return result

        return write if name in WRITES else method


def watched_app(settings: Settings, log, hashes, after_write, **services):
    """`after_write` gets the name of each call that has changed something, and may raise `Interrupted`."""
    log, hashes = _Watched(log, after_write), _Watched(hashes, after_write)
    return App(settings, Services(log, hashes, **services), log)
