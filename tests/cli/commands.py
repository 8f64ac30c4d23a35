"""Calls the `headrace` command in this process, which spares each test the start-up time."""

import contextlib
import io
import json
import sys
from dataclasses import dataclass
from unittest import mock

from headrace.cli.main import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def rows(self):
        return [[event["time"], *event["data"].values()] for event in self.events]


def headrace(*arguments, at_terminal=False):
    out, err = io.StringIO(), io.StringIO()
    out.isatty = lambda: at_terminal
    with (
        mock.patch.object(sys, "argv", ["headrace", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def beside(deployment, command, file, *arguments):
    """Runs a command on a deployment's topics."""
    name = ["--name", deployment.name] if command == "dead-letters" else []
    cluster = ["--brokers", deployment.brokers, "--topic-prefix", deployment.prefix, *name]
    return headrace(command, file, *arguments, *cluster)
