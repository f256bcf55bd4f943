"""The contract of a client: how one runtime's program is told to send its telemetry. Its adapter ships it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import ClassVar
from urllib.parse import quote, urlencode

from ..plugins.registry import Group, available

DEFAULT_ENDPOINT = "http://127.0.0.1:4318"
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

    @property
    def events_url(self) -> str:
        query = urlencode(
            {key: value for key, value in (("agent", self.agent), ("run", self.run)) if value}, quote_via=quote
        )
        return f"{self.endpoint}/v1/events" + (f"?{query}" if query else "")


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    variables: dict[str, str]
    """What to set in its environment."""


@dataclass(frozen=True, slots=True)
class Setup:
    text: str
    """The settings, ready to paste."""
    advice: str
    """Where they go, and what else to know."""


class Client(ABC):
    agent: ClassVar[str]
    """The agent's name when the user gives none."""
    programs: ClassVar[tuple[str, ...]]

    @abstractmethod
    def prepare(self, launch: Launch, connection: Connection, scratch: Path) -> Launch:
        """Add to the standard OpenTelemetry variables, without touching the user's own files.

        `scratch` is a private folder that lasts as long as the command. Raises `LaunchError`.
        """

    @abstractmethod
    def setup(self, connection: Connection) -> Setup:
        """The settings for those who start it themselves."""


def client_for(program: str) -> Client | None:
    clients: list[type[Client]] = [point.load() for point in available(Group.CLIENTS).values()]
    return next((client() for client in clients if PurePath(program).stem in client.programs), None)
