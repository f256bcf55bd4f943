"""`make bench`."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from . import events
from .contenders import CONTENDERS, Contender, Job
from .loads import ENCODINGS, LOADS, PACKINGS, Traffic, traffic
from .measure import Rest, Result, measure, measure_replay, measure_rest
from .process import ContenderError
from .report import Case, details, summary
from .scaling import GROWTHS
from .sessions import Author

_REST, _SCALING = "rest", "scaling"
_SEED = 1
_WARM_UP_ROUNDS = 4
_WARM_UP_SESSIONS = 24
_RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- /results -->)", re.DOTALL)


def _some_of(name: str, choices: Iterable[str], help: str):
    choices = list(choices)
    return click.option(f"--{name}", f"{name}s", type=click.Choice(choices), multiple=True, default=choices, help=help)


@click.command()
@_some_of("load", [*LOADS, *events.SESSIONS, _REST, _SCALING], "What is sent. `rest` is start-up and idling.")
@_some_of("packing", PACKINGS, "Up to 512 records a request, or the few that the recorded client sent in one.")
@_some_of("encoding", ENCODINGS, "Of the requests. The peers get only the first.")
@_some_of("contender", CONTENDERS, "The program to run.")
@click.option("--size", default=1.0, type=click.FloatRange(0.1), help="A factor for the number of sessions in a load.")
@click.option("--repeats", default=1, type=click.IntRange(1), help="Run each case this often, and keep the quickest.")
@click.option(
    "--update",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also put the summary into this page, in place of the one that it has.",
)
def main(
    loads: Sequence[str],
    packings: Sequence[str],
    encodings: Sequence[str],
    contenders: Sequence[str],
    size: float,
    repeats: int,
    update: Path | None,
) -> None:
    """Run agentcol and its peers on the same requests, and print the results as Markdown.

    An option with choices may be repeated; left out, it means all. The exit code is 1 if any output is wrong.
    """
    results: dict[Case, Result] = {}
    try:
        for load in loads:
            if load in LOADS:
                results.update(_compare(load, packings, encodings, contenders, size, repeats))
            elif load in events.SESSIONS:
                results.update(_compare_on_events(load, contenders, size, repeats))
        rests = {name: _rest(name) for name in contenders if _REST in loads}
        scaling = {name: _grow(name, repeats) for name in GROWTHS if _SCALING in loads}
    except ContenderError as error:
        raise click.ClickException(str(error)) from None
    tables = summary(results, rests, scaling)
    click.echo(f"{tables}\n{details(results, rests, scaling)}")
    if any(result.faults for result in (*results.values(), *(run for pair in scaling.values() for run in pair))):
        raise click.ClickException("a contender's output was wrong, so its figures mean nothing")
    if update:
        update.write_text(_RESULTS.sub(lambda _: tables, update.read_text()))


def _compare(
    name: str, packings: Sequence[str], encodings: Sequence[str], contenders: Sequence[str], size: float, repeats: int
) -> Iterator[tuple[Case, Result]]:
    load, author = LOADS[name], Author(_SEED)
    warm_up, sessions = _warm_up(name, author), load.write(author, round(load.sessions * size))
    for packing in packings:
        packed = traffic(sessions, packing)
        for encoding in encodings:
            run = partial(measure, warm_up=warm_up, load=packed, encoding=encoding)
            chosen = contenders if encoding == encodings[0] else _whole_chains(contenders)
            yield from _in_turns([Case(name, packing, encoding, each) for each in chosen], run, repeats)


def _compare_on_events(
    name: str, contenders: Sequence[str], size: float, repeats: int
) -> Iterator[tuple[Case, Result]]:
    """Only a whole chain reads these."""
    author, write = Author(_SEED), events.one_file if name == "replay" else events.one_by_one
    loads = {"warm_up": write(author, _WARM_UP_SESSIONS), "load": write(author, round(events.SESSIONS[name] * size))}
    run = partial(measure_replay, **loads) if name == "replay" else partial(measure, **loads, encoding="json")
    return _in_turns([Case(name, "", "", each) for each in _whole_chains(contenders)], run, repeats)


def _whole_chains(contenders: Sequence[str]) -> list[str]:
    return [each for each in contenders if CONTENDERS[each].job is Job.WHOLE_CHAIN]


def _in_turns(cases: Sequence[Case], run: Callable[[Contender], Result], repeats: int) -> Iterator[tuple[Case, Result]]:
    """The machine's speed drifts, so the contenders take turns."""
    rounds = [[run(CONTENDERS[case.contender]) for case in cases] for _ in range(repeats)]
    for case, *runs in zip(cases, *rounds, strict=True):
        yield case, _best(", ".join(filter(None, case)), runs)


def _rest(contender: str) -> Rest:
    click.echo(f"rest, {contender}", err=True)
    return measure_rest(CONTENDERS[contender], _warm_up("payloads", Author(_SEED)))


def _grow(name: str, repeats: int) -> tuple[Result, Result]:
    growth, author = GROWTHS[name], Author(_SEED)
    warm_up = _warm_up(growth.load, author)

    def run(factor: int) -> Result:
        load = growth.traffic(author, factor)
        runs = (
            measure(CONTENDERS["agentcol"], warm_up, load, "protobuf", outage=growth.outage) for _ in range(repeats)
        )
        return _best(f"{name}, {factor} times", runs)

    return run(1), run(10)


def _warm_up(load: str, author: Author) -> Traffic:
    """Each recording a few times, so that whatever is loaded or compiled on first use has been."""
    return traffic(LOADS[load].write(author, _WARM_UP_ROUNDS * len(LOADS[load].recordings)), "recorded")


def _best(title: str, runs: Iterable[Result]) -> Result:
    """Whatever else the machine does can only slow a run. One with wrong output is never passed over."""
    result = min(runs, key=lambda run: (not run.faults, run.cpu))
    faults = "".join(f"; WRONG: {fault}" for fault in result.faults)
    click.echo(f"{title}: {result.cpu / result.records * 1e6:,.1f} µs a record{faults}", err=True)
    return result


main(prog_name="make bench")
