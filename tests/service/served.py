"""The HTTP routes over statuses that a test writes, for what a real worker can't be made to show on demand."""

import os
import threading
from contextlib import closing, contextmanager

from werkzeug.serving import make_server

from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.runtime.status import SlotStatus, Status
from headrace.service.access import Access
from headrace.service.api import create_app
from headrace.service.figures.board import Board
from headrace.service.health import now_ms
from headrace.service.settings import ServiceSettings
from headrace.service.tails import Tails
from headrace.state.memory_hashes import MemoryHashes
from stack.server import HOST, free_port
from tests.simulation.broker import Broker
from tests.simulation.memory_log import MemoryLog, Network

PROGRAM = """
CREATE STREAM Clicks (page string);
@info(name = 'tally') INSERT INTO Counts SELECT page, count() AS n FROM Clicks GROUP BY page;
"""
LETTERS = "app.dead-letters"


def running(**changes):
    usual = {"app": "app", "worker": "w1", "phase": "running", "ready": True, "slot_count": 3}
    return Status(**{**usual, "heartbeat_ms": now_ms(), **changes})


def alone(**changes):
    """A worker that runs all of its app."""
    return running(**{"slot_count": 1, "slots": (SlotStatus(0),), **changes})


def app_for(statuses, program=PROGRAM, address="127.0.0.1", token=None, environment=None, redis_url=None, hashes=None):
    """`statuses` is a list, which the test may change later. Kafka is the app's `broker`, in memory."""
    plan = split(load_text(program, environment=environment or {}))
    settings = ServiceSettings(name="app", redis_url=redis_url or f"redis://{HOST}:{free_port()}")
    log = MemoryLog(broker := Broker(), Network())

    def latest():
        return dict(enumerate(statuses, os.getpid()))

    board = Board("app", hashes or MemoryHashes(), latest, lambda is_watched: None)
    app = create_app(plan, settings, latest, Access(address, token), board, Tails(lambda: log, log.reader))
    app.board, app.broker = board, broker
    return app


def add_letter(app, value, at_ms=None, **notes):
    if LETTERS not in app.broker.topics:
        app.broker.create(LETTERS, 1)
    notes = {"error": "it is not JSON", "cause": "invalid-json", "stream": "Clicks", **notes}
    headers = [(name, str(text).encode()) for name, text in notes.items()]
    app.broker.partition((LETTERS, 0)).append(None, value.encode(), at_ms or now_ms(), headers)


@contextmanager
def sharing(app):
    """Lets it exchange figures with the other apps on the same hashes."""
    with closing(app.board):
        app.board.start()
        yield app.test_client()


@contextmanager
def serving(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        with sharing(app):
            yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
