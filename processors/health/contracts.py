"""Contracts made ready for use, and the choice of one for a run."""

import fnmatch
import re
from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Run
from ...collector.config.types import Secret
from ...collector.model.attributes import Value, stringify
from ...collector.model.records import Record
from .config import DEFAULT_CONTRACT, ContractConfig, Counter, Probe

_RULE_VERSION = 1
"""Goes up whenever the same evidence may come to be judged differently."""
_IDENTITY = {
    names.AGENT_NAME: "agent",
    names.AGENT_ID: "agent_id",
    names.CONVERSATION_ID: "conversation",
    names.RUN_ID: "id",
}


class Contract:
    def __init__(self, config: ContractConfig) -> None:
        self.config = config
        self.counter = config.progress if isinstance(config.progress, Counter) else None
        self.progress_probe = self.counter if self.counter and (self.counter.command or self.counter.target) else None
        self.predicates = () if isinstance(config.outcome, str) else config.outcome
        self.turns_claim = config.claim == "turn_end"
        self._polling = [re.compile(fnmatch.translate(glob)) for glob in config.wait.tools]

        self.counter_version = self.counter and _version(_definition(self.counter))
        self.outcome_version = _version(list(map(_definition, self.predicates))) if self.predicates else "reported"
        thresholds = ("window", "heartbeat", "claim", "grace", "wait", "repeats", "max_cost_without_progress")
        self.classifier_version = f"{_RULE_VERSION}-{_version([getattr(config, key) for key in thresholds])}"

    def is_polling(self, tool: str) -> bool:
        return any(glob.match(tool) for glob in self._polling)

    def progress_version(self, has_reported: bool) -> str:
        """`reported`, `actions`, or a hash of the counter's definition."""
        if isinstance(self.config.progress, str):
            return self.config.progress
        return self.counter_version or ("reported" if has_reported else "actions")


class _Condition:
    def __init__(self, key: str, glob: str) -> None:
        self.key = key
        self.name = f"{key}={glob}"
        self.field = _IDENTITY.get(key)
        self._pattern = re.compile(fnmatch.translate(glob))

    def holds(self, run: Run, met: list[str], record: Record | None) -> bool:
        if self.field:
            return self._fits(getattr(run, self.field) or None)
        if record is not None and self.name not in met and self._fits(record.lookup(self.key)):
            met.append(self.name)
        return self.name in met

    def _fits(self, value: Value) -> bool:
        return value is not None and self._pattern.match(stringify(value)) is not None


class Contracts:
    def __init__(self, configs: Sequence[ContractConfig]) -> None:
        self._default = Contract(DEFAULT_CONTRACT)
        self._choices = [(Contract(each), [_Condition(*pair) for pair in each.match.items()]) for each in configs]
        self.metrics = {each.counter.metric for each, _ in self._choices if each.counter and each.counter.metric}

    def choose(self, run: Run, met: list[str], record: Record | None = None) -> Contract:
        """The first that fits. `met` gathers the conditions that any of the run's records has met."""
        for contract, conditions in self._choices:
            if not [condition for condition in conditions if not condition.holds(run, met, record)]:
                return contract
        return self._default


def _definition(probe: Probe) -> dict[str, object]:
    """Without its label, and without its headers, since a new token is no new check."""
    target = probe.target and {**msgspec.structs.asdict(probe.target), "headers": None}
    return {**msgspec.structs.asdict(probe), "name": None, "file": None, "http": None, "target": target}


def _version(definition: object) -> str:
    """Not keyed, so that two collectors, or two replays, agree."""
    encoded = msgspec.json.encode(
        definition, order="sorted", enc_hook=lambda value: value.reveal() if isinstance(value, Secret) else int(value)
    )
    return blake2b(encoded, digest_size=4).hexdigest()
