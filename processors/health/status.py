"""`agentcol status` and `agentcol dismiss`. Both use the collector's database, whether or not a collector runs."""

import shutil
import sqlite3
import sys
import time
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec
from rich.cells import cell_len

from ...collector.agents.facts import Run
from ...collector.agents.health.record import HealthRecord, HealthState, Reason
from ...collector.agents.health.words import EXPLANATIONS, details, overspending
from ...collector.cli.options import config_option, data_dir_of
from ...collector.cli.senders import senders_in, senders_page
from ...collector.cli.terminal import ago, plural, printable
from ...collector.model.attributes import to_json
from ...collector.plugins.state import HEADER, Header, State, read_all
from ...collector.runtime.clock import LONGEST_PAUSE
from ...collector.runtime.storage.database import COLLECTOR_DATABASE, connect, connect_read_only
from ...collector.runtime.storage.directory import is_claimed
from ...collector.runtime.storage.versions import NewerFormatError
from .migration import OLD_CLOCK, OldClock, convert_run
from .report import measure
from .runs import RECORDS, RUNS, TrackedRun
from .signals import Moment

_HEADINGS = ("AGENT", "RUN", "STATE", "CONTACT", "PROGRESS", "COST", "WHY")
_COLOURS = {HealthState.WAITING: "yellow", HealthState.WORKING: "green", HealthState.COMPLETED: "green"}
_ORDER = list(HealthState)
_NARROWEST_WHY = 24
_RUNS_NAMED = 3
_SHORTEST_ID = 6


class _Snapshot(NamedTuple):
    records: list[HealthRecord]
    is_live: bool
    incidents: dict[str, Run]
    """The open ones, by id."""


@click.command()
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array of health records, for scripts.")
@click.option("--watch", "-w", is_flag=True, help="Follow the runs. With --json, print a line at each change.")
def status(config_path: Path | None, as_json: bool, watch: bool) -> None:
    """Show the runs and their health, those that need attention first."""
    # Ctrl-C is how a watch ends, and no failure.
    with suppress(KeyboardInterrupt) if watch else nullcontext():
        _show(data_dir_of(config_path) / COLLECTOR_DATABASE, as_json, watch)


@click.command()
@click.argument("incident")
@config_option
def dismiss(incident: str, config_path: Path | None) -> None:
    """Close an incident that needs no more attention.

    `agentcol status` shows the ids. The first six characters are enough.
    """
    path, given = data_dir_of(config_path) / COLLECTOR_DATABASE, printable(incident).strip().lower()
    if len(given) < _SHORTEST_ID:
        raise click.ClickException(f"give at least the first {_SHORTEST_ID} characters of the incident's id")
    snapshot = _read(path)
    found = [(id, run) for id, run in snapshot.incidents.items() if id.startswith(given)]
    if len(found) != 1:
        fault = "several open incidents begin" if found else "no open incident begins"
        raise click.ClickException(f"{fault} with `{given}`; `agentcol status` shows those that are open")
    [(id, run)] = found
    try:
        with closing(connect(path)) as connection:
            _mark_for_dismissal(connection, run, id)
    except sqlite3.Error as error:
        raise click.ClickException(f"cannot write {path}: {error}") from None
    click.echo(f"Dismissed incident {id} of {printable(run.agent)} (run {printable(run.id)}).")
    if not snapshot.is_live:
        click.echo("The collector sends the closing notice when it next starts.")


def _mark_for_dismissal(connection: sqlite3.Connection, run: Run, incident: str) -> None:
    """The collector closes it, so that the record and the notice go out. The run is made due for that."""
    key = RUNS + run.key
    connection.execute("BEGIN IMMEDIATE")
    owners = connection.execute("SELECT owner FROM state WHERE key = ? AND owner GLOB 'health[ /]*'", (key,))
    for (owner,) in owners.fetchall():
        state = State(connection, owner)
        # Read as a plain map, since it may be of the version that the collector has yet to migrate.
        stored = state.get(key, dict[str, Any]) or {}
        state.put(key, stored | {"to_dismiss": [*stored.get("to_dismiss", ()), incident]}, due=0)
        state.save()
    connection.execute("COMMIT")


def _show(path: Path, as_json: bool, watch: bool) -> None:
    redraws = watch and not as_json and sys.stdout.isatty()
    shown = None
    while True:
        snapshot = _read(path)
        verdicts = {(r.agent, r.run, r.reason, r.alert, r.incident_id) for r in snapshot.records}, snapshot.is_live
        if redraws:
            page = "\n".join(_page(snapshot, path, rows=max(shutil.get_terminal_size().lines - 12, 5)))
            click.clear()
            click.echo(page)
        elif verdicts != shown:
            records = [record.attributes() for record in snapshot.records]
            click.echo(to_json(records) if as_json else "\n".join(_page(snapshot, path)))
        if not watch:
            return
        shown = verdicts
        time.sleep(1)


def _read(path: Path) -> _Snapshot:
    try:
        if not path.exists():
            return _Snapshot([], is_live=False, incidents={})
        with closing(connect_read_only(path)) as connection:
            connection.execute("BEGIN")
            return _snapshot(connection, time.time_ns(), is_claimed(path.parent))
    except (sqlite3.Error, OSError, msgspec.DecodeError, NewerFormatError) as error:
        raise click.ClickException(f"cannot read {path}: {error}") from None


