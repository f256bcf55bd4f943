"""The `auth` key of receivers and exporters, and the contract of the extensions that it names."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any

from ..config.types import Settings, doc
from ..plugins.components import C, Context, Extension, StartError


class Authenticator(Extension[C], ABC):
    @abstractmethod
    def admits(self, headers: Mapping[str, str]) -> bool:
        """Whether a receiver may take a request. Look its headers up by their names in lower case."""

    def stamp(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        """The attributes that it vouches for. They go on all that an admitted request brings."""
        return {}

    def note_telemetry(self, headers: Mapping[str, str]) -> None:
        """An admitted request has brought telemetry."""

    @abstractmethod
    def headers(self) -> dict[str, str]:
        """What an exporter adds to each request, with names in lower case."""


class Auth(Settings, frozen=True):
    authenticator: Annotated[str, doc("The id of an extension in `service.extensions`, such as `bearertokenauth`.")]

    def find(self, context: Context) -> Authenticator[Any]:
        """Raises `StartError`."""
        extension = context.extensions.get(self.authenticator)
        if not isinstance(extension, Authenticator):
            raise StartError(f"auth: `{self.authenticator}` is not an authenticator listed in `service.extensions`")
        return extension
