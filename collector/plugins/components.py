"""The contracts of the components. The built-in ones use nothing that a user's own cannot."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from ..agents.hashing import Hasher
from ..config.types import Settings
from ..model.batch import Batch
from ..model.records import Payload, Record, Signal
from .state import State
from .stats import Stats

C = TypeVar("C", bound=Settings)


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


class Component(Generic[C]):
    """A class with a typed configuration struct. Its constructor does no I/O; `start` does."""

    Config: ClassVar[type[Settings]] = Settings

    def __init__(self, config: C, context: Context) -> None:
        self.config = config
        self.context = context


class StartError(Exception):
    """A component cannot start, for a reason that the user can mend: a port in use, a missing file."""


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

    async def checkpoint(self) -> dict[str, bytes]:
        """What this receiver has stored with its batches."""
        ...


class Receiver(Service[C]):
    """Only frames: it turns bytes into a batch and hands that to `intake`, which is set before `start`."""

    intake: Intake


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

    only_event: ClassVar[str] = ""
    """If set, its queue takes the log events of this name and nothing else."""

    @abstractmethod
    async def export(self, signal: Signal, request: bytes) -> int:
        """Send one serialized OTLP export request, and return how many of its items the backend rejected.

        Raises `RetryableError` or `PermanentError`. Calls for one signal come in order, one at a time.
        """


class Job(Protocol):
    """I/O that a processor asks for. It runs on the event loop after the commit, a few at a time.

    It keeps its own time limit and returns its failures as results. A job does not outlive the process.
    """

    async def __call__(self) -> object: ...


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

    def ask(self, job: Job) -> None:
        self.jobs.append(job)


class Processor(Component[C], ABC):
    """Synchronous, without I/O. Its memory lives in `step.state`, not on `self`."""

    remembers: ClassVar[bool] = False
    """It stores what it sees, so it belongs after the processor that `redacts`."""
    redacts: ClassVar[bool] = False
    needs: ClassVar[tuple[str, ...]] = ()
    """The types of the processors that must come before it."""
    follows: ClassVar[tuple[str, ...]] = ()
    """The types of the processors that should come before it, where the pipeline has them."""

    @abstractmethod
    def process(self, batch: Batch, step: Step) -> None: ...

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

    def process(self, batch: Batch, step: Step) -> None:
        for record in batch.records():
            try:
                self.process_record(record, batch)
            except Exception as error:
                self.context.stats.fault(self.context.id, error)
                batch.drop(record, "failed")

    @abstractmethod
    def process_record(self, record: Record, batch: Batch) -> None: ...
