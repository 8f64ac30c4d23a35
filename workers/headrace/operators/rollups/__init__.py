"""Named aggregations: for each granularity, a bucket for each group and period."""

from headrace.operators.rollups.periods import check_range
from headrace.operators.rollups.rollup import Rollup

__all__ = ["Rollup", "check_range"]
