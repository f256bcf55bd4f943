"""The settings of `health`, and the choice of a contract. A contract says what the signals mean for a kind of task."""

import fnmatch
import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated, Any, Literal, Self

import msgspec

from ...collector.actions.commands import check_command
from ...collector.actions.templates import check_url
from ...collector.agents import names
from ...collector.agents.facts import Run
from ...collector.agents.health.terms import Terms
from ...collector.config.types import Duration, Secret, Settings, doc
from ...collector.model.attributes import Value, stringify
from ...collector.model.records import Record
from ...collector.model.times import DAY, HOUR, MINUTE, SECOND
from ...collector.plugins.replies import LONGEST_WAIT_SECONDS

_RULE_VERSION = 2
"""Goes up whenever the same evidence may come to be judged differently."""
_IDENTITY = (names.AGENT_NAME, names.RUN_ID, names.AGENT_ID, names.CONVERSATION_ID)
_CHOICES_CACHED = 1024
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


class ShellCheck(Predicate, frozen=True, kw_only=True):
    """Of `exec --check`. It is the user's own line, so it gets the whole environment."""


class ProtectedFiles(Predicate, frozen=True, kw_only=True):
    """Of `exec --protect`."""

    changes: Callable[[], Sequence[str]]

    def __post_init__(self) -> None:
        """It has no file, page or command."""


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


class Steer(Settings, frozen=True):
    attempts: Annotated[int, doc("How often in a run the agent may be sent back.", ge=0, le=100)]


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
        doc("This many repeated tool calls in a row are `stuck`. Off if absent."),
    ] = None
    max_cost_without_progress: Annotated[
        Annotated[float, msgspec.Meta(ge=0)] | None,
        doc("Dollars since the last progress past which the run alerts, in any state."),
    ] = None
    max_cost: Annotated[
        Annotated[float, msgspec.Meta(gt=0)] | None,
        doc("Dollars for the whole run at which it alerts, progress or not."),
    ] = None
    steer: Annotated[Steer | None, doc("Send Claude Code back to work when it stops and a probe fails.")] = None

    def __post_init__(self) -> None:
        _require_positive(self, "window", "heartbeat")
        if not self.outcome:
            raise ValueError("`outcome` must be `reported`, or list at least one probe")
        if self.steer and not self.predicates:
            raise ValueError("`steer` needs probes under `outcome`, to check the work when the agent stops")
        if self.steer and self.longest_check > LONGEST_WAIT_SECONDS:
            raise ValueError("an agent that is steered waits for a day at most, so the checks need shorter timeouts")

    @property
    def predicates(self) -> tuple[Predicate, ...]:
        return () if isinstance(self.outcome, str) else self.outcome

    @property
    def longest_check(self) -> float:
        """Seconds from a claim to its result. An earlier check may be under way, and one more follows the grace."""
        return (3 * sum(each.timeout for each in self.predicates) + self.grace + MINUTE) / SECOND

    def with_terms(self, terms: Terms) -> Self:
        lines = (ShellCheck(command=("/bin/sh", "-c", e), timeout=terms.check_timeout) for e in terms.checks)
        predicates = (*self.predicates, *lines)
        if predicates and terms.changed_files:
            # Afterwards too, since a check runs the agent's code.
            guard = ProtectedFiles(name="protected files", changes=terms.changed_files)
            predicates = (guard, *predicates, guard)
        changes: dict[str, Any] = {
            "outcome": predicates or self.outcome,
            "steer": Steer(terms.attempts) if predicates and terms.attempts else self.steer,
            "max_cost": terms.max_cost or self.max_cost,
        }
        return type(self)(**msgspec.structs.asdict(self) | changes)


DEFAULT_CONTRACT = ContractConfig("default", repeats=4, wait=WaitDefaults(owner="user", due=Duration(HOUR)))


class HealthConfig(Settings, frozen=True):
    interval: Annotated[Duration, doc("How often an active run's record is repeated, and at first a failed check.")] = (
        Duration(MINUTE)
    )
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

    def with_terms(self, terms: Terms) -> Self:
        """They hold under whichever contract fits the run."""
        contracts = list(self.contracts)
        if all(each.match for each in contracts):
            contracts.append(msgspec.structs.replace(DEFAULT_CONTRACT, name="agentcol exec"))
        contracts = [each.with_terms(terms) for each in contracts]
        if terms.verify and not any(each.predicates for each in contracts):
            raise ValueError("--attempts and --protect need --check, or a --config with probes under `outcome`")
        return msgspec.structs.replace(self, contracts=tuple(contracts))


