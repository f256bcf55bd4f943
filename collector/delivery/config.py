"""The settings that every exporter has. The keys that the OpenTelemetry Collector has too mean the same here."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from ..config.types import ByteSize, Duration, Settings, doc, ignored
from ..model.records import Signal
from ..model.times import MILLISECOND, SECOND


class Sizer(StrEnum):
    REQUESTS = "requests"
    ITEMS = "items"
    BYTES = "bytes"


class BatchConfig(Settings, frozen=True, kw_only=True):
    flush_timeout: Annotated[Duration, doc("How long small requests gather after a send, to go as one.")] = Duration(
        200 * MILLISECOND
    )
    min_size: Annotated[int, doc("Send at once when this much is waiting. 0: when a request is full.", ge=0)] = 0
    max_size: Annotated[int, doc("The most in one request. 0: only `max_request_size` limits it.", ge=0)] = 0
    sizer: Annotated[Literal["items", "bytes"], doc("The unit of `min_size` and `max_size`.")] = "items"
    partition: Annotated[Any, ignored("a request's headers are not kept")] = None


class QueueConfig(Settings, frozen=True, kw_only=True):
    max_disk_size: Annotated[ByteSize, doc("The most that this exporter keeps on disk.")] = ByteSize(2**30)
    when_full: Annotated[
        Literal["refuse", "drop_oldest"],
        doc("`refuse` makes senders try again later. `drop_oldest` keeps the pipeline's other exporters going."),
    ] = "refuse"
    max_request_size: Annotated[
        ByteSize, doc("Requests are merged up to this size before compression, and split beyond it.")
    ] = ByteSize(2 * 2**20)
    queue_size: Annotated[int, doc("A further limit, on each signal's queue. 0: none.", ge=0)] = 0
    sizer: Annotated[Sizer, doc("The unit of `queue_size`.")] = Sizer.REQUESTS
    batch: Annotated[BatchConfig, doc("How small requests are merged.")] = BatchConfig()
    enabled: Annotated[bool | None, ignored("the queue is always on")] = None
    storage: Annotated[str | None, ignored("the queue is always on disk")] = None
    num_consumers: Annotated[int | None, ignored("each signal is sent in order, one request at a time")] = None
    block_on_overflow: Annotated[bool | None, ignored("a full queue tells the sender to try again")] = None
    wait_for_result: Annotated[bool | None, ignored("a request is acknowledged once it is on disk")] = None

    def __post_init__(self) -> None:
        if not self.max_disk_size or not self.max_request_size:
            raise ValueError("`max_disk_size` and `max_request_size` must be more than 0")


class RetryConfig(Settings, frozen=True, kw_only=True):
    enabled: Annotated[bool, doc("Without retries, a request that fails once is dropped.")] = True
    initial_interval: Annotated[Duration, doc("The wait after the first failure.")] = Duration(SECOND)
    max_interval: Annotated[Duration, doc("The longest wait, unless the backend asks for more.")] = Duration(
        30 * SECOND
    )
    multiplier: Annotated[float, doc("How much each wait is longer than the one before.", ge=1)] = 1.5
    randomization_factor: Annotated[float, doc("The share by which a wait varies at random.", ge=0, le=1)] = 0.5
    max_elapsed_time: Annotated[Duration, doc("Drop a request after trying for this long. 0: never.")] = Duration(0)


class ExporterConfig(Settings, frozen=True, kw_only=True):
    signals: Annotated[tuple[Signal, ...], doc("The signals to send.")] = tuple(Signal)
    temporality: Annotated[
        Literal["keep", "cumulative", "delta"], doc("Converts every sum and histogram, whoever made it.")
    ] = "keep"
    sending_queue: Annotated[QueueConfig, doc("The queue on disk.")] = QueueConfig()
    retry_on_failure: Annotated[RetryConfig, doc("What happens while the backend is away.")] = RetryConfig()
