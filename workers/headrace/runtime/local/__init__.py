"""Runs a whole topology in this process, with no service: the reference for what a cluster must give."""

from headrace.runtime.local.runner import Runner
from headrace.runtime.local.timeline import Timeline

__all__ = ["Runner", "Timeline"]
