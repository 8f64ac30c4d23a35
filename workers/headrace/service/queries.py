"""`POST /api/query`: read-only statements over the committed state."""

from contextlib import closing
from typing import Any, Final

import msgspec
from werkzeug.exceptions import BadRequest, UnsupportedMediaType
from werkzeug.wrappers import Request

from headrace.connectors.redis.hashes import RedisHashes
from headrace.deployment.query import run_query
from headrace.load import load_on_demand
from headrace.plan.secrets import concealing
from headrace.plan.stages import Plan
from headrace.service.settings import ServiceSettings
from headrace.service.turns import Turns

MOST_ROWS: Final = 1000
_members: Final = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Body(msgspec.Struct, forbid_unknown_fields=True):
    query: str


class Queries:
    def __init__(self, plan: Plan, settings: ServiceSettings) -> None:
        self._plan, self._settings = plan, settings
        self._turns = Turns("this worker is answering another query: ask again, or use `headrace query`")

    def answer(self, request: Request) -> dict[str, Any]:
        # No other site's page can send this type without the worker's consent.
        if request.mimetype != "application/json":
            raise UnsupportedMediaType("send the query with `Content-Type: application/json`")
        try:
            statement = msgspec.json.decode(request.get_data(), type=_Body).query
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise BadRequest(f'{error}: send a JSON object such as {{"query": "select * from Rooms"}}') from None
        with self._turns.take():
            return self._run(statement)

    def _run(self, statement: str) -> dict[str, Any]:
        topology, settings = self._plan.topology, self._settings
        with concealing(topology.variables), closing(RedisHashes(settings.redis_url)) as hashes:
            request = load_on_demand(statement, topology, settings.imports)
            answer = run_query(self._plan, settings.name, hashes, request, MOST_ROWS, has_worker=True)
            # By way of the lines, so that each value has the digits that `headrace query` prints.
            rows = [list(_members(line).values()) for line in answer.lines()]
        return {"columns": answer.columns, "rows": rows, "truncated": answer.truncated}
