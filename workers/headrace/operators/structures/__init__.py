"""Collections of any size on top of a store.

A collection is a `root`, a plain list that sits inside one of its owner's entries, and an accessor that serves all
roots. A small collection lives wholly in its root; a large one spills into pages, so that a commit costs what changed.
An emptied root equals a new one, so an idle key stores nothing.

Methods that change a collection need a root that came from `Space.edit`. Change none while iterating over it, and
`clear` a root before dropping it, or its pages leak.
"""

from headrace.operators.structures.indexed_rows import IndexedRows
from headrace.operators.structures.map import Map
from headrace.operators.structures.pages import Pages
from headrace.operators.structures.sorted import Root, Sorted

__all__ = ["IndexedRows", "Map", "Pages", "Root", "Sorted"]
