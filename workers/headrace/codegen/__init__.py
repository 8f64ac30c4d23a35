"""Writes each stage as straight-line Python over tuples, and binds it to its state."""

from headrace.codegen.build import build_task
from headrace.codegen.expressions import compile_filter, compile_key
from headrace.codegen.views.sieve import compile_sieve

__all__ = ["build_task", "compile_filter", "compile_key", "compile_sieve"]
