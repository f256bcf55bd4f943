"""The contracts of the components. The built-in ones use nothing that a user's own cannot."""

import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeAlias, TypeVar

import msgspec

from ..agents.hashing import Hasher
from ..config.types import Settings
from ..model.batch import Batch, Observation, Rejection
from ..model.records import Payload, Record, Signal
from .forgetting import Whom
from .replies import Replies
from .state import State
from .stats import Stats

C = TypeVar("C", bound=Settings)
Excerpt: TypeAlias = Callable[[str, int, int], str]
"""Gives `text[start:end]` redacted, also of the values that lie across either end."""


class Cluster(Protocol):
    """What a component may ask of the cluster that this collector is a member of."""

    @property
    def trouble(self) -> str:
        """Why this member refuses requests. Empty if it takes them."""
        ...

    async def claim(self, key: str) -> bool:
        """True for one caller alone in the whole cluster. Raises `RetryableError`."""
        ...


class Credential(NamedTuple):
    rule: str
    """The vendor whose format it has, else its kind."""
    tag: str
    """The pseudonym that replaces it."""
    value: str
    """Raw, so it may be neither stored nor sent."""


FindCredentials: TypeAlias = Callable[[set[bytes]], Mapping[bytes, Sequence[Credential]]]
"""Gives those of each text, in UTF-8, that has any."""


@dataclass(frozen=True, slots=True)
class Context:
    id: str
    """The component's id in the configuration: `type` or `type/name`."""
    stats: Stats
    hasher: Hasher
    data_dir: Path | None = None
    """None where nothing may be stored: in `replay` and `validate`."""
    extensions: Mapping[str, "Extension[Any]"] = field(default_factory=dict[str, Any])
    receivers: Mapping[str, "Receiver[Any]"] = field(default_factory=dict[str, Any])
    """Only to say where they listen. They start last."""
    exporters: Mapping[str, "Exporter[Any]"] = field(default_factory=dict[str, Any])
    """Only to ask how they are."""
    cluster: Cluster | None = None
    replies: Replies = field(default_factory=Replies)


class Component(Generic[C]):
    """A class with a typed configuration struct. Its constructor does no I/O; `start` does."""

    Config: ClassVar[type[Settings]] = Settings

    def __init__(self, config: C, context: Context) -> None:
        self.config = config
        self.context = context


class StartError(Exception):
    """A component cannot start, for a reason that the user can mend: a port in use, a missing file."""


def how_to_install(extra: str) -> str:
    """For a `StartError`. The package is not on PyPI, and plain pip does not reach a pipx environment."""
    return f"in agentcol's clone, run `pipx install --force '.[{extra}]'`, or the same with pip"


class Service(Component[C]):
    """A component that does I/O, on the event loop."""

    async def start(self) -> None:
        """Raises `StartError`."""

    async def stop(self) -> None:
        """Safe to call twice, or without a start."""

    def describe(self) -> list[str]:
        """Where it listens or sends to, for the lines that `run` prints once it has started. No secrets."""
        return []


class Extension(Service[C]):
    """Serves other components, which find it in `context.extensions`."""

    ready = False
    """Set while the whole collector is up: from when it has started until it begins to stop."""


class OverloadedError(Exception):
    """Nothing was stored, and the sender should try again later."""


class Intake(Protocol):
    """A receiver's way into its pipelines."""

    async def accept(self, batch: Batch, checkpoint: Mapping[str, bytes | None] | None = None) -> None:
        """Return once the processed batch and the checkpoint are on disk; see `batch.rejections` then.

        The checkpoint's entries replace earlier ones of the same key, and None deletes one.
        Raises `OverloadedError`.
        """

    async def accept_slices(self, slices: Iterator[Batch]) -> list[Rejection]:
        """Store all the slices of one large request or none, and return what the pipelines rejected of them.

        Each is asked for on another thread, once there is room for it. Raises `OverloadedError`, or what `slices` does.
        """
        ...

    async def checkpoint(self) -> dict[str, bytes]:
        """What this receiver has stored with its batches."""
        ...


class Receiver(Service[C]):
    """Only frames: it turns bytes into a batch and hands that to `intake`, which is set before `start`."""

    intake: Intake
    signals: Collection[Signal] = tuple(Signal)
    """Those that its pipelines take in. Set before `start` too."""


class RetryableError(Exception):
    def __init__(self, message: str, after: float = 0) -> None:
        super().__init__(message)
        self.after = after
        """The seconds that the backend asked to be left alone."""


