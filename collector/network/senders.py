"""Who sends to a gateway, and when each last did.

The data directory holds only digests and pseudonyms. Real names are joined from the file of tokens when they are shown.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..plugins.components import StartError
from ..runtime.storage.versions import NewerFormatError, check_json_version
from .tokens import Token, read_tokens

VERSION = 1


class Entry(msgspec.Struct):
    """Its times are seconds since the epoch."""

    user: str
    listed: float
    sent: float | None = None


class Sender(NamedTuple):
    name: str
    user: str
    """The `user.id` of what it sends."""
    attributes: dict[str, str]
    sent: float | None
    is_silent: bool
    """It has sent nothing for `silent_after`. One that never has is counted from when its token was listed."""


class Roster(msgspec.Struct):
    tokens_file: str
    silent_after: float
    entries: dict[str, Entry] = {}
    """By the digest of a named token."""
    version: int = VERSION

    def senders(self, tokens: Iterable[Token], now: float) -> list[Sender]:
        """The one that has been silent longest comes first."""
        named = [(token, self.entries.get(token.digest) or Entry("", now)) for token in tokens if token.name]
        return [
            Sender(token.name, entry.user, token.attributes, entry.sent, now - _since(entry) > self.silent_after)
            for token, entry in sorted(named, key=lambda each: _since(each[1]))
        ]


def roster_path(data_dir: Path, extension: str) -> Path:
    return data_dir / f"senders-{extension.replace('/', '-')}.json"


def read_roster(path: Path) -> Roster:
    """Raises `OSError`, `ValueError` or `NewerFormatError`."""
    data = path.read_bytes()
    check_json_version("senders", data, VERSION)
    return msgspec.json.decode(data, type=Roster)


def stored_senders(data_dir: Path, now: float) -> list[Sender]:
    """For a command that runs beside the collector. Raises `StartError`."""
    senders: list[Sender] = []
    for path in sorted(data_dir.glob(roster_path(data_dir, "*").name)):
        try:
            roster = read_roster(path)
        except (OSError, ValueError, NewerFormatError) as error:
            raise StartError(f"cannot read {path}: {error}") from None
        senders += roster.senders(read_tokens(Path(roster.tokens_file)), now)
    return senders


def live_senders(extensions: Mapping[str, Any]) -> list[Sender]:
    """For a component of the running collector."""
    return [sender for each in extensions.values() if hasattr(each, "senders") for sender in each.senders()]


def real_names(extensions: Mapping[str, Any]) -> dict[str, str]:
    """By `user.id`. Show them, and never store them."""
    return {sender.user: sender.name for sender in live_senders(extensions)}


def _since(entry: Entry) -> float:
    return entry.listed if entry.sent is None else entry.sent
