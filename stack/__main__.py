"""`python -m stack install` and `python -m stack up`."""

import argparse
import os
import sys
from subprocess import CalledProcessError

from stack import kafka, programs
from stack.server import StartFailed
from stack.up import Changes, up


def install(wanted: list[str]) -> None:
    missing = programs.install(wanted)
    if missing:
        problem = f"could not install {', '.join(missing)}; put them on the PATH"
        if os.environ.get("CI"):
            raise programs.MissingProgram(problem)
        print(f"warning: {problem}", file=sys.stderr)
    if "mvn" in wanted and not {"java", "mvn"}.intersection(missing):
        kafka.fetch_jars()
        kafka.archive_classes()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m stack")
    commands = parser.add_subparsers(dest="command", required=True)
    installing = commands.add_parser("install", help="install the programs that the stack and the tests run")
    installing.add_argument("programs", nargs="*", default=list(programs.PROGRAMS), metavar="PROGRAM")
    starting = commands.add_parser("up", help="run the Compose stack without Docker")
    starting.add_argument("--any-ports", action="store_true", help="leave the ports that Compose publishes alone")
    starting.add_argument("--rate", type=float, help="sample events a second, in place of Compose's")
    starting.add_argument("--slots", type=int, help="slots of each topology, in place of Compose's")
    arguments = parser.parse_args()
    if unknown := set(getattr(arguments, "programs", ())) - set(programs.PROGRAMS):
        parser.error(f"can't install {', '.join(sorted(unknown))}; the programs are {', '.join(programs.PROGRAMS)}")
    try:
        if arguments.command == "install":
            install(arguments.programs)
        else:
            up(Changes(arguments.any_ports, arguments.rate, arguments.slots))
    except (programs.MissingProgram, StartFailed, CalledProcessError) as error:
        sys.exit(f"error: {error}")


main()
