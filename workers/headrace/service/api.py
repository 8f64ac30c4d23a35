"""The worker's HTTP routes: metrics and probes for all, and the console and its JSON API for those with access."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any
from urllib.parse import urlencode

import msgspec
from flask import Flask, Response, request, send_from_directory
from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import HTTPException, NotFound
from xstatic.pkg import dagre  # type: ignore[import-untyped]

from headrace.errors import HeadraceError, Interruption
from headrace.plan.explain import Explanation, explain
from headrace.plan.secrets import concealed, concealing
from headrace.plan.stages import Plan
from headrace.runtime.names import Names
from headrace.runtime.status import Status
from headrace.runtime.time_rules import TimeRules
from headrace.service.access import Access
from headrace.service.exposition import WorkerCollector
from headrace.service.figures.board import Board
from headrace.service.figures.overview import overview
from headrace.service.health import why_unhealthy, why_unready
from headrace.service.letters import Letters
from headrace.service.loop import Statuses
from headrace.service.nodes import Node, node_of
from headrace.service.queries import Queries
from headrace.service.samples import NodeSamples
from headrace.service.settings import ServiceSettings
from headrace.service.summary import summarise
from headrace.service.tails import Tails

_OPEN_ENDPOINTS = ("metrics", "healthz", "readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(
    plan: Plan, settings: ServiceSettings, statuses: Callable[[], Statuses], access: Access, board: Board, tails: Tails
) -> Flask:
    app = Flask(__name__, static_folder="console")
    registry = CollectorRegistry()
    registry.register(WorkerCollector(plan.topology, statuses))
    explanation = explain(plan, settings.topic_prefix)
    nodes = {vertex.id: node_of(plan.topology, vertex) for vertex in explanation.vertices}
    topology, queries, rules = (
        _describe(plan, explanation, nodes, settings),
        Queries(plan, settings),
        TimeRules.of(plan),
    )
    letters = Letters(tails, Names(settings.name, settings.topic_prefix).dead_letters)
    samples = NodeSamples(plan.topology, settings.topic_prefix, tails, board)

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

    @app.get("/api/figures")
    def api_figures() -> Response:
        return _json({"topology_digest": topology["digest"], **overview(board.look(), nodes.values(), rules)})

    @app.get("/api/samples/<vertex>")
    def api_samples(vertex: str) -> Response:
        if vertex not in nodes:
            raise NotFound("no vertex of /api/topology has this id")
        return _json(samples.of(nodes[vertex]))

    @app.get("/api/dead-letters")
    def api_dead_letters() -> Response:
        with concealing(plan.topology.variables):
            page = letters.page(request.args.to_dict())
        response = _json(page.letters)
        if page.before is not None:
            response.headers["Link"] = f'<?{urlencode({**request.args.to_dict(), "before": page.before})}>; rel="next"'
        return response

    @app.get("/api/dead-letters/counts")
    def api_dead_letter_counts() -> Response:
        with concealing(plan.topology.variables):
            return _json(letters.counts())

    @app.post("/api/query")
    def api_query() -> Response:
        return _json(queries.answer(request))

    return app


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, mimetype="application/json")


def _describe(
    plan: Plan, explanation: Explanation, nodes: Mapping[str, Node], settings: ServiceSettings
) -> dict[str, Any]:
    description = concealed(plan.topology.description, plan.topology.variables)
    described = {**asdict(explanation), "name": settings.name, "description": description}
    described["nodes"] = {vertex: node.described() for vertex, node in nodes.items()}
    return {**described, "digest": hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]}
