"""The HTTP routes over statuses that a test writes, for what a real worker can't be made to show on demand."""

import os
import threading
from contextlib import contextmanager

from werkzeug.serving import make_server

from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.status import Status
from headrace.service.access import Access
from headrace.service.api import create_app
from headrace.service.health import now_ms
from headrace.service.settings import ServiceSettings
from stack.server import HOST, free_port

PROGRAM = """
CREATE STREAM Clicks (page string);
@info(name = 'tally') INSERT INTO Counts SELECT page, count() AS n FROM Clicks GROUP BY page;
"""


def running(**changes):
    usual = {"app": "app", "worker": "w1", "phase": "running", "ready": True, "slot_count": 3}
    return Status(**{**usual, "heartbeat_ms": now_ms(), **changes})


def app_for(statuses, program=PROGRAM, address="127.0.0.1", token=None, environment=None, redis_url=None):
    """`statuses` is a list, which the test may change later."""
    plan = split(load_text(program, environment=environment or {}))
    settings = ServiceSettings(name="app", redis_url=redis_url or f"redis://{HOST}:{free_port()}")
    return create_app(plan, settings, lambda: dict(enumerate(statuses, os.getpid())), Access(address, token))


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
