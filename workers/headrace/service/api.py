"""The worker's HTTP routes: metrics and probes for all, and the console and its JSON API for those with access."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import msgspec
from flask import Flask, Response, request, send_from_directory
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import HTTPException
from xstatic.pkg import dagre  # type: ignore[import-untyped]

from headrace.errors import HeadraceError, Interruption
from headrace.plan.explain import explain
from headrace.plan.secrets import concealed
from headrace.plan.stages import Plan
from headrace.runtime.status import Status
from headrace.service.access import Access
from headrace.service.exposition import WorkerCollector
from headrace.service.health import why_unhealthy, why_unready
from headrace.service.loop import Statuses
from headrace.service.queries import Queries
from headrace.service.settings import ServiceSettings
from headrace.service.summary import recent_dead_letters, summarise

_OPEN_ENDPOINTS = ("metrics", "healthz", "readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(plan: Plan, settings: ServiceSettings, statuses: Callable[[], Statuses], access: Access) -> Flask:
    app = Flask(__name__, static_folder="console")
    registry = CollectorRegistry()
    registry.register(WorkerCollector(plan.topology, statuses))
    topology, queries = _describe(plan, settings), Queries(plan, settings)

    def probe(why_not: Callable[[Status], str | None]) -> Response:
        reason = next(filter(None, map(why_not, statuses().values())), None)
        return Response(f"{reason or 'ok'}\n", 503 if reason else 200, mimetype="text/plain")

    @app.before_request
    def check_access() -> None:
        if request.endpoint not in _OPEN_ENDPOINTS:
            access.check(request)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        response = _json({"error": error.description}, error.code or 500)
        response.headers.update({name: value for name, value in error.get_headers() if name != "Content-Type"})
        return response

    @app.errorhandler(HeadraceError)
    def report(error: HeadraceError) -> Response:
        return _json({"error": error.render()}, 503 if isinstance(error, Interruption) else 400)

    @app.get("/metrics")
    def metrics() -> Response:
        encode, content_type = choose_encoder(request.headers.get("Accept", ""))
        return Response(encode(registry), content_type=content_type)

    @app.get("/healthz")
    def healthz() -> Response:
        return probe(why_unhealthy)

    @app.get("/readyz")
    def readyz() -> Response:
        return probe(why_unready)

    @app.get("/")
    def console() -> Response:
        return app.send_static_file("index.html")

    @app.get("/console/dagre.js")
    def graph_layout_library() -> Response:
        return send_from_directory(dagre.BASE_DIR, "dagre.min.js")

    @app.get("/api/topology")
    def api_topology() -> Response:
        return _json(topology)

    @app.get("/api/status")
    def api_status() -> Response:
        return _json({"topology_digest": topology["digest"], **summarise(statuses().values())})

    @app.get("/api/dead-letters")
    def api_dead_letters() -> Response:
        return _json(recent_dead_letters(statuses().values()))

    @app.post("/api/query")
    def api_query() -> Response:
        return Response(msgspec.json.encode(queries.answer(request)), mimetype="application/json")

    return app


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, mimetype="application/json")


def _describe(plan: Plan, settings: ServiceSettings) -> dict[str, Any]:
    description = concealed(plan.topology.description, plan.topology.variables)
    described = {**asdict(explain(plan, settings.topic_prefix)), "name": settings.name, "description": description}
    return {**described, "digest": hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]}
