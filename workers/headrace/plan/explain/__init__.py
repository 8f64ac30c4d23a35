"""A plan as people read it: as data, as text and as a Mermaid chart. Options are left out, since they hold secrets."""

from headrace.plan.explain.graph import Explanation, explain
from headrace.plan.explain.mermaid import as_mermaid
from headrace.plan.explain.text import as_text

__all__ = ["Explanation", "as_mermaid", "as_text", "explain"]
