"""Code that appends the chunks that leave a task to its output."""

from collections.abc import Iterable, Sequence

from headrace.codegen.module import Code, Module
from headrace.codegen.task import Output
from headrace.rows import Row


class Outlets:
    def __init__(self, module: Module, streams: Sequence[str]) -> None:
        self._module, self._names = module, streams
        module.namespace["as_chunk"] = self._as_chunk
        self._begin()

    def write_row(self, code: Code, stream: str, row: str) -> None:
        if len(self._names) > 1:
            code.line(f"out_streams.append({self._module.literal(stream)})")
        code.line(f"out_chunks.append({row})", "out_keys.append(key)", "out_origins.append(cause)")

    def write_rows(self, code: Code, stream: str, rows: str) -> None:
        self.write_row(code, stream, f"as_chunk({rows})")

    def take(self) -> Output:
        namespace = self._module.namespace
        chunks = namespace["out_chunks"]
        streams = namespace["out_streams"] if len(self._names) > 1 else [*self._names] * len(chunks)
        row_count = len(chunks) + namespace["extra_rows"]
        output = Output(streams, chunks, namespace["out_keys"], namespace["out_origins"], row_count)
        self._begin()
        return output

    def _begin(self) -> None:
        """`extra_rows` counts the rows in the output beyond the first of each chunk."""
        self._module.namespace.update(out_streams=[], out_chunks=[], out_keys=[], out_origins=[], extra_rows=0)

    def _as_chunk(self, rows: Iterable[Row]) -> Row | list[Row]:
        # A row that was read back from the store is a list.
        chunk = list(map(tuple, rows))
        self._module.namespace["extra_rows"] += len(chunk) - 1
        return chunk if len(chunk) > 1 else chunk[0]
