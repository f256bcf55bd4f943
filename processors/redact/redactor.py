"""Plain text in, redacted text out."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from ...collector.agents.hashing import Hasher
from ...collector.plugins.components import StartError, how_to_install
from .config import Ner, RedactConfig, wildcards
from .finder import Finder, Finding
from .memo import Memo
from .mentions import KINDS, Known, find_mentions
from .ner.recognizer import Recognizer
from .rule import Found, Rule, lazy_scan
from .rules import BUILT_IN
from .rules.dates import readings
from .rules.own import ANY_ESCAPE, pattern_rule, word_rule
from .rules.streets import street_of
from .rules.tables import header_before
from .splice import Edit, fitted, spliced, touched
from .view import Span, widened

_MESSAGE_START = b'{"role":'
_message_starts = lazy_scan(b"(?-i:%b)" % re.escape(_MESSAGE_START))
_LONG_TEXT = 2048
_MEMO_BYTES = 16 * 2**20
_FOUND_BYTES = 200
_MOST_PASSES = 8
_MARGIN = 8192
"""How far past each end of an excerpt it reads. The longest values, private keys, are known by less."""
_LONGEST_TRIGGER = 256
"""How far past a changed region the second reading looks, for a trigger that lies across its end."""


class Redacted(NamedTuple):
    text: bytes
    found: list[Found]

    def then(self, later: "Redacted | None") -> "Redacted":
        return Redacted(later.text, self.found + later.found) if later else self


def _messages(text: bytes) -> list[bytes]:
    """Cuts a conversation round each message. No string of JSON, and so no value, runs across such a place."""
    starts = [end - len(_MESSAGE_START) for end in _message_starts(text)]
    if not any(starts):
        return [text]
    comma = b", " if b'"role": ' in text[:256] else b","
    cuts = [place for start in starts if text.endswith(comma, 0, start) for place in (start - len(comma), start)]
    return [text[start:end] for start, end in pairwise((0, *cuts, len(text) - text.endswith(b"}]"), len(text)))]


def _by_message(texts: set[bytes], changes_of: Callable[[set[bytes]], dict[bytes, Redacted]]) -> dict[bytes, Redacted]:
    """Takes conversations apart, so that each message is worked on once however often it is repeated."""
    conversations = {text: _messages(text) for text in texts if len(text) > _LONG_TEXT}
    if not conversations:
        return changes_of(texts)
    changes = changes_of(texts.difference(conversations).union(*conversations.values()))
    result = {text: change for text, change in changes.items() if text in texts}
    for text, messages in conversations.items():
        if not changes.keys().isdisjoint(messages):
            parts = [changes.get(message) or Redacted(message, []) for message in messages]
            found = [each for part in parts for each in part.found]
            result[text] = Redacted(b"".join([part.text for part in parts]), found)
    return result


def _size(redacted: Redacted) -> int:
    return len(redacted.text) + _FOUND_BYTES * len(redacted.found)


class Redactor:
    """Threads may share one. With `ner` it loads the model, which may raise `StartError`."""

    def __init__(self, config: RedactConfig, hasher: Hasher, rules: Sequence[Rule] = BUILT_IN) -> None:
        own = [pattern_rule(kind, pattern) for kind, pattern in config.patterns.items()]
        own += [word_rule(kind, word) for kind, words in config.words.items() for word in words]
        built_in = [rule for rule in rules if not rule.kind or config.kinds.is_on(rule.kind)]
        self.finder = Finder([*own, *built_in], [ANY_ESCAPE] if own else [], is_public=not own)
        self.allows = wildcards(config.allow).fullmatch
        self._has_allowed = bool(config.allow)
        self._unwanted = {kind for kind in config.kinds.__struct_fields__ if not config.kinds.is_on(kind)}
        self._unwanted -= {*config.patterns, *config.words}
        self._hasher = hasher
        self.ner = (Ner() if config.ner is True else config.ner) or None
        self._recognizer = _recognizer(self.ner) if self.ner else None
        self._memo = Memo[bytes, Redacted](_MEMO_BYTES, _size)
        self._memo_of_mentions = Memo[bytes, Redacted](_MEMO_BYTES // 2, _size)

    def warm_up(self) -> None:
        """Compiles the triggers."""
        self.finder.find([])
        _messages(b"")

    def forget(self) -> None:
        """The raw texts that it has seen. The model's results stay, since each took long to get."""
        for memo in (self._memo, self._memo_of_mentions, self.finder.memo):
            memo.clear()

    def redact_all(self, texts: set[bytes]) -> dict[bytes, Redacted]:
        """What becomes of each text that the rules change."""
        return _by_message(texts, lambda pieces: self._memo.results(pieces, self._redacted))

    def without_mentions(self, texts: set[bytes], known: Sequence[Known]) -> dict[bytes, Redacted]:
        """The same for known values, in texts that the rules have redacted."""
        versions, work_out = tuple(each.version for each in known), partial(self._without_mentions, known=known)
        return _by_message(texts, lambda pieces: self._memo_of_mentions.results(pieces, work_out, versions))

    def recognize(self, texts: Sequence[Sequence[str]]) -> list[list[Found]]:
        """What the model finds in each group of texts. It is removed as a known value is, and so from every copy."""
        entities = self._recognizer.find(text for group in texts for text in group) if self._recognizer else {}
        of_groups = (dict.fromkeys(each for text in group for each in entities.get(text, ())) for group in texts)
        return [
            [self.found(kind, value) for kind, value in group if kind not in self._unwanted and not self.allows(value)]
            for group in of_groups
        ]

    def redact_alone(self, text: bytes) -> Redacted:
        """A text that is a conversation by itself."""
        first = self.redact_all({text}).get(text, Redacted(text, []))
        known = Known(each for each in first.found if each.kind in KINDS)
        if self.ner:
            known.add(*self.recognize([[first.text.decode(errors="replace")]]))
        return first.then(self.without_mentions({first.text}, [known]).get(first.text)) if known.values else first

    def redact(self, text: str) -> str:
        return self.redact_alone(text.encode()).text.decode()

    def found(self, kind: str, value: str, vendor: str = "") -> Found:
        """An address has one tag with or without its town, and a date in any spelling that is not ambiguous."""
        tagged = street_of(value) if kind == "address" else value
        if kind == "birth_date" and len(days := readings(value)) == 1:
            tagged = "{}-{:02}-{:02}".format(*days[0])
        return Found(kind, vendor, self._hasher.pseudonym(kind, tagged), value)

    def excerpt(self, text: str, start: int, end: int) -> Redacted:
        """`text[start:end]`, without the values that lie in it or across either end."""
        lead, wanted = text[max(0, start - _MARGIN) : start].encode(), text[start:end].encode()
        if start > _MARGIN:
            lead = header_before(text, start - _MARGIN, lead) + lead
        window = lead + wanted + text[end : end + _MARGIN].encode()
        reading = self.finder.find([window]).get(0)
        values = [
            (max(first - len(lead), 0), min(last - len(lead), len(wanted)), found)
            for first, last, found in self._values(window, reading.findings if reading else [])
            if last > len(lead) and first < len(lead) + len(wanted)
        ]
        return _replaced(wanted, values)[0]

    def _without_mentions(self, texts: set[bytes], known: Sequence[Known]) -> dict[bytes, Redacted]:
        changes: dict[bytes, Redacted] = {}
        for text, mentions in find_mentions(texts, known):
            if self._has_allowed:
                mentions = [
                    each for each in mentions if not self.allows(text[each[0] : each[1]].decode(errors="replace"))
                ]
            if mentions:
                changes[text] = _replaced(text, mentions)[0]
        again = self._redacted({change.text for change in changes.values()}) if changes else {}
        return {text: change.then(again.get(change.text)) for text, change in changes.items()}

    def _redacted(self, texts: set[bytes]) -> dict[bytes, Redacted]:
        """A value may show only once its neighbour is gone, so a text is read again until it no longer changes.

        The second reading nearly always finds nothing, so it takes only the regions in which something has changed.
        """
        changes: dict[bytes, Redacted] = {}
        originals = pending = list(texts)
        within: list[list[Span]] | None = None
        for passes in range(_MOST_PASSES):
            changed: list[bytes] = []
            regions: list[list[Span]] = []
            for index, reading in self.finder.find(pending, within).items():
                if values := self._values(pending[index], reading.findings):
                    original = originals[index]
                    redacted, edits = _replaced(pending[index], values)
                    changes[original] = changes[original].then(redacted) if passes else redacted
                    changed.append(original)
                    regions.append(widened(touched(reading.regions, edits), _LONGEST_TRIGGER))
            if not changed:
                break
            originals, pending = changed, [changes[original].text for original in changed]
            within = None if passes else regions
        return changes

    def _values(self, text: bytes, findings: list[Finding]) -> list[tuple[int, int, Found]]:
        """Findings that overlap are one, of the kind of the longest."""
        if self._has_allowed:
            findings = [each for each in findings if not self.allows(each.value.decode(errors="replace"))]
        if self._unwanted:
            findings = [each for each in findings if each.kind not in self._unwanted]
        findings.sort()
        merged: list[Finding] = []
        longest = covered = 0
        for finding in findings:
            start, end, _, _, value = finding
            if start >= covered:
                merged.append(finding)
                longest, covered = end - start, end
            elif end > covered:
                first = merged[-1].start
                named_by = finding if end - start > longest else merged[-1]
                merged[-1] = named_by._replace(start=first, end=end, value=value if first == start else b"")
                longest, covered = max(longest, end - start), end
        found = cache(self._found) if len(merged) > 8 else self._found
        return [(start, end, found(rank, kind, value or text[start:end])) for start, end, rank, kind, value in merged]

    def _found(self, rank: int, kind: str, value: bytes) -> Found:
        text = value.decode(errors="replace")
        return self.found(kind, text, self.finder.rules[rank].vendor(text))


def _recognizer(ner: Ner) -> Recognizer:
    try:
        from .ner.model import load
    except ImportError as error:
        raise StartError(f"`redact.ner` needs the extra `ner` ({error}): {how_to_install('ner')}") from None
    return Recognizer(load(ner.chosen_model))


def _replaced(text: bytes, values: list[tuple[int, int, Found]]) -> tuple[Redacted, list[Edit]]:
    edits = fitted(text, [(start, end, found.pseudonym.encode()) for start, end, found in values])
    return Redacted(spliced(text, edits), [found for _, _, found in values]), edits
