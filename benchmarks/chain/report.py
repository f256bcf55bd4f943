"""The results as Markdown, in summary for docs/evidence.md and in detail."""

import os
import platform
import re
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from .contenders import CONTENDERS
from .loads import LOADS, PACKINGS
from .measure import Rest, Result

_MB = 10**6
_SHOWN = ("agentcol", "first-release", "otelcol", "agentcol-empty", "rotel")


class Case(NamedTuple):
    load: str
    packing: str
    encoding: str
    contender: str


Results = Mapping[Case, Result]
Rests = Mapping[str, Rest]
Scaling = Mapping[str, tuple[Result, Result]]
"""By what grows: a run, and one ten times its size."""


def summary(results: Results, rests: Rests, scaling: Scaling) -> str:
    [processor, *_] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    optimized = "--enable-optimizations" in (sysconfig.get_config_var("CONFIG_ARGS") or "")
    python = f"Python {platform.python_version()}, built {'with' if optimized else 'without'} `--enable-optimizations`"
    sections = [
        f"One of {os.cpu_count()} cores ({processor}), Linux, {python}.",
        _table("CPU for a record, in µs", ["Load", "Requests", *map(_title, _SHOWN)], _overview(results)),
        _table("Targets", ["Measure", "Target", "Measured", "Holds"], _targets(results, rests, scaling)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def details(results: Results, rests: Rests, scaling: Scaling) -> str:
    sections = [
        *(_costs(results, load) for load in dict.fromkeys(case.load for case in results)),
        _table("Start and rest", ["Program", "Ready, s", "First ack, s", "Idle, MB", "Idle CPU, %"], _rests(rests)),
        _table("Ten times the size", ["What grows", "Records", "CPU, s", "CPU ratio", "Peak, MB"], _growth(scaling)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _title(contender: str) -> str:
    return CONTENDERS[contender].title


def _overview(results: Results) -> Iterator[list[str]]:
    for load, packing, encoding in dict.fromkeys(case[:3] for case in results if case.encoding != "json"):
        runs = (results.get(Case(load, packing, encoding, contender)) for contender in _SHOWN)
        yield [load, packing, *(_figure(run.cpu / run.records * 1e6) if run else "" for run in runs)]


def _costs(results: Results, load: str) -> str:
    own = {case: result for case, result in results.items() if case.load == load}
    sample = next(iter(own.values()))
    title = f"{load.capitalize()}: {sample.records:,} records of {sample.size / sample.records / 1000:.1f} KB"
    columns = ["Requests", "Program", "CPU, µs a record", "CPU, ms a MiB", "Peak, MB", "Ack p50, ms", "Ack p99, ms"]
    rows = (
        [
            ", ".join(filter(None, (case.packing, case.encoding))),
            CONTENDERS[case.contender].title + (" **(wrong output)**" if result.faults else ""),
            _figure(result.cpu / result.records * 1e6),
            _figure(result.cpu / result.size * 2**20 * 1e3),
            # A replay has none of these.
            *(
                _figure(each) if each else ""
                for each in (result.peak_memory / _MB, result.ack_p50 * 1e3, result.ack_p99 * 1e3)
            ),
        ]
        for case, result in own.items()
    )
    return _table(title, columns, rows)


def _rests(rests: Rests) -> Iterator[list[str]]:
    for name, rest in rests.items():
        times = f"{rest.ready:.2f}", f"{rest.first_ack:.2f}"
        yield [CONTENDERS[name].title, *times, f"{rest.memory / _MB:.0f}", f"{rest.cpu * 100:.2f}"]


def _growth(scaling: Scaling) -> Iterator[list[str]]:
    for name, (small, large) in scaling.items():
        yield [
            name + (" **(wrong output)**" if small.faults or large.faults else ""),
            f"{small.records:,} → {large.records:,}",
            f"{small.cpu:.2f} → {large.cpu:.2f}",
            f"{large.cpu / small.cpu:.1f}",
            f"{small.peak_memory / _MB:.0f} → {large.peak_memory / _MB:.0f}",
        ]


def _targets(results: Results, rests: Rests, scaling: Scaling) -> Iterator[list[str]]:
    def ratios(
        load: str, over: str, under: str, encoding: str = "protobuf", packings: Sequence[str] = PACKINGS
    ) -> list[float]:
        pairs = ((Case(load, each, encoding, over), Case(load, each, "protobuf", under)) for each in packings)
        return [results[a].cpu / results[b].cpu for a, b in pairs if a in results and b in results]

    for load in dict.fromkeys(case.load for case in results):
        cases = (case for case in results if (case.load, case.contender) == (load, "agentcol"))
        pairs = ((results[case], results.get(case._replace(contender="first-release"))) for case in cases)
        yield from _at_most(f"CPU over 0.1.0's: {load}", 0.7, [new.cpu / old.cpu for new, old in pairs if old])
    for load, least in (("events", 0.45), ("payloads", 1.0), ("large", 1.2)):
        batched = ratios(load, "otelcol", "agentcol", packings=["batched"])
        yield from _at_least(f"Throughput over the Collector's, batched: {load}", least, batched)
    for load in ("events", "payloads"):
        yield from _at_most(f"CPU over Rotel's: {load}", 8, ratios(load, "agentcol", "rotel"))
    for load in LOADS:
        yield from _at_most(f"Empty pipeline's CPU over Rotel's: {load}", 2, ratios(load, "agentcol-empty", "rotel"))
    for load in LOADS:
        yield from _at_most(f"JSON's CPU over protobuf's: {load}", 2, ratios(load, "agentcol", "agentcol", "json"))
    runs = [result for case, result in results.items() if case.contender == "agentcol"]
    if peaks := [run.peak_memory / _MB for run in chain(runs, *scaling.values()) if run.peak_memory]:
        yield from _at_most("Peak memory in any run, MB", 250, [max(peaks)])
    if rest := rests.get("agentcol"):
        yield from _at_most("Idle memory, MB", 100, [rest.memory / _MB])
        yield from _at_most("Start to ready, s", 1, [rest.ready])
    for name, (small, large) in scaling.items():
        yield from _at_most(f"CPU for ten times the {name}", 11, [large.cpu / small.cpu])


def _at_least(name: str, target: float, values: Sequence[float]) -> Iterator[list[str]]:
    return _target(name, f"≥ {target}", values, lambda value: value >= target)


def _at_most(name: str, target: float, values: Sequence[float]) -> Iterator[list[str]]:
    return _target(name, f"≤ {target}", values, lambda value: value <= target)


def _target(name: str, target: str, values: Sequence[float], holds: Callable[[float], bool]) -> Iterator[list[str]]:
    if values:
        verdict = "yes" if all(map(holds, values)) else "**partly**" if any(map(holds, values)) else "**no**"
        yield [name, target, ", ".join(map(_figure, values)), verdict]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"### {title}", "", *lines]) if len(lines) > 2 else ""
