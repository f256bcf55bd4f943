"""The `bearertokenauth` extension: the tokens that a receiver admits, or the one that an exporter sends."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Annotated
from urllib.parse import unquote

import msgspec

from ..agents import names
from ..config.types import Duration, Secret, Settings, doc
from ..plugins.components import Context, StartError
from ..runtime.storage.directory import write_whole
from ..runtime.storage.paths import user_path
from ..runtime.storage.versions import NewerFormatError
from .auth import Authenticator
from .reloading import Reloading
from .senders import Entry, Roster, Sender, read_roster, roster_path
from .tokens import Token, digest_of, is_usable, read_tokens

_RELOAD_SECONDS = 1
_SAVE_SECONDS = 5


class BearerTokenConfig(Settings, frozen=True):
    token: Annotated[Secret | None, doc("The token. Take it from the environment: `${env:AGENTCOL_TOKEN}`.")] = None
    tokens: Annotated[
        tuple[Secret, ...], doc("Several tokens. A receiver admits each; an exporter sends the first.")
    ] = ()
    filename: Annotated[
        str, doc("A file with one `TOKEN [name=NAME] [KEY=VALUE]...` a line, read again as it changes. It wins.")
    ] = ""
    silent_after: Annotated[Duration, doc("A named sender is listed as silent after this long without telemetry.")] = (
        Duration.parse("72h")
    )
    scheme: Annotated[str, doc("The word before the token. Empty for a bare token.")] = "Bearer"
    header: Annotated[str, doc("The header that carries the token.", pattern=r"^[\w.-]+$")] = "Authorization"

    def __post_init__(self) -> None:
        if self.token and self.tokens:
            raise ValueError("set `token` or `tokens`, not both")
        if not self.filename and not (self.given() and all(map(is_usable, self.given()))):
            raise ValueError("set `token`, `tokens` or `filename`; a token is printable ASCII, and not empty")

    def given(self) -> list[str]:
        return [token.reveal().strip() for token in ([self.token] if self.token else self.tokens)]


class BearerTokenAuth(Authenticator[BearerTokenConfig]):
    """Authenticates a receiver's senders, or an exporter to its backend, with a shared token."""

    Config = BearerTokenConfig

    def __init__(self, config: BearerTokenConfig, context: Context) -> None:
        super().__init__(config, context)
        self._roster = Roster(str(user_path(config.filename).absolute()), config.silent_after.seconds)
        self._path = context.data_dir and roster_path(context.data_dir, context.id)
        self._saved: bytes | None = None
        self._saving: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()

    async def start(self) -> None:
        if self._path and self._path.exists():
            try:
                self._roster.entries = read_roster(self._path).entries
            except NewerFormatError as error:
                raise StartError(f"cannot use {self._path}: {error}") from None
            except (OSError, ValueError):
                self.context.stats.problem(self.context.id, f"{self._path} is damaged; senders are counted anew")
        self._tokens.current()
        await self._save()
        self._saving = asyncio.create_task(self._keep_saving())

    async def stop(self) -> None:
        self._stopping.set()
        if self._saving:
            await self._saving

    def admits(self, headers: Mapping[str, str]) -> bool:
        return self._token_in(headers) is not None

    def stamp(self, headers: Mapping[str, str]) -> Mapping[str, str]:
        token = self._token_in(headers)
        return {} if token is None else self._stamp_of(token)

    def note_telemetry(self, headers: Mapping[str, str]) -> None:
        if (token := self._token_in(headers)) and token.name:
            self._roster.entries[token.digest].sent = time.time()

    def headers(self) -> dict[str, str]:
        first = next(iter(self._tokens.current().values()))
        return {self.config.header.lower(): f"{self.config.scheme} {first.secret}".strip()}

    def senders(self) -> list[Sender]:
        return self._roster.senders(self._tokens.current().values(), time.time())

    def _token_in(self, headers: Mapping[str, str]) -> Token | None:
        offered = headers.get(self.config.header.lower(), "").strip()
        # Claude Code 2.1.358 does not decode OTEL_EXPORTER_OTLP_HEADERS, and so sends `Bearer%20TOKEN`.
        if offered.lower().startswith(f"{self.config.scheme.lower()}%20"):
            offered = unquote(offered)
        if self.config.scheme:
            scheme, _, offered = offered.partition(" ")
            if scheme.lower() != self.config.scheme.lower():
                return None
        # The time that it takes to look a digest up says nothing of a token.
        return self._tokens.current().get(digest_of(offered.strip())) if offered.isascii() else None

    def _stamp_of(self, token: Token) -> dict[str, str]:
        user = token.attributes.get(names.USER_ID, token.name)
        return token.attributes | ({names.USER_ID: self.context.hasher.pseudonym("user", user)} if user else {})

    @cached_property
    def _tokens(self) -> Reloading[dict[str, Token]]:
        return Reloading(self._load, _RELOAD_SECONDS, self.context)

    def _load(self) -> dict[str, Token]:
        config, known = self.config, self._roster.entries
        listed = read_tokens(user_path(config.filename)) if config.filename else map(Token, config.given())
        tokens = {token.digest: token for token in listed}
        entries = {key: known.get(key) or Entry("", time.time()) for key, token in tokens.items() if token.name}
        for key, entry in entries.items():
            entry.user = self._stamp_of(tokens[key])[names.USER_ID]
        self._roster.entries = entries
        return tokens

    async def _keep_saving(self) -> None:
        while not self._stopping.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), _SAVE_SECONDS)
            self._tokens.current()
            await self._save()

    async def _save(self) -> None:
        data = msgspec.json.encode(self._roster)
        if self._path and data != self._saved and (self._roster.entries or self._path.exists()):
            try:
                await asyncio.to_thread(write_whole, self._path, data)
                self._saved = data
            except OSError as error:
                self.context.stats.problem(self.context.id, f"cannot write {self._path}: {error.strerror}")
