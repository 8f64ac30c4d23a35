"""`headrace dead-letters`."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from typing import Annotated, Final, get_args

import msgspec
import typer

from headrace.cli import cluster_options as options
from headrace.cli.resend import Held, Judge, Receipts
from headrace.cli.shared import Imports, TopologyFile, counted, load
from headrace.connectors.kafka.topics import Topics
from headrace.formats.records import readable
from headrace.plan.secrets import concealing
from headrace.runtime.letter import Letter, Origin
from headrace.runtime.names import Names
from headrace.runtime.status import Cause

CAUSES: Final = sorted(cause for literal in get_args(Cause) for cause in get_args(literal))
_LONGEST_EXAMPLE: Final = 100
_NUMBERS: Final = ("partition", "offset", "timestamp")


def command(
    file: TopologyFile,
    brokers: options.Brokers,
    causes: Annotated[
        list[str] | None, typer.Option("--cause", metavar="CAUSE", help="Only letters of this cause. May be repeated.")
    ] = None,
    numbers: Annotated[
        list[int] | None,
        typer.Option("--letter", metavar="N", help="Only this letter, as --show numbers them. May be repeated."),
    ] = None,
    show: Annotated[bool, typer.Option("--show", help="Print each letter as a JSON object.")] = False,
    resend: Annotated[
        bool, typer.Option("--resend", help="Send the records that FILE can now read back to their topics, once.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="With --resend: only say what would be sent.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="With --resend: also records that were partly used, or that feed a table.")
    ] = False,
    name: options.AppName = None,
    topic_prefix: options.TopicPrefix = "",
    kafka_config: options.KafkaConfig = None,
    kafka_options: options.KafkaOptions = None,
    imports: Imports = None,
) -> None:
    """Count the records that workers could not use, by cause. Show them, or send them again."""
    if show and resend:
        raise typer.BadParameter("choose one of --show and --resend")
    if (dry_run or force) and not resend:
        raise typer.BadParameter("--dry-run and --force go with --resend")
    if unknown := [cause for cause in causes or () if cause not in CAUSES]:
        raise typer.BadParameter(f"`{unknown[0]}` is none of {', '.join(CAUSES)}", param_hint="--cause")
    topology = load(file, imports, topic_prefix)
    with concealing(topology.variables):
        names = Names(name or topology.name, topic_prefix)
        topics = Topics(options.connection(brokers, kafka_config, kafka_options), names.app)
        topics.partitions([names.dead_letters])
        receipts = Receipts(topics, names)
        sender = receipts.sender() if resend and not dry_run else None
        sent = receipts.read()
        letters: Iterable[Letter] = (
            letter
            for letter in map(Letter.read, topics.read([names.dead_letters]))
            if (not causes or letter.cause in causes) and (not numbers or letter.offset in numbers)
        )
        if not resend:
            (_show if show else _summarise)(letters, sent)
            return
        outcomes: Counter[Held | None] = Counter()
        judge = Judge(topology, names, sent, force=force)
        admitted = _admitted(letters, judge, outcomes)
        if sender:
            receipts.resend(sender, admitted, judge)
        else:
            deque(admitted, maxlen=0)
    print(f"{'would send' if dry_run else 'sent'} {counted(outcomes[None], 'record')} again")
    for held in Held:
        if outcomes[held]:
            print(f"left {counted(outcomes[held], 'letter')}: {held.value}")


def _admitted(
    letters: Iterable[Letter], judge: Judge, outcomes: Counter[Held | None]
) -> Iterator[tuple[Origin, Letter]]:
    for letter in letters:
        verdict = judge.admit(letter)
        outcomes[verdict if isinstance(verdict, Held) else None] += 1
        if not isinstance(verdict, Held):
            yield verdict, letter


def _show(letters: Iterable[Letter], sent: Collection[Origin]) -> None:
    for letter in letters:
        notes = {
            name: int(text) if name in _NUMBERS and text.isdecimal() else text for name, text in letter.notes.items()
        }
        headers = [[name, readable(data)] for name, data in letter.headers]
        record = {"key": readable(letter.key), "value": readable(letter.value), "headers": headers}
        line = {"letter": letter.offset, "time": letter.written_ms, **notes, "resent": letter.origin in sent, **record}
        print(msgspec.json.encode(line).decode())


def _summarise(letters: Iterable[Letter], sent: Collection[Origin]) -> None:
    counts: Counter[str] = Counter()
    resent: Counter[str] = Counter()
    latest = {}
    for letter in letters:
        counts[letter.cause] += 1
        resent[letter.cause] += letter.origin in sent
        latest[letter.cause] = letter.notes.get("error", "")
    if not counts:
        print("no dead letters")
        return
    print(f"{'CAUSE':<15} {'LETTERS':>9} {'RESENT':>9}  LATEST ERROR")
    for cause, count in counts.most_common():
        line = f"{cause:<15} {count:>9,} {resent[cause]:>9,}  {latest[cause][:_LONGEST_EXAMPLE]}"
        # An error quotes users' data, which must not drive the terminal.
        print("".join(char if char.isprintable() else " " for char in line))