def _snapshot(connection: sqlite3.Connection, wall: int, is_running: bool) -> _Snapshot:
    if header := max(read_all(connection, "health", HEADER, Header), key=lambda each: each.wall, default=None):
        runs = read_all(connection, "health", RUNS, TrackedRun)
        last = Moment(header.clock, header.wall)
    elif old := max(read_all(connection, "health", OLD_CLOCK, OldClock), key=lambda each: each.wall, default=None):
        # No collector of this release has opened the directory yet.
        runs = (convert_run(each, old) for each in read_all(connection, "health", RUNS, dict[str, Any]))
        last = Moment(old.wall, old.wall)
    else:
        return _Snapshot([], is_live=False, incidents={})
    is_live = is_running and wall - last.wall <= LONGEST_PAUSE
    now = Moment(last.clock + (max(wall - last.wall, 0) if is_live else 0), wall)
    records = {(each.agent, each.run): each for each in read_all(connection, "health", RECORDS, HealthRecord)}
    incidents: dict[str, Run] = {}
    for tracked in runs:
        tracked.incidents.dismiss(tracked.to_dismiss)
        incidents |= {incident.id: tracked.run for incident in tracked.incidents.open}
        if record := records.get((tracked.run.agent, tracked.run.id)):
            measure(record, tracked, now)
            _update_incident(record, tracked)
    return _Snapshot(sorted(records.values(), key=_urgency), is_live, incidents)


def _update_incident(record: HealthRecord, tracked: TrackedRun) -> None:
    """The stored record knows of no dismissal since, and one of 0.1.0 may name a closed incident beside an open one."""
    current = tracked.incidents.current()
    record.alert = tracked.incidents.alert
    if (current.id if current else "") != (record.incident_id if record.has_open_incident else ""):
        record.incident_id, record.incident_cause = (current.id, current.cause) if current else ("", None)
        record.incident_transition = record.incident_resolution = None


def _urgency(record: HealthRecord) -> tuple[bool, bool, bool, int, float]:
    is_calm = not record.alert, not record.has_open_incident, not record.needs_attention
    return *is_calm, _ORDER.index(record.state), record.contact_age


def _page(snapshot: _Snapshot, path: Path, rows: int | None = None) -> list[str]:
    records = snapshot.records[:rows]
    if not records:
        return _without_runs(path.parent)
    lines = _table(records)
    if hidden := len(snapshot.records) - len(records):
        lines.append(f"and {plural(hidden, 'more run')}")
    notes = _advice([record for record in records if record.alert])
    if any(record.has_open_incident for record in records):
        notes.insert(0, "To close an incident that needs no more attention: agentcol dismiss ID")
    if notes:
        lines += ["", *notes]
    if not snapshot.is_live:
        lines += ["", "The collector is not running, so these are the states that it last knew."]
    return lines


def _advice(needy: list[HealthRecord]) -> list[str]:
    """Each piece of advice once, after the runs that it is for."""
    runs: dict[tuple[str, str], list[str]] = {}
    for record in needy:
        alert = EXPLANATIONS[record.reason] if record.state in _ORDER[:3] else None
        for each in filter(None, (alert, overspending(record))):
            runs.setdefault((each.label, each.advice), []).append(" ".join(_cells(record)[:2]))
    lines: list[str] = []
    for (label, advice), names in runs.items():
        more = f" and {len(names) - _RUNS_NAMED} more" if len(names) > _RUNS_NAMED else ""
        lines.append(f"{', '.join(names[:_RUNS_NAMED])}{more} ({label}): {advice}")
    return lines


def _without_runs(data_dir: Path) -> list[str]:
    is_running = is_claimed(data_dir)
    if senders := senders_in(data_dir):
        state = "running" if is_running else "not running"
        return [f"This gateway is {state}. It judges no runs; its senders do.", "", *senders_page(senders, senders)]
    if not is_running:
        advice = "Start `agentcol run`, then an agent: `agentcol exec -- COMMAND`."
    else:
        advice = (
            "The collector is running. A run shows here once its `health` processor has seen an agent;"
            " a gateway has none, and passes on what its senders judged."
        )
    return [f"No runs in {data_dir}.", advice]


def _table(records: list[HealthRecord]) -> list[str]:
    rows = [_HEADINGS, *map(_cells, records)]
    widths = [max(cell_len(row[column]) for row in rows) for column in range(len(_HEADINGS) - 1)]
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else 400
    lines: list[str] = []
    for record, (*cells, why) in zip([None, *records], rows, strict=True):
        padded = [cell + " " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        if record is not None:
            padded[2] = click.style(
                padded[2], fg="red" if record.alert or record.has_open_incident else _COLOURS.get(record.state)
            )
        lines.append("  ".join([*padded, printable(why, max(room, _NARROWEST_WHY))]))
    return [click.style(lines[0], bold=True), *lines[1:]]


def _cells(record: HealthRecord) -> tuple[str, ...]:
    particulars = details(record)
    if record.has_open_incident:
        incident = f"incident {record.incident_id}"
        particulars.append(incident if record.alert else f"{record.incident_cause} {incident} is still open")
    return (
        printable(record.agent, 24),
        printable(record.run, 36),
        "ended" if record.reason is Reason.UNVERIFIED_CLAIM else record.state,
        ago(record.contact_age),
        "none" if record.progress_age is None else ago(record.progress_age),
        "unknown" if record.run_cost is None else f"${record.run_cost:,.2f}",
        "; ".join([EXPLANATIONS[record.reason].label, *particulars]),
    )
