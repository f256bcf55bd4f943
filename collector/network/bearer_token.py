"""The `bearertokenauth` extension: the tokens that a receiver admits, or the one that an exporter sends."""

import hmac
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated
from urllib.parse import unquote

from ..config.types import Secret, Settings, doc
from ..plugins.components import StartError
from ..runtime.storage.paths import user_path
from .auth import Authenticator
from .reloading import Reloading

_RELOAD_SECONDS = 1


class BearerTokenConfig(Settings, frozen=True):
    token: Annotated[Secret | None, doc("The token. Take it from the environment: `${env:AGENTCOL_TOKEN}`.")] = None
    tokens: Annotated[
        tuple[Secret, ...], doc("Several tokens. A receiver admits each; an exporter sends the first.")
    ] = ()
    filename: Annotated[
        str, doc("A file with one token a line, read again as it changes. It wins over the others.")
    ] = ""
    scheme: Annotated[str, doc("The word before the token. Empty for a bare token.")] = "Bearer"
    header: Annotated[str, doc("The header that carries the token.", pattern=r"^[\w.-]+$")] = "Authorization"

    def __post_init__(self) -> None:
        if self.token and self.tokens:
            raise ValueError("set `token` or `tokens`, not both")
        if not self.filename and not _usable(self.given()):
            raise ValueError("set `token`, `tokens` or `filename`; a token is printable ASCII, and not empty")

    def given(self) -> list[str]:
        return [token.reveal().strip() for token in ([self.token] if self.token else self.tokens)]


class BearerTokenAuth(Authenticator[BearerTokenConfig]):
    """Authenticates a receiver's senders, or an exporter to its backend, with a shared token."""

    Config = BearerTokenConfig

    async def start(self) -> None:
        self._tokens.current()

    def admits(self, headers: Mapping[str, str]) -> bool:
        offered = headers.get(self.config.header.lower(), "").strip()
        # Claude Code 2.1.358 does not decode OTEL_EXPORTER_OTLP_HEADERS, and so sends `Bearer%20TOKEN`.
        if offered.lower().startswith(f"{self.config.scheme.lower()}%20"):
            offered = unquote(offered)
        if self.config.scheme:
            scheme, _, offered = offered.partition(" ")
            if scheme.lower() != self.config.scheme.lower():
                return False
        return offered.isascii() and any(hmac.compare_digest(offered.strip(), each) for each in self._tokens.current())

    def headers(self) -> dict[str, str]:
        return {self.config.header.lower(): f"{self.config.scheme} {self._tokens.current()[0]}".strip()}

    @cached_property
    def _tokens(self) -> Reloading[list[str]]:
        return Reloading(self._read_file if self.config.filename else self.config.given, _RELOAD_SECONDS, self.context)

    def _read_file(self) -> list[str]:
        try:
            text = user_path(self.config.filename).read_text("utf-8-sig", "replace")
        except OSError as error:
            raise StartError(f"cannot read the token's file: {error.strerror}") from None
        tokens = [words[0] for words in map(str.split, text.splitlines()) if words and not words[0].startswith("#")]
        if not _usable(tokens):
            raise StartError("the token's file must hold one token a line, in printable ASCII")
        return tokens


def _usable(tokens: list[str]) -> bool:
    return bool(tokens) and all(token and token.isascii() and token.isprintable() for token in tokens)