class PermanentError(Exception):
    """Sending the same data again would fail again."""


class Exporter(Service[C], ABC):
    """Supplies only "send this once". The queue, retries and counters are the core's.

    Its configuration extends `delivery.config.ExporterConfig`.
    """

    only_event: ClassVar[str | tuple[str, ...]] = ""
    """If set, its queue takes the log events of this name, or these names, and nothing else."""

    @abstractmethod
    async def export(self, signal: Signal, request: bytes) -> int:
        """Send one serialized OTLP export request, and return how many of its items the backend rejected.

        Raises `RetryableError` or `PermanentError`. Calls for one signal come in order, one at a time.
        """

    async def probe(self) -> None:
        """Try the backend without sending it data, for `agentcol doctor`. Raises as `export` does, and at any time."""


class Job(Protocol):
    """I/O that a processor asks for. It runs on the event loop after the commit, a few at a time.

    It keeps its own time limit and returns its failures as results. A job does not outlive the process.
    """

    async def __call__(self) -> object: ...


class Partition(NamedTuple):
    """One of the shares into which the keys are divided. A collector on its own has one."""

    number: int = 0
    of: int = 1

    def owner_of(self, key: str | bytes) -> int:
        """The number of the partition that has this key. State is stored by it, so it may never change."""
        return zlib.crc32(key.encode() if isinstance(key, str) else key) % self.of


WHOLE = Partition()


class Pages(msgspec.Struct):
    """How far a closing processor has come through its keys."""

    size: int = 200
    last_keys: dict[str, str] = {}


@dataclass(slots=True)
class Step:
    """All that a processor knows of the world."""

    now: int
    """Nanoseconds since the epoch: the wall clock, or in `replay` the highest time seen."""
    state: State
    live: bool = True
    """False in `replay`, where no job runs."""
    closing: bool = False
    """Nothing more will arrive: release what is held and write final records. It may come more than once."""
    jobs: list[Job] = field(default_factory=list[Job])
    clock: int = 0
    """The partition's own clock, for timeouts, in nanoseconds. It stands still while nothing could have arrived, and
    never goes back. Two partitions' clocks differ, so a time in a message means nothing without the sender's clock."""
    may_refuse: bool = False
    """The request has yet to be stored, so raising `OverloadedError` makes its sender try again. Else that is a bug."""
    partition: Partition = WHOLE
    sent: list[tuple[str | bytes, msgspec.Struct]] = field(default_factory=list[tuple[str | bytes, msgspec.Struct]])
    pages: Pages = field(default_factory=Pages)
    settled: int = 0
    """Of several partitions: every observation for this one that `arrived` before this time has come."""

    def ask(self, job: Job) -> None:
        self.jobs.append(job)

    def send(self, key: str | bytes, message: msgspec.Struct) -> None:
        """Have this processor `receive` a message in the partition that owns `key`. Do not change it afterwards.

        In this partition that is as soon as the current call returns, and in the same transaction. In another it is
        later, once, and in the order of sending.
        """
        self.sent.append((key, message))

    def owns(self, key: str | bytes) -> bool:
        return self.partition.owner_of(key) == self.partition.number

    def page(self, prefix: str) -> list[str]:
        """To close in bounded memory: the next keys under `prefix`. `tick` is called again until none is left."""
        keys = self.state.keys(prefix, after=self.pages.last_keys.get(prefix), limit=self.pages.size)
        if keys:
            self.pages.last_keys[prefix] = keys[-1]
        return keys


