"""Patterns and sequences.

A partial match is an *attempt*. Each step has a *line* of the attempts that wait for its event, and an attempt can
stand in several lines at once: in those of both operands of an `and`, or of a repeated step and the one after it.
An event is offered to the steps of its stream from the last to the first, and only to attempts that were in line
before it came, so it moves an attempt on by one step at most. In a sequence an attempt stays in line for one event.
"""

from collections.abc import Sequence

from headrace.operators.contracts import Context, Matcher
from headrace.operators.patterns.matcher import PatternMatcher
from headrace.plan.expressions import Expr
from headrace.plan.model import Pattern


def build_matcher(pattern: Pattern, ties: Sequence[Sequence[Expr]], context: Context) -> Matcher:
    return PatternMatcher(pattern, ties, context)
