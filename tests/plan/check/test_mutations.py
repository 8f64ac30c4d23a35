"""No damaged program gives anything but a `ProgramError` that says where."""

import random
import re
from pathlib import Path

import yaml

from headrace.catalog import builtin_catalog
from headrace.errors import ProgramError
from headrace.language import parse
from headrace.plan.check import check

PIECE = re.compile(r"'[^']*'|\w+|\S")
DEFINITIONS = (
    "define stream Orders (id long, item string, amount double); define table Stock (item string, left long);"
    "define window Recent (id long) length(5);"
    "define aggregation Sales from Orders select count() as total aggregate every hour, day;"
)


def test_damaged_programs_are_accepted_or_refused_cleanly():
    groups = yaml.safe_load(Path(__file__).with_name("refusals.yaml").read_text(encoding="utf-8"))
    programs = [PIECE.findall(case[0]) for group in groups.values() for case in group]
    vocabulary = sorted({piece for program in programs for piece in program} | {"''", "0", "null", "\0", "${", '"""'})
    catalog, draw, accepted = builtin_catalog(), random.Random(1), 0
    for _ in range(600):
        pieces = draw.choice(programs).copy()
        at = draw.randrange(len(pieces))
        alike = [piece for piece in vocabulary if piece[0].isalpha() == pieces[at][0].isalpha()]
        pieces[at : at + draw.choice([0, 1, 1, 1, 2])] = draw.choices(alike, k=draw.choice([0, 1, 1]))
        text = DEFINITIONS + " ".join(pieces)
        try:
            check(parse(text, environment={}), catalog)
            accepted += 1
        except ProgramError as error:
            assert error.span and error.hint and error.render(), text
    assert accepted
