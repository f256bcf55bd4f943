"""The settings of `health`. A contract says what the five signals mean for one kind of task."""

from typing import Annotated, Literal

import msgspec

from ...collector.actions.commands import check_command
from ...collector.actions.templates import check_url
from ...collector.config.types import Duration, Secret, Settings, doc
from ...collector.model.times import DAY, HOUR, MINUTE, SECOND

_IDS = "`{run}`, `{conversation}` and `{agent}` stand for the run's ids."


def _require_one(section: Settings, *keys: str) -> None:
    if sum(bool(getattr(section, key)) for key in keys) != 1:
        raise ValueError(f"expected exactly one of {', '.join(f'`{key}`' for key in keys)}")


def _require_positive(section: Settings, *keys: str) -> None:
    for key in keys:
        if getattr(section, key) == 0:
            raise ValueError(f"`{key}` must be longer than 0s")


class FileProbe(Settings, frozen=True):
    path: Annotated[str, doc(f"The file. {_IDS}", min_length=1)]
    contains: Annotated[str, doc("Text that it must contain to pass. Without it, the file need only exist.")] = ""


class HttpProbe(Settings, frozen=True):
    url: Annotated[str, doc(f"The URL to GET. {_IDS}")]
    contains: Annotated[str, doc("Text that the body must contain to pass, beside a 2xx status.")] = ""
    headers: Annotated[dict[str, Secret], doc("Request headers.")] = msgspec.field(default_factory=dict[str, Secret])

    def __post_init__(self) -> None:
        check_url(self.url)


class Probe(Settings, frozen=True, kw_only=True):
    file: Annotated[str | FileProbe | None, doc("A file to read: its path, or a mapping.")] = None
    http: Annotated[str | HttpProbe | None, doc("A page to fetch: its URL, or a mapping.")] = None
    command: Annotated[tuple[str, ...], doc("A program and its arguments. No shell reads them.")] = ()
    env: Annotated[dict[str, Secret], doc("The command's variables, beside `PATH`, `HOME` and the run's ids.")] = (
        msgspec.field(default_factory=dict[str, Secret])
    )
    cwd: Annotated[str, doc(f"The command's folder; by default the collector's. {_IDS}")] = ""
    timeout: Annotated[Duration, doc("A probe that takes longer gives no result.")] = Duration(MINUTE)

    def __post_init__(self) -> None:
        check_command(self.command)
        _require_positive(self, "timeout")
        if isinstance(self.http, str):
            check_url(self.http)
        if (self.env or self.cwd) and not self.command:
            raise ValueError("`env` and `cwd` belong to a `command`")

    @property
    def target(self) -> FileProbe | HttpProbe | None:
        """What it reads, in the long form."""
        if self.file:
            return FileProbe(self.file) if isinstance(self.file, str) else self.file
        return HttpProbe(self.http) if isinstance(self.http, str) else self.http


class Predicate(Probe, frozen=True, kw_only=True):
    name: Annotated[str, doc("What the record calls it when it fails.")] = ""

    def __post_init__(self) -> None:
        _require_one(self, "file", "http", "command")
        super().__post_init__()


class Counter(Probe, frozen=True, kw_only=True):
    attribute: Annotated[str, doc("A numeric attribute of the run's spans or events.")] = ""
    metric: Annotated[str, doc("A sum or gauge whose points or resource name the run, or its agent.")] = ""
    every: Annotated[Duration, doc("How often a probe runs while the run is active.")] = Duration(30 * SECOND)
    direction: Annotated[Literal["up", "down"], doc("Which way is progress.")] = "up"

    def __post_init__(self) -> None:
        _require_one(self, "attribute", "metric", "file", "http", "command")
        _require_positive(self, "every")
        super().__post_init__()
        if self.target and self.target.contains:
            raise ValueError("a progress probe yields a number, so it has no `contains`")


class WaitDefaults(Settings, frozen=True):
    reason: Annotated[str, doc("The reason of a wait that comes without one.")] = ""
    owner: Annotated[str, doc("The owner of a wait that comes without one.")] = ""
    due: Annotated[Duration | None, doc("How long a wait that comes without a due time may last.")] = None
    tools: Annotated[tuple[str, ...], doc("Globs of polling tools. They open a wait, and any other ends it.")] = ()


class ContractConfig(Settings, frozen=True):
    name: Annotated[str, doc("What the record calls this contract.", min_length=1)]
    match: Annotated[dict[str, str], doc("Attribute or resource attribute: glob. All must fit.")] = msgspec.field(
        default_factory=dict[str, str]
    )
    window: Annotated[Duration, doc("How long a run may be active without progress.")] = Duration(15 * MINUTE)
    heartbeat: Annotated[Duration | None, doc("A longer silence is `unreachable`. Without it, none is.")] = None
    claim: Annotated[
        Literal["turn_end", "done"],
        doc("`done` and exit code 0 are always claims. Under `turn_end`, so is a turn that ends well."),
    ] = "turn_end"
    progress: Annotated[
        Literal["reported", "actions"] | Counter | None,
        doc("The progress counter. Without it: `reported` once the run has reported, else `actions`."),
    ] = None
    outcome: Annotated[
        Literal["reported"] | tuple[Predicate, ...], doc("`reported`, or probes that must all pass at a claim.")
    ] = "reported"
    grace: Annotated[Duration, doc("How long after a claim a failed outcome does not yet count.")] = Duration(0)
    wait: Annotated[WaitDefaults, doc("Defaults for waits, and the tools that poll.")] = WaitDefaults()
    repeats: Annotated[
        Annotated[int, msgspec.Meta(ge=1, le=1000)] | None,
        doc("This many repeated tool calls without progress are `stuck`. Off if absent."),
    ] = None
    max_cost_without_progress: Annotated[
        Annotated[float, msgspec.Meta(ge=0)] | None,
        doc("Dollars since the last progress past which the run alerts, in any state."),
    ] = None

    def __post_init__(self) -> None:
        _require_positive(self, "window", "heartbeat")
        if not self.outcome:
            raise ValueError("`outcome` must be `reported`, or list at least one probe")


DEFAULT_CONTRACT = ContractConfig("default", repeats=4, wait=WaitDefaults(owner="user", due=Duration(HOUR)))


class HealthConfig(Settings, frozen=True):
    interval: Annotated[
        Duration, doc("How often an active run's record is repeated, and a failing outcome probed again.")
    ] = Duration(MINUTE)
    retention: Annotated[Duration, doc("A run that is silent this long is forgotten.")] = Duration(DAY)
    max_runs: Annotated[int, doc("Past this many runs, those silent longest are forgotten.", ge=1)] = 50_000
    contracts: Annotated[
        tuple[ContractConfig, ...],
        doc("The first that fits a run is used. Else: `window: 15m`, `repeats: 4`, `wait: {owner: user, due: 1h}`."),
    ] = ()

    def __post_init__(self) -> None:
        _require_positive(self, "interval", "retention")
        if len({contract.name for contract in self.contracts}) < len(self.contracts):
            raise ValueError("two contracts have the same `name`")
