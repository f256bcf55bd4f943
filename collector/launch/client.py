"""The contract of a client: how one runtime's program is told to send its telemetry. Its adapter ships it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import quote, urlencode

from ..plugins.registry import Group, available

if TYPE_CHECKING:
    from .settings_file import SettingsFile

DEFAULT_ENDPOINT = "http://127.0.0.1:4318"
ENDPOINT_VARIABLE = "AGENTCOL_ENDPOINT"
TOKEN_VARIABLE = "AGENTCOL_TOKEN"


class LaunchError(Exception):
    """The command cannot be prepared. The message says what to change."""


@dataclass(frozen=True, slots=True)
class Connection:
    endpoint: str
    """The collector's HTTP address, without a closing slash."""
    agent: str = ""
    run: str = ""
    token: str = ""
    resource: Mapping[str, str] = field(default_factory=dict[str, str])
    """More resource attributes of all that the command sends."""
    export_delay_ms: int = 0
    """If set, how long telemetry may wait to be sent, in place of the usual five seconds."""

    @property
    def events_url(self) -> str:
        parameters = {"agent": self.agent, "run": self.run}
        parameters |= {f"resource.{key}": value for key, value in self.resource.items()}
        query = urlencode({key: value for key, value in parameters.items() if value}, quote_via=quote, errors="replace")
        return f"{self.endpoint}/v1/events" + (f"?{query}" if query else "")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    variables: dict[str, str]
    """What to set in its environment."""
    warnings: tuple[str, ...] = ()
    """What the user should know before it starts."""


@dataclass(frozen=True, slots=True)
class Setup:
    text: str
    """The settings, ready to paste."""
    advice: str
    """Where they go, and what else to know."""


@dataclass(frozen=True, slots=True)
class Check:
    """One line of `agentcol doctor`."""

    found: str
    remedy: str = ""
    """What to do about it. A check that has one has failed."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    connection: Connection | None
    """Where its settings send to, and with which token."""
    faults: list[Check]


class Client(ABC):
    agent: ClassVar[str]
    """The agent's name when the user gives none."""
    programs: ClassVar[tuple[str, ...]]
    can_be_sent_back: ClassVar[bool] = False
    """When it stops, it asks the collector whether to work on."""

    def prepare(self, launch: Launch, connection: Connection, scratch: Path) -> Launch:
        """Add to the standard OpenTelemetry variables, without touching the user's own files.

        `scratch` is a private folder that lasts as long as the command. Raises `LaunchError`.
        """
        return Launch(launch.command, launch.variables | self.environment(connection))

    @abstractmethod
    def setup(self, connection: Connection) -> Setup:
        """The settings for those who start it themselves."""

    def environment(self, connection: Connection) -> dict[str, str]:
        """Variables that turn its telemetry on when another program starts it, such as `npx` or a script."""
        return {}

    def managed_setup(self, connection: Connection) -> Setup | None:
        """The settings that an administrator gives every user of a machine, if it has such."""
        return None

    def managed_endpoint(self) -> str:
        """The OTLP/HTTP address that an administrator has set, and that `prepare` cannot change."""
        return ""

    def settings_file(self) -> "SettingsFile | None":
        """The file that `agentcol setup --install` edits."""
        return None

    def diagnose(self, endpoint: str) -> Diagnosis | None:
        """What keeps it from that collector when the user starts it. None if it is not set up to send anything."""
        return None


def same_collector(one: str, other: str) -> bool:
    return len({url.rstrip("/").lower().replace("//localhost", "//127.0.0.1") for url in (one, other)}) == 1


def clients() -> dict[str, Client]:
    return {name: point.load()() for name, point in sorted(available(Group.CLIENTS).items())}


def client_for(program: str) -> Client | None:
    return next((client for client in clients().values() if PurePath(program).stem in client.programs), None)
