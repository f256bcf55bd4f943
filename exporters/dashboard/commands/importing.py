"""`agentcol import`."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, islice
from pathlib import Path

import click

from ....collector.agents import names
from ....collector.cli.forward import Forwarder, forwarder_to
from ....collector.cli.memory import tune_for_batches
from ....collector.cli.options import config_option, load_or_exit
from ....collector.cli.terminal import plural, printable
from ....collector.config import parts
from ....collector.model.attributes import Value
from ....collector.model.batch import Batch
from ....collector.model.records import Record, Signal, SpanRecord
from ....collector.model.times import DAY
from ....collector.plugins.stats import Stat, Stats
from ....collector.runtime.storage.directory import create, is_claimed
from ....collector.runtime.storage.paths import user_path
from ....collector.transcripts import files
from ....collector.transcripts.chain import Chain
from ..questions import typed
from ..store.events import add_events, add_findings
from ..store.forgetting import Marks
from ..store.imported import Fate, Importer, is_noted, note
from ..store.retention import Bounds, trim
from ..store.rows import Step
from ..store.statements import transaction
from .history import History, errors_of, writing

_PROBLEMS_SHOWN = 20
_FINDING_ID = f"{names.FINDING_EVENT}.id"
_TURNS_AT_ONCE = 50
_SECONDS_BETWEEN_LINES = 5


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--content", is_flag=True, help="Also keep prompts, replies, and tools' arguments and results, redacted.")
@click.option("--user", metavar="NAME", default="", help="Whose sessions they are. It is stored as a pseudonym.")
@click.option("--team", metavar="NAME", default="", help="Which team's they are.")
@click.option("--to", metavar="URL", help="Also send them to this OTLP backend, as `run --to` does.")
@config_option
def import_(
    paths: tuple[Path, ...], content: bool, user: str, team: str, to: str | None, config_path: Path | None
) -> None:
    """Add the sessions that Claude Code and Codex have kept on the disk to the history.

    PATH is a transcript, or a folder of them; the default is those agents' own folders. Only calls and usage are
    kept, unless you add --content. A call that is already in the history is not added again.
    """
    tune_for_batches()
    history, stats = History(config_path), Stats()
    configuration = load_or_exit(config_path, part=partial(parts.history, keyed=True, processed=True))
    folders = [each for reader in files.readers() for each in reader.folders(os.environ, user_path("~"))]
    with errors_of(history.data_dir):
        found = files.find(paths or folders)
        if not found:
            click.echo(f"No transcripts in {' or '.join(map(click.format_filename, paths or folders))}.")
            raise click.exceptions.Exit(bool(paths))
        create(history.data_dir)
    who: dict[str, Value] = {names.TEAM: typed(team) or None}
    who[names.USER_ID] = history.hasher.pseudonym("user", typed(user)) if user else None
    is_new = not history.path.exists()
    with forwarder_to(to, stats) as forwarder, writing(history.path) as connection:
        # Without -c, the bounds are those of the collector that last ran here. The first release did not store its.
        known = Bounds.of(history.config) if config_path or is_new else Bounds.stored(connection)
        bounds = known or Bounds.of(history.config)
        importer = Importer(connection, time.time_ns() - bounds.usage, content)
        run = _Import(Chain(configuration, history.hasher, stats), importer, who, bounds, forwarder, to)
        for path, reached in _with_progress(found):
            run.read(path, reached, is_named=path in paths)
        run.finish()
        if known and not is_claimed(history.data_dir) and (lost := trim(connection, bounds, time.time_ns())):
            run.problems.append(f"the file has reached `max_size`, so its oldest {plural(lost, 'call')} went")
    run.problems += (f"{each.component}: {each.message}" for each in stats.problems())
    for line in (*run.problem_lines(), *forwarder.summary()):
        click.echo(line, err=True)
    click.echo("\n".join(run.summary()))
    if forwarder.failed or stats.total(Stat.DROPPED, reason="failed") or run.has_failed or (paths and not run.files):
        raise click.exceptions.Exit(1)


@dataclass
class _Import:
    chain: Chain
    importer: Importer
    who: dict[str, Value]
    bounds: Bounds
    forwarder: Forwarder
    to: str | None
    files: Counter[str] = field(default_factory=Counter[str])
    others: int = 0
    findings: int = 0
    has_failed: bool = False
    problems: list[str] = field(default_factory=list[str])
    _done: set[tuple[object, ...]] = field(default_factory=set[tuple[object, ...]])

    def read(self, path: Path, reached: Callable[[int], None], *, is_named: bool) -> None:
        try:
            options = (self.importer.with_content, self.bounds.usage, self.to)
            stamp = (*files.fingerprint(path), *options)
            if is_noted(self.importer.connection, *stamp):
                self.files["unchanged"] += 1
                return
            reader, batches = files.as_turns(files.values(path, reached), path)
            if reader:
                self._add(path, self.chain.run(map(self._with_who, batches), time.time_ns()))
                self.files["read"] += 1
                self._done.add(stamp)
            elif is_named:
                self._fail(path, "it is not a transcript of Claude Code or Codex; for OTLP, see `agentcol replay`")
            else:
                self.others += 1
        except files.UnreadableError as error:
            self._fail(path, str(error))

    def finish(self) -> None:
        """What a backend did not take is sent by the next import."""
        self.forwarder.finish()
        if not self.forwarder.failed:
            with transaction(self.importer.connection):
                note(self.importer.connection, self._done, time.time_ns())

    def problem_lines(self) -> Iterator[str]:
        yield from (printable(problem, 600) for problem in self.problems[:_PROBLEMS_SHOWN])
        if hidden := len(self.problems[_PROBLEMS_SHOWN:]):
            yield f"… and {plural(hidden, 'more problem')}"

    def summary(self) -> Iterator[str]:
        fates = self.importer.fates
        unchanged = f" ({self.files['unchanged']:,} unchanged since the last import)" if self.files["unchanged"] else ""
        yield f"Added {plural(fates[Fate.NEW], 'call')} from {plural(self.files.total(), 'transcript')}{unchanged}."
        for count, noun, why in (
            (fates[Fate.SAME] + fates[Fate.CHANGED] + fates[Fate.LIVE] + fates[Fate.FORKED], "call", "already known"),
            (fates[Fate.FORGOTTEN], "call", "forgotten"),
            (fates[Fate.TOO_OLD], "call", f"older than `usage_retention`, {self.bounds.usage / DAY:.4g} days"),
            (self.others, "file", "no transcript"),
        ):
            if count:
                yield f"Passed over {plural(count, noun)}: {why}."
        if self.findings:
            yield f"Made {plural(self.findings, 'finding')}: see `agentcol findings`."

    def _fail(self, path: Path, why: str) -> None:
        self.problems.append(f"{click.format_filename(path)}: {why}")
        self.has_failed = True

    def _with_who(self, batch: Batch) -> Batch:
        for span in batch.spans[:1]:  # A turn's spans share their resource.
            span.resource.attributes.fill(self.who)
        return batch

    def _add(self, path: Path, output: Iterable[Batch]) -> None:
        turns: dict[bytes, Batch] = {}
        for batch in output:
            self.problems += (f"{click.format_filename(path)}: {each}" for each in batch.rejections)
            for record in (*batch.spans, *batch.events):
                if not self.importer.with_content:
                    _remove_content(record)
                turns.setdefault(record.message.trace_id, Batch()).add(record)
        self.importer.begin_file()
        pending = iter(turns.values())
        while some := list(islice(pending, _TURNS_AT_ONCE)):
            self._store(some, time.time_ns())

    def _store(self, turns: Sequence[Batch], now: int) -> None:
        steps = [list(map(Step.of, turn.spans)) for turn in turns]
        own = Batch()
        with transaction(self.importer.connection):
            for turn, kept in zip(turns, self.importer.add_turns(steps, now), strict=True):
                own.spans += (step.record for step in kept)
                own.events += (event for event in turn.events if kept and not _is_finding(event))
            add_events(self.importer.connection, own, now)
            # Also of turns that came as telemetry, which may have had no content.
            marks = Marks(self.importer.connection)
            found = [event for turn in turns for event in turn.events if _is_finding(event)]
            found = [
                event for event in found if event.time > self.importer.oldest and not marks.bars(event, event.time)
            ]
            self.findings += add_findings(self.importer.connection, found, now)
            own.events += found
        if self.to:
            self._forward(own)

    def _forward(self, batch: Batch) -> None:
        unsent = Batch()
        for record in batch.records():
            event = (
                (record.message.event_name, record.time, record.attributes.text(_FINDING_ID))
                if record.signal is Signal.LOGS
                else ()
            )
            stamp = (self.to, record.message.trace_id.hex(), record.message.span_id.hex(), *event)
            if not is_noted(self.importer.connection, *stamp):
                unsent.add(record)
                self._done.add(stamp)
        self.forwarder.add(unsent)


def _is_finding(event: Record) -> bool:
    return _FINDING_ID in event.attributes


def _remove_content(record: Record) -> None:
    """Only after the processors, which may find something to report in it. An error's message is content too."""
    record.attributes.remove((*names.CONTENT, names.ERROR_MESSAGE))
    if isinstance(record, SpanRecord):
        record.message.status.message = ""


def _with_progress(paths: Sequence[Path]) -> Iterator[tuple[Path, Callable[[int], None]]]:
    """Each file, with a function to call as it is read. It shows a bar on a terminal, else a line now and then."""
    from rich.console import Console
    from rich.progress import Progress

    *starts, total = accumulate(map(files.size, paths), initial=0)
    with Progress(console=Console(file=sys.stderr), transient=True, disable=not sys.stderr.isatty()) as bar:
        task, said = bar.add_task("Importing", total=total), time.monotonic()

        def reached(start: int, within: int) -> None:
            nonlocal said
            bar.update(task, completed=start + within)
            if bar.disable and time.monotonic() - said > _SECONDS_BETWEEN_LINES:
                click.echo(f"Read {(start + within) / 1e6:,.1f} of {total / 1e6:,.1f} MB", err=True)
                said = time.monotonic()

        yield from ((path, partial(reached, start)) for path, start in zip(paths, starts, strict=True))
