"""The dashboard's settings."""

from typing import Annotated, Literal

from ...collector.config.types import ByteSize, Duration, Secret, doc
from ...collector.delivery.config import ExporterConfig, QueueConfig
from ...collector.model.records import Signal
from ...collector.model.times import DAY
from ...collector.network.endpoint import Endpoint
from ...collector.network.tls import ServerTls

DEFAULT_ENDPOINT = Endpoint("127.0.0.1", 4319)

_SMALLEST_SIZE = 2**20
_SHORTEST_TOKEN = 16


class DashboardQueueConfig(QueueConfig, frozen=True, kw_only=True):
    when_full: Annotated[
        Literal["refuse", "drop_oldest"],
        doc("With `drop_oldest`, a dashboard that falls behind never holds up the senders or the other exporters."),
    ] = "drop_oldest"


class DashboardConfig(ExporterConfig, frozen=True, kw_only=True):
    endpoint: Annotated[Endpoint, doc("Where the pages are served. Beyond loopback it needs `token`.")] = (
        DEFAULT_ENDPOINT
    )
    token: Annotated[Secret | None, doc("What a visitor must give to sign in: 16 characters or more.")] = None
    allowed_hosts: Annotated[
        tuple[str, ...], doc("Further host names under which the pages may be asked for, such as a proxy's.")
    ] = ()
    tls: Annotated[ServerTls | None, doc("Serve HTTPS. The certificate is read once, at the start.")] = None
    usage_retention: Annotated[
        Duration | None, doc("How long a call's names, tokens and cost are kept. Unset: `retention`, else 400 days.")
    ] = None
    content_retention: Annotated[
        Duration | None,
        doc("How long a trace or a run is kept after its last record arrived. Unset: `retention`, else 7 days."),
    ] = None
    retention: Annotated[Duration | None, doc("One limit for both usage and content.")] = None
    max_size: Annotated[ByteSize, doc("Past this size of the file, the oldest data goes, content first.")] = ByteSize(
        2**30
    )
    signals: Annotated[
        tuple[Signal, ...], doc("The signals to take. Of logs, it keeps health records, findings and prompts.")
    ] = (
        Signal.TRACES,
        Signal.LOGS,
    )
    sending_queue: Annotated[DashboardQueueConfig, doc("The queue on disk.")] = DashboardQueueConfig()  # pyright: ignore[reportIncompatibleVariableOverride]

    @property
    def keeps_usage_for(self) -> int:
        return min(filter(None, (self.usage_retention, self.retention)), default=400 * DAY)

    @property
    def keeps_content_for(self) -> int:
        """A span holds its usage too, so it cannot outlast that."""
        chosen = min(filter(None, (self.content_retention, self.retention)), default=7 * DAY)
        return min(chosen, self.keeps_usage_for)

    def __post_init__(self) -> None:
        for name in ("retention", "usage_retention", "content_retention"):
            if getattr(self, name) == 0:
                raise ValueError(f"`{name}` must be more than 0")
        if self.max_size < _SMALLEST_SIZE:
            raise ValueError("`max_size` must be 1MiB or more")
        if self.token is not None and len(self.token.reveal().strip()) < _SHORTEST_TOKEN:
            raise ValueError(f"`token` must have {_SHORTEST_TOKEN} characters or more")
        if self.token is None and not self.endpoint.is_loopback:
            raise ValueError(
                "an `endpoint` beyond loopback needs a `token`: the pages show what the agents said and did"
            )
        if any("/" in host or "*" in host or not host for host in self.allowed_hosts):
            raise ValueError("`allowed_hosts` takes bare names, such as agents.example.com")
