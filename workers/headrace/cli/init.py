"""`headrace init`."""

import re
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from headrace.errors import HeadraceError


def command(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if need be.")] = Path()) -> None:
    """Start a project: a topology, sample events, expected output and a pytest test."""
    if folder.is_file():
        raise HeadraceError(f"{folder} is a file", "name a new folder: headrace init DIR")
    starter = files("headrace.cli").joinpath("starter").iterdir()
    texts = {file.name.removesuffix(".txt"): file.read_text(encoding="utf-8") for file in starter}
    if taken := sorted(name for name in texts if (folder / name).exists()):
        raise HeadraceError(f"{folder} already has {', '.join(taken)}", "name a new folder: headrace init DIR")
    # Without a name of its own, every project would be the consumer group `topology`.
    name = re.sub(r"[^A-Za-z0-9]+", "-", folder.resolve().name).strip("-") or "orders"
    texts["topology.sql"] = f"@App:name('{name}')\n\n{texts['topology.sql']}"
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        (folder / file).write_text(text, encoding="utf-8")
    print(f"Wrote {', '.join(sorted(texts))}. Try:")
    print(" ", shlex.join(["headrace", "run", str(folder / "topology.sql"), "--input", str(folder / "events.jsonl")]))
    print(" ", shlex.join(["headrace", "test", str(folder)]))
