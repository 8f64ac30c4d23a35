"""Syntax tree to typed model: every name is resolved and every type checked before anything runs."""

from headrace.plan.check.on_demand import check_on_demand
from headrace.plan.check.program import check

__all__ = ["check", "check_on_demand"]
