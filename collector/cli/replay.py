"""`agentcol replay`."""

import io
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import click

from ..config.model import Configuration
from ..config.parts import processing
from ..config.problems import advice
from ..model.batch import Batch, Rejection
from ..model.otlp import json
from ..model.records import Signal
from ..model.times import format_time
from ..plugins.components import StartError
from ..plugins.stats import Stat, Stats, log
from ..runtime.replay import Replay, Until, routes
from .forward import forwarder_to
from .inputs import Inputs
from .memory import tune_for_batches
from .options import config_option, load_or_exit
from .summary import not_understood
from .terminal import plural, printable
from .tree.report import Report

_REJECTIONS_ON_A_TERMINAL = 50
_SIGNALS = tuple(Signal)


class _Rejections:
    def __init__(self) -> None:
        self.count = 0
        self.unshown = 0

    def tell(self, file: str, rejection: Rejection) -> None:
        self.count += 1
        if self.count > _REJECTIONS_ON_A_TERMINAL and sys.stderr.isatty():
            self.unshown += 1
        else:
            click.echo(f"{click.format_filename(file)}: {printable(str(rejection), 400)}", err=True)

    def summary(self) -> Iterator[str]:
        if self.unshown:
            yield f"… and {plural(self.unshown, 'more error')}; redirect standard error to see them all"


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@config_option
@click.option(
    "--until",
    type=Until.parse,
    metavar="TIME",
    help="End at this time, such as 2026-07-24T10:00:00Z, or this long after the last record, such as +10m.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["tree", "json"], case_sensitive=False),
    help="A tree to read, or OTLP/JSON lines. The default is the tree on a terminal, and JSON otherwise.",
)
@click.option("--all-spans", is_flag=True, help="In the tree, also show the spans that have no call under them.")
@click.option("--to", metavar="URL", help="Also send the result to this OTLP backend, as `run --to` does.")
@click.option("--pipeline", metavar="NAME", help="Use this pipeline. The default is the first for each signal.")
def replay(
    files: tuple[str, ...],
    config_path: Path | None,
    until: Until | None,
    form: str | None,
    all_spans: bool,
    to: str | None,
    pipeline: str | None,
) -> None:
    """Run saved telemetry through the processors.

    FILES hold OTLP/JSON, plain events, or an agent's own log or transcript, gzipped or not; - is standard input. They
    are merged by time, each in its own order, and run on their own clock.
    No port is opened, nothing is stored, and the configuration's
    exporters are not used. The exit code is 1 if any input is bad, or anything could not be sent.
    """
    tune_for_batches()
    log.setLevel(logging.WARNING)  # The summary says the rest.
    configuration = _with_pipeline(load_or_exit(config_path, part=processing), pipeline)
    as_tree = sys.stdout.isatty() if form is None else form == "tree"
    stats, rejections, report = Stats(), _Rejections(), Report()
    with Inputs() as inputs, forwarder_to(to, stats) as forwarder:
        inputs.open(files)
        try:
            replaying = Replay(configuration, stats, rejections.tell)
        except StartError as error:
            raise click.ClickException(str(error)) from None
        batches = replaying.run(inputs.sources, until or Until())
        if sys.stderr.isatty() and (as_tree or not sys.stdout.isatty()):
            batches = inputs.with_progress(batches)
        show = report.add if as_tree else _print_json
        is_streaming = not all(Path(file).is_file() and file != "-" for file in files)
        for batch in batches:
            if not batch:
                continue
            show(batch)
            forwarder.add(batch)
            if is_streaming:
                sys.stdout.flush()
        sys.stdout.flush()
        forwarder.finish()
    if as_tree:
        width = shutil.get_terminal_size(fallback=(120, 0)).columns
        _print_lines(report.lines(stats, width, all_spans=all_spans))
    if until and until.time and until.time < replaying.began:
        click.echo(f"--until is before the telemetry begins, at {format_time(replaying.began)}", err=True)
    for line in (*not_understood(stats), *rejections.summary(), *forwarder.summary()):
        click.echo(line, err=True)
    if rejections.count or forwarder.failed or stats.total(Stat.DROPPED, reason="failed"):
        raise click.exceptions.Exit(1)


def _with_pipeline(configuration: Configuration, name: str | None) -> Configuration:
    pipelines = configuration.pipelines
    if name is None:
        if passed_over := [each for each in pipelines if each not in routes(configuration).values()]:
            click.echo(f"Not used, unless chosen with --pipeline: {', '.join(passed_over)}", err=True)
        return configuration
    if name not in pipelines:
        raise click.BadParameter(f"there is no such pipeline{advice(name, pipelines)}", param_hint="'--pipeline'")
    return replace(configuration, pipelines={name: pipelines[name]})


def _print_json(batch: Batch) -> None:
    for signal in _SIGNALS:
        if records := batch.of_signal(signal):
            sys.stdout.buffer.write(json.encode_records(signal, records) + b"\n")


def _print_lines(lines: Iterable[str]) -> None:
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    for line in lines:
        click.echo(line, color=False if os.environ.get("NO_COLOR") else None)
