"""Finds the credentials that are worth rotating, for the processors that `inspect` raw records."""

import re

from ...collector.agents.hashing import Hasher
from ...collector.plugins.components import Credential
from .config import RedactConfig
from .redactor import Redactor
from .rule import Found
from .rules import SECRETS
from .rules.tokens import PASSWORD_HASH
from .rules.values import looks_random

_SURE_KINDS = ("private_key", "jwt")
_SHORTEST = {"password": 10, "secret": 16, "api_key": 16, "authorization": 16}
_MADE_UP = re.compile(
    r"test|example|sample|dummy|fake|mock|demo|change|secret|passw|token|(?-i:Key)|foo|1234|abcd|0000|[(){}\[\]<>]",
    re.IGNORECASE,
)


class Credentials:
    """It has rules of its own, since it also reads what is never redacted: content that is dropped or cut."""

    def __init__(self, config: RedactConfig, hasher: Hasher) -> None:
        self._redactor = Redactor(RedactConfig(allow=config.allow), hasher, rules=SECRETS)
        self.forget = self._redactor.forget

    def find(self, texts: set[bytes]) -> dict[bytes, list[Credential]]:
        return {
            text: [Credential(each.vendor or each.kind, each.pseudonym, each.value) for each in real]
            for text, (_, found) in self._redactor.redact_all(texts).items()
            if (real := list(filter(_is_real, dict.fromkeys(found))))
        }


def _is_real(found: Found) -> bool:
    """Redaction takes whatever might be a secret. A report needs a known format, or a value that looks random."""
    if found.vendor or found.kind in _SURE_KINDS:
        return True
    if found.kind not in _SHORTEST or re.match(PASSWORD_HASH, found.value):
        return False
    return looks_random(found.value.encode(), _SHORTEST[found.kind]) and not _MADE_UP.search(found.value)
