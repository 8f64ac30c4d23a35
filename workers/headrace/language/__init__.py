"""Text to syntax tree. Worker SQL and classic SiddhiQL give the same tree."""

from headrace.language.parser import parse, parse_condition, parse_file, parse_on_demand

__all__ = ["parse", "parse_condition", "parse_file", "parse_on_demand"]
