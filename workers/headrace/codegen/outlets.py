"""Code that appends the chunks that leave a task to its output."""

from collections.abc import Iterable, Sequence
from typing import Any

from headrace.codegen.module import Code, Module
from headrace.codegen.task import Origin, Output
from headrace.rows import Key, Row


class Outlets:
    def __init__(self, module: Module, streams: Sequence[str]) -> None:
        self._module, self._names = module, streams
        self._streams: list[str] = []
        self._chunks: list[Any] = []
        self._keys: list[Key] = []
        self._origins: list[Origin] = []
        module.namespace.update(
            out_streams=self._streams,
            out_chunks=self._chunks,
            out_keys=self._keys,
            out_origins=self._origins,
            as_chunk=self._as_chunk,
            # The rows in the output beyond the first of each chunk.
            extra_rows=0,
        )

    def write_row(self, code: Code, stream: str, row: str) -> None:
        if len(self._names) > 1:
            code.line(f"out_streams.append({self._module.literal(stream)})")
        code.line(f"out_chunks.append({row})", "out_keys.append(key)", "out_origins.append(cause)")

    def write_rows(self, code: Code, stream: str, rows: str) -> None:
        self.write_row(code, stream, f"as_chunk({rows})")

    def take(self) -> Output:
        namespace, count = self._module.namespace, len(self._chunks)
        streams = self._streams.copy() if len(self._names) > 1 else [*self._names] * count
        output = Output(
            streams, self._chunks.copy(), self._keys.copy(), self._origins.copy(), count + namespace["extra_rows"]
        )
        for taken in self._streams, self._chunks, self._keys, self._origins:
            taken.clear()
        namespace["extra_rows"] = 0
        return output

    def _as_chunk(self, rows: Iterable[Row]) -> Row | list[Row]:
        # A row that was read back from the store is a list.
        chunk = list(map(tuple, rows))
        self._module.namespace["extra_rows"] += len(chunk) - 1
        return chunk if len(chunk) > 1 else chunk[0]
