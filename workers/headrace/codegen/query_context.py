"""What the emitter of a query, an aggregation or a partition is handed."""

from dataclasses import dataclass

from headrace.codegen.context import StageContext
from headrace.codegen.failures import Failures
from headrace.codegen.routes import Routes
from headrace.codegen.shared import Shared


@dataclass(frozen=True)
class QueryContext:
    stage: StageContext
    # The stage's, or inside a partition that partition's.
    routes: Routes
    failures: Failures
    shared: Shared