class Contract:
    """A contract's settings, made ready for use."""

    def __init__(self, config: ContractConfig) -> None:
        self.config = config
        self.counter = config.progress if isinstance(config.progress, Counter) else None
        self.progress_probe = self.counter if self.counter and (self.counter.command or self.counter.target) else None
        self.predicates = config.predicates
        self.attempts = config.steer.attempts if config.steer else 0
        self.turns_claim = config.claim == "turn_end"
        self._polling = [re.compile(fnmatch.translate(glob)) for glob in config.wait.tools]

        self.counter_version = self.counter and _version(_definition(self.counter))
        self.outcome_version = _version(list(map(_definition, self.predicates))) if self.predicates else "reported"
        thresholds = (config.window, config.heartbeat, config.claim, config.grace, config.wait, config.repeats)
        # A contract without a budget keeps the version that it had before there were budgets.
        limits = (config.max_cost_without_progress, *filter(None, [config.max_cost]))
        self.classifier_version = f"{_RULE_VERSION}-{_version([*thresholds, *limits])}"

    def is_polling(self, tool: str) -> bool:
        return bool(self._polling) and any(glob.match(tool) for glob in self._polling)

    def progress_version(self, has_reported: bool) -> str:
        """`reported`, `actions`, or a hash of the counter's definition."""
        if isinstance(self.config.progress, str):
            return self.config.progress
        return self.counter_version or ("reported" if has_reported else "actions")


class _Condition:
    """One entry of a contract's `match`."""

    def __init__(self, key: str, glob: str) -> None:
        self.key = key
        self.name = f"{key}={glob}"
        self._pattern = re.compile(fnmatch.translate(glob))

    def fits(self, value: Value) -> bool:
        return value is not None and self._pattern.match(stringify(value)) is not None


class Contracts:
    def __init__(self, configs: Sequence[ContractConfig]) -> None:
        self._default = Contract(DEFAULT_CONTRACT)
        self._choices = [(Contract(each), [_Condition(*pair) for pair in each.match.items()]) for each in configs]
        self._on_records = [each for _, conditions in self._choices for each in conditions if each.key not in _IDENTITY]
        counters = [contract.counter for contract, _ in self._choices if contract.counter]
        self.counter_metrics = {counter.metric for counter in counters if counter.metric}
        self.counter_attributes = {counter.attribute for counter in counters if counter.attribute}
        self._first_that_fits = lru_cache(_CHOICES_CACHED)(self._search)

    def conditions_met_by(self, record: Record) -> tuple[str, ...]:
        if not self._on_records:
            return ()
        return tuple(condition.name for condition in self._on_records if condition.fits(record.lookup(condition.key)))

    def choose(self, run: Run, met: tuple[str, ...]) -> Contract:
        """The first that fits. `met` has the conditions that any of the run's records has met."""
        return self._first_that_fits(run, met) if self._choices else self._default

    def _search(self, run: Run, met: tuple[str, ...]) -> Contract:
        ids = dict(zip(_IDENTITY, (run.agent, run.id, run.agent_id, run.conversation), strict=True))
        for contract, conditions in self._choices:
            if all(each.fits(ids[each.key] or None) if each.key in ids else each.name in met for each in conditions):
                return contract
        return self._default


def _definition(probe: Probe) -> dict[str, object]:
    """Without its label, and without its headers, since a new token is no new check."""
    if isinstance(probe, ProtectedFiles):
        return {"name": probe.name}
    if isinstance(probe, ShellCheck):
        return {"line": os.fsencode(probe.command[-1])}
    target = probe.target and {**msgspec.structs.asdict(probe.target), "headers": None}
    return {**msgspec.structs.asdict(probe), "name": None, "file": None, "http": None, "target": target}


def _version(definition: object) -> str:
    """Not keyed, so that two collectors, or two replays, agree."""
    encoded = msgspec.json.encode(
        definition, order="sorted", enc_hook=lambda value: value.reveal() if isinstance(value, Secret) else int(value)
    )
    return blake2b(encoded, digest_size=4).hexdigest()
