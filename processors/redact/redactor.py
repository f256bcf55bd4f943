"""Plain text in, redacted text out."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ...collector.agents.hashing import Hasher
from .config import RedactConfig, wildcards
from .finder import Finder, Finding
from .rules import BUILT_IN
from .rules.own import ANY_ESCAPE, pattern_rule, word_rule
from .splice import splice

_MESSAGE_START = b'{"role":'
_LONG_TEXT = 2048
_MEMO_BYTES = 16 * 2**20
_MEMO_USES = 2000
"""Ids that never come again would else fill it for hours, and memory would creep."""
_ENTRY_BYTES = 100
# A value that another runs into shows only once that one is gone, so such a text is read again.
# The letter that ends a colour code belongs to no value.
_TOUCHED = re.compile(rb"(?<=[0-9_])|(?<=[0-9][ .-])|(?<=[^\\][A-Za-z])(?<![0-9\[][mK])")
_TOUCHES = re.compile(rb"[ .-]?[0-9]|[A-Za-z_+(]|\xef\xbc|/home/|/Users/")
_MOST_PASSES = 3


class Redacted(NamedTuple):
    text: bytes
    kinds: list[str]
    """The kind of each finding."""


def _messages(text: bytes) -> list[bytes]:
    """Cuts a conversation before each message. No string of JSON, and so no value, runs across such a place."""
    first, *others = text.split(_MESSAGE_START)
    return [first, *[_MESSAGE_START + other for other in others]]


class Redactor:
    def __init__(self, config: RedactConfig, hasher: Hasher, alerts: Sequence[bytes] = ()) -> None:
        own = [pattern_rule(kind, pattern) for kind, pattern in config.patterns.items()]
        own += [word_rule(kind, word) for kind, words in config.words.items() for word in words]
        built_in = [rule for rule in BUILT_IN if config.kinds.is_on(rule.kind)]
        self.finder = Finder([*own, *built_in], [ANY_ESCAPE] if own else [], alerts)
        self.allows = wildcards(config.allow).fullmatch
        self._has_allowed = bool(config.allow)
        self._hasher = hasher
        # Each model call repeats the conversation so far, and most records repeat their neighbours' values.
        self._memo: dict[bytes, Redacted | None] = {}
        self._memo_bytes = self._memo_uses = 0

    def redact_all(self, texts: Sequence[bytes]) -> dict[int, Redacted]:
        """The texts that change, by their place in the list."""
        self._memo_uses += 1
        if self._memo_bytes > _MEMO_BYTES or self._memo_uses > _MEMO_USES:
            self._memo, self._memo_bytes, self._memo_uses = {}, 0, 0
        memo = self._memo
        conversations = {index: _messages(text) for index, text in enumerate(texts) if len(text) > _LONG_TEXT}
        pieces = {text for text in texts if len(text) <= _LONG_TEXT}.union(*conversations.values())
        self._learn([piece for piece in pieces if piece not in memo])
        changed = {index: new for index, text in enumerate(texts) if len(text) <= _LONG_TEXT and (new := memo[text])}
        for index, messages in conversations.items():
            if any(map(memo.get, messages)):
                parts = [memo[message] or Redacted(message, []) for message in messages]
                kinds = [kind for part in parts for kind in part.kinds]
                changed[index] = Redacted(b"".join([part.text for part in parts]), kinds)
        return changed

    def redact(self, text: str) -> str:
        changed = self.redact_all([text.encode()])
        return changed[0].text.decode() if changed else text

    def _learn(self, texts: list[bytes]) -> None:
        if texts:
            changed = self._redacted(texts, _MOST_PASSES)
            self._memo |= dict.fromkeys(texts) | {texts[index]: new for index, new in changed.items()}
            self._memo_bytes += sum(map(len, texts)) + _ENTRY_BYTES * len(texts)
            self._memo_bytes += sum(len(new.text) + _ENTRY_BYTES * len(new.kinds) for new in changed.values())

    def _redacted(self, texts: list[bytes], passes: int) -> dict[int, Redacted]:
        changed: dict[int, Redacted] = {}
        crowded: list[int] = []
        pseudonym = cache(self._pseudonym)
        for index, findings in self.finder.find(texts).items():
            text = texts[index]
            if edits := self._merged(text, findings):
                pseudonyms = [(start, end, pseudonym(kind, value)) for start, end, kind, value in edits]
                changed[index] = Redacted(splice(text, pseudonyms), [edit[2] for edit in edits])
                if any(_TOUCHED.match(text, start) or _TOUCHES.match(text, end) for start, end, _ in pseudonyms):
                    crowded.append(index)
        if crowded and passes > 1:
            for place, new in self._redacted([changed[index].text for index in crowded], passes - 1).items():
                changed[crowded[place]] = Redacted(new.text, changed[crowded[place]].kinds + new.kinds)
        return changed

    def _pseudonym(self, kind: str, value: bytes) -> bytes:
        return self._hasher.pseudonym(kind, value.decode(errors="replace")).encode()

    def _merged(self, text: bytes, findings: list[Finding]) -> list[tuple[int, int, str, bytes]]:
        """Findings that overlap are one, of the kind of the longest."""
        if self._has_allowed:
            findings = [each for each in findings if not self.allows(each.value.decode(errors="replace"))]
        findings.sort()
        rules = self.finder.rules
        merged: list[tuple[int, int, str, bytes]] = []
        longest = covered = 0
        for start, end, rank, value in findings:
            if start >= covered:
                merged.append((start, end, rules[rank].kind, value))
                longest, covered = end - start, end
            elif end > covered:
                first, _, kind, _ = merged[-1]
                if end - start > longest:
                    longest, kind = end - start, rules[rank].kind
                merged[-1] = first, end, kind, value if first == start else b""
                covered = end
        return [(start, end, kind, value or text[start:end]) for start, end, kind, value in merged]