class Processor(Component[C], ABC):
    """Synchronous, without I/O. Its memory lives in `step.state`, not on `self`."""

    remembers: ClassVar[bool] = False
    """It stores what it sees, so it belongs after the processor that `redacts`."""
    redacts: ClassVar[bool] = False
    needs: ClassVar[tuple[str, ...]] = ()
    """The types of the processors that must come before it."""
    follows: ClassVar[tuple[str, ...]] = ()
    """The types of the processors that should come before it, where the pipeline has them."""
    safe_to_repeat: ClassVar[bool] = False
    """It can be run again on records that it has changed, so they need not be copied in case it fails."""
    thread_safe: ClassVar[bool] = False
    """Several threads may call it at once, so a small request need not wait for a large one."""
    inspects: ClassVar[bool] = False
    """It comes after `redact`, which is to show it the raw records: see `inspect`."""
    reads_observations: ClassVar[bool] = False
    """It judges `batch.observations`. Where none such follows, `assemble` writes them out for a later agentcol."""
    uses_clock: ClassVar[bool] = False
    """The due times in its state are on `step.clock`, not on `step.now`."""
    messages: ClassVar[tuple[type[msgspec.Struct], ...]] = ()
    """The types that it sends. Their fields may hold observations, and records: `SpanOrEvent` or one record class."""
    state_version: ClassVar[int] = 1
    """Raise it when stored values change in a way that needs `migrate`."""

    @cached_property
    def exclusive(self) -> AbstractContextManager[object]:
        """The core holds this around each call."""
        return nullcontext() if self.thread_safe else threading.Lock()

    @property
    def may_wait(self) -> bool:
        """Even a small request may take it long, so it is not to be prepared on the engine's own thread."""
        return not self.thread_safe

    @abstractmethod
    def process(self, batch: Batch, step: Step) -> None: ...

    def key_of(self, item: Record | Observation) -> str | bytes | None:
        """Of a processor that remembers: whose state an item concerns, told from the item alone.

        The item is processed in the partition that owns the key, and None means that any will do. To reach the state
        of another key, use `step.send`. By default all items have one key, so the state stays whole.
        """
        return ""

    def survey(self, batch: Batch) -> None:
        """Look at a request whole, without state, before it is dealt to several partitions."""

    def receive(self, messages: list[Any], batch: Batch, step: Step) -> None:
        """Take what it sent with `step.send`. What it adds to the batch goes on to the next processor."""

    def migrate(self, version: int, step: Step) -> None:
        """Bring a state of an earlier `state_version` up to date. It is called once, at the start."""

    def placed_before(self, later: "Sequence[Processor[Any]]") -> None:
        """Learn which processors follow it in its pipeline. Called once, before any batch."""

    def placed_after(self, earlier: "Sequence[Processor[Any]]") -> None:
        """Learn which processors come before it in its pipeline. Called once, before any batch."""

    def redact_text(self, text: str) -> str:
        """Of a processor that `redacts`: a text that is no record, by the same rules. It is called from any thread."""
        return ""

    def configured_keys(self) -> Sequence[str]:
        """The attributes that the user has told it to read. An earlier `redact` does not take them for content."""
        return ()

    def leave_plain(self, key: str) -> None:
        """Of a processor that `redacts`: an earlier one was told to write this attribute in plain text."""

    def cut_early(self, text: str, excerpt: Excerpt) -> str:
        """Of a processor that cuts values: a long text less the parts that it is sure to remove.

        `redact` calls it, from any thread, to have less to read. Take a piece of a string only with `excerpt`.
        """
        return text

    def inspect(self, records: Sequence[Record], find: FindCredentials) -> Mapping[Record, str]:
        """Of a processor that `inspects`: read agents' records while they are raw, and return lines without content.

        `redact` calls it, from any thread, and adds the lines to each record's `agentcol.notes`. Change nothing.
        """
        return {}

    @classmethod
    def forget(cls, whom: Whom, state: State) -> None:
        """For `agentcol forget`. Afterwards, every entry whose key or value still names one of the ids is deleted.

        So it is needed only where entries count others, or hold a session's data without naming it.
        """

    def warm_up(self) -> None:
        """Do now what would slow the first request. `run` calls it once it is ready, and `replay` never."""

    def tick(self, batch: Batch, step: Step) -> None:
        """Add to the batch what time alone brings. Called when a key of its state is due, and on closing."""

    def finish(self, result: object, batch: Batch, step: Step) -> None:
        """Take the result of a job that it asked for."""

    def withheld(self) -> frozenset[Payload]:
        """The classes of content that it removes, for the lines that `run` prints once it has started."""
        return frozenset()


class RecordProcessor(Processor[C]):
    """A processor that looks at one record at a time. A record that makes it fail is dropped, and no other."""

    safe_to_repeat = True  # Its `process` never fails, so it is never repeated.

    def process(self, batch: Batch, step: Step) -> None:
        for record in batch.records():
            try:
                self.process_record(record, batch)
            except Exception as error:
                if step.may_refuse and isinstance(error, OverloadedError):
                    raise
                self.context.stats.fault(self.context.id, error)
                batch.drop(record, "failed")

    @abstractmethod
    def process_record(self, record: Record, batch: Batch) -> None: ...
