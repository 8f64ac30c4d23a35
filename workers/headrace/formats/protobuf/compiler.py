"""The text of a .proto file to its descriptors, with the protoc that grpcio-tools carries."""

import re
import subprocess
import sys
from base64 import b64decode
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Final

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from headrace.connectors.registry.client import Definition
from headrace.errors import Outage

_OWN_NAME: Final = "headrace-schema.proto"
_IMPORT_NAME: Final = re.compile(r"(?:\w[\w.-]{0,200}/){0,30}\w[\w.-]{0,200}")
_BASE64: Final = re.compile(r"[A-Za-z0-9+/]+=*")
# Some come from protoc's logger, whose lines start with the level and the day.
_WARNING: Final = re.compile(r"(?i:warning:)|^W[0-9]{4} ")
_LONGEST_RUN_S: Final = 30
# Java's serializer spells a map out as a message with this option, which protoc lets nobody else set.
_MAP_ENTRY: Final = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
# An option with no effect here. It marks the entries that count in a record's indexes, as those of `map<>` do not.
COUNTED: Final = "no_standard_descriptor_accessor"


@lru_cache(maxsize=256)
def compile_file(definition: Definition) -> Any:
    """Gives the `FileDescriptor`, in a pool of its own, since two versions of a schema use the same names."""
    texts = dict((*definition.references, (_OWN_NAME, definition.text)))
    files = _decoded(texts) if _BASE64.fullmatch(definition.text) else _compiled(texts)
    pool = DescriptorPool()
    try:
        for file in files:
            pool.Add(file)
    except TypeError as error:
        raise ValueError(str(error)) from None
    return pool.FindFileByName(files[-1].name)


def _decoded(texts: dict[str, str]) -> list[FileDescriptorProto]:
    """Python's and .NET's serializers register a compiled file, in base64. Some registries give it back that way."""
    try:
        own = [FileDescriptorProto.FromString(b64decode(text)) for text in texts.values()]
    except DecodeError as error:
        raise ValueError(str(error)) from None
    for message in _all_messages(top for file in own for top in file.message_type):
        if message.options.map_entry:
            setattr(message.options, COUNTED, True)
    standard = {name for file in own for name in file.dependency} - {file.name for file in own}
    if not all(map(_IMPORT_NAME.fullmatch, standard)):
        raise ValueError("it imports a file whose name is not a relative path")
    return _compiled({_OWN_NAME: "".join(f'import "{name}";' for name in sorted(standard))})[:-1] + own


def _compiled(texts: dict[str, str]) -> list[FileDescriptorProto]:
    """The files in the order in which they import each other."""
    with TemporaryDirectory(prefix="headrace-proto-") as folder:
        sources = Path(folder, "sources")
        for name, text in texts.items():
            # The name comes from the registry, and must not lead out of the folder.
            if not _IMPORT_NAME.fullmatch(name):
                raise ValueError(f"it refers to `{name:.100}`, which is not a relative path")
            if (path := sources / name).is_dir() or any(parent.is_file() for parent in path.parents):
                raise ValueError(f"it refers to `{name}` as a file and as a folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_MAP_ENTRY.sub(f"option {COUNTED} = true;", text.removeprefix("\ufeff")), encoding="utf-8")
        _run_protoc(folder)
        files = list(FileDescriptorSet.FromString(Path(folder, "descriptors").read_bytes()).file)
    for message in _all_messages(top for file in files for top in file.message_type):
        if getattr(message.options, COUNTED) and [field.name for field in message.field] == ["key", "value"]:
            _make_map_entry(message)
    return files


def _all_messages(among: Iterable[DescriptorProto]) -> Iterator[DescriptorProto]:
    for message in among:
        yield message
        yield from _all_messages(message.nested_type)


def _make_map_entry(message: DescriptorProto) -> None:
    message.options.map_entry = True
    # They may be written as `optional`, which an entry's fields can't be.
    message.ClearField("oneof_decl")
    for field in message.field:
        field.ClearField("oneof_index")
        field.ClearField("proto3_optional")


def _run_protoc(folder: str) -> None:
    """In a process of its own, since protoc reports faults on standard error, and aborts on some."""
    google_types = Path(str(resources.files("google.type") / "date.proto")).parent
    roots = ["sources", Path(__file__).parent / "imports", f"google/type={google_types}"]
    command = [sys.executable, "-m", "grpc_tools.protoc", *(f"--proto_path={root}" for root in roots)]
    command += ["--include_imports", "--descriptor_set_out=descriptors", _OWN_NAME]
    try:
        run = subprocess.run(command, cwd=folder, capture_output=True, timeout=_LONGEST_RUN_S, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Outage(f"protoc could not be run ({type(error).__name__})") from None
    if run.returncode:
        faults = [line for line in run.stderr.decode(errors="replace").splitlines() if not _WARNING.search(line)]
        if not faults or faults[0].startswith("Traceback"):
            raise Outage(f"protoc ended with status {run.returncode}: {''.join(faults[-1:])}")
        raise ValueError(re.sub(f"(sources/)?{_OWN_NAME}:", "line ", " ".join(faults[:2])))
