"""The file of tokens: `TOKEN name="Mara Quill" team=data  # a comment`, one a line."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..plugins.components import StartError

_PAIR = re.compile(r"""\s*([\w.-]+)=(?:"([^"]*)"|'([^']*)'|([^\s"']\S*))(?!\S)""")
_ANY_PAIR = re.compile(r"[^#]*?\s[\w.-]+\s?=")


@dataclass(frozen=True, slots=True)
class Token:
    secret: str = field(repr=False)
    name: str = ""
    """The real name of its holder. It is never stored or sent on."""
    attributes: dict[str, str] = field(default_factory=dict[str, str])

    @property
    def digest(self) -> str:
        return digest_of(self.secret)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def is_usable(secret: str) -> bool:
    return bool(secret) and secret.isascii() and secret.isprintable()


def read_tokens(path: Path) -> list[Token]:
    """Raises `StartError`, which quotes nothing of the file."""
    try:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise StartError(f"cannot read the token's file: {error.strerror}") from None
    tokens: dict[str, Token] = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line or line.startswith("#"):
            continue
        try:
            token = _parse(line)
            if tokens.setdefault(token.secret, token) != token:
                raise ValueError("an earlier line gives the same token to another sender")
        except ValueError as error:
            raise StartError(f"line {number} of the token's file: {error}") from None
    if not tokens:
        raise StartError("the token's file must hold one token a line, in printable ASCII")
    return list(tokens.values())


def _parse(line: str) -> Token:
    secret = line.split()[0]
    if not is_usable(secret):
        raise ValueError("a token is printable ASCII")
    rest = line.removeprefix(secret)
    # Words with no `=` among them are a comment, even without a `#`.
    if not _ANY_PAIR.match(rest):
        return Token(secret)
    attributes: dict[str, str] = {}
    while pair := _PAIR.match(rest):
        attributes[pair[1]] = (pair[2] or pair[3] or pair[4] or "").strip()
        rest = rest[pair.end() :]
    if rest.strip()[:1] not in ("", "#") or not all(attributes.values()):
        raise ValueError('expected KEY=VALUE after the token, with quotes round a value that has spaces: name="A B"')
    if "\N{REPLACEMENT CHARACTER}" in "".join(attributes.values()):
        raise ValueError("it is not UTF-8")
    name = next((attributes.pop(key) for key in list(attributes) if key.lower() == "name"), "")
    return Token(secret, name, attributes)
