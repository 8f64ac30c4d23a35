"""Finds in a condition the parts that an index, or a database, can answer."""

from headrace.plan.physical.conditions import Searched, equalities, is_repeatable, of_side, on_one_row, rewrite

__all__ = ["Searched", "equalities", "is_repeatable", "of_side", "on_one_row", "rewrite"]
