"""Runs one worker, or several, behind one HTTP endpoint."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.reader import KafkaReader
from headrace.connectors.redis.hashes import RedisHashes
from headrace.errors import HeadraceError
from headrace.plan.stages import Plan
from headrace.runtime.names import Names
from headrace.runtime.stalls.notes import NOTE_FORMAT, NOTE_KEY
from headrace.service.figures.board import Board
from headrace.service.loop import Loop, Statuses, Steppable
from headrace.service.processes import Processes
from headrace.service.settings import ServiceSettings
from headrace.service.watchdog import Tell

__all__ = ["ServiceSettings", "serve"]

_log = logging.getLogger(__name__)
_MAX_REQUEST_BYTES = 64 * 1024
# Two may wait for Redis and two for Kafka, and the probes must still be answered.
_THREADS = 8


def serve(plan: Plan, make_worker: Callable[[], Steppable], settings: ServiceSettings, kafka: Connection) -> None:
    """Returns after SIGTERM or SIGINT. `make_worker` is called once in each process, and opens its clients there."""
    # First, so that a worker that can't listen never joins the group.
    listener = _listen(settings.http_host, settings.http_port) if settings.http_port else None
    loop = Loop(settings.name, make_worker, partial(_telling, kafka, Names(settings.name, settings.topic_prefix)))
    workers = loop if settings.processes == 1 else Processes(loop, settings.processes, listener)
    # Even with no port of its own, since other workers' consoles show its figures.
    with closing(Board(settings.name, RedisHashes(settings.redis_url), workers.statuses, loop.set_watched)) as board:
        board.start()
        if listener:
            _answer_requests(listener, plan, settings, workers.statuses, board, kafka)
        workers.run()


@contextmanager
def _telling(kafka: Connection, names: Names) -> Iterator[Tell]:
    """Through a client of its own, since the loop's may be stuck. It connects when there is something to tell."""
    with ExitStack() as held:
        admin = cache(lambda: held.enter_context(closing(KafkaAdmin(kafka, names.app))))
        yield lambda note: admin().announce(names.clock, NOTE_FORMAT.encode(note), wait=False, key=NOTE_KEY)


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise HeadraceError(
            f"can't listen on {host}:{port}: {reason}",
            "choose another --http-host or --http-port, or serve nothing with --http-port 0",
        ) from None


def _answer_requests(
    listener: socket.socket,
    plan: Plan,
    settings: ServiceSettings,
    statuses: Callable[[], Statuses],
    board: Board,
    kafka: Connection,
) -> None:
    from waitress.server import create_server

    from headrace.service.access import Access
    from headrace.service.api import create_app
    from headrace.service.tails import Tails

    address, port = listener.getsockname()[:2]
    access = Access(address, settings.http_token)
    tails = Tails(partial(KafkaAdmin, kafka, settings.name), partial(KafkaReader, kafka, settings.name))
    app = create_app(plan, settings, statuses, access, board, tails)
    # It warns whenever a request waits for a thread, as a page's first requests always do.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app,
        sockets=[listener],
        ident="headrace",
        threads=_THREADS,
        max_request_body_size=_MAX_REQUEST_BYTES,
        asyncore_use_poll=True,
    )
    threading.Thread(target=server.run, name="http", daemon=True).start()
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    if access.closed:
        _log.info("metrics and probes at %s; the console is off until HEADRACE_HTTP_TOKEN is set", url)
    else:
        _log.info("console, metrics and probes at %s", url)
