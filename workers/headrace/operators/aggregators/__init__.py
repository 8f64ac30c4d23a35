"""The built-in aggregators. Each is updated by add and remove, and returns to its empty state with its last row."""

from headrace.operators.aggregators import counting, gathering, ranking, sql, totals
from headrace.plan.catalog import Catalog

REGISTRIES = (totals.TOTALS, ranking.RANKING, counting.COUNTING, gathering.GATHERING, sql.SQL)


def register(catalog: Catalog) -> None:
    for registry in REGISTRIES:
        registry.register(catalog)
