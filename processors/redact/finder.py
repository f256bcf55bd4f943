"""Finds the values in texts.

One scan for triggers says where to look. Each such region is unescaped, and scanned again if an escape may have hidden
a trigger. The rules that fired confirm their findings with exact patterns. Python touches no text without a trigger.
"""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from .memo import Memo
from .rule import EDGE, Rule
from .view import DISGUISES, HIDDEN, PLAIN_QUOTES, Span, View, other_views

if TYPE_CHECKING:
    from .scanner import Hit, Scanner

_DISGUISE_REACH = 160
_LOOK_BEHIND = 24
_PAST_A_HIT = 64 + EDGE
"""How far past its trigger a match is first followed. One that goes further widens its region."""
_MOST_SHRINKAGE = 96
"""Where undoing the escapes moves the hits further, it is quicker to scan again."""
_MEMO_BYTES = 2 * 2**20
_LONGEST_REMEMBERED = 2048
_LONG_TEXT = 8192
_FINDING_BYTES = 200
_HIT_BYTES = 100
_LABEL = itemgetter(1)


class Finding(NamedTuple):
    start: int
    end: int
    rank: int
    """The rule's place in the list. Of two that find the same bytes, the earlier names the kind."""
    kind: str
    value: bytes
    """Unescaped, so that its pseudonym is the same in every spelling."""


class Reading(NamedTuple):
    findings: list[Finding]
    """They may overlap."""
    regions: list[Span]
    """All of the text that the rules saw."""


class Finder:
    def __init__(self, rules: Sequence[Rule], disguises: Sequence[bytes] = (), *, is_public: bool = False) -> None:
        """`disguises` are more escapes to look behind.

        Only rules that are public, and so hold none of the user's own words, may be kept on disk once compiled.
        """
        self._is_public = is_public
        self.rules = rules
        self._disguise = len(rules)
        self._triggers = [(each.encode(), rank) for rank, rule in enumerate(rules) for each in rule.triggers]
        self._triggers += [(each, self._disguise) for each in (*DISGUISES, *disguises)]
        self._reaches = [*(rule.reach + rule.context + _LOOK_BEHIND for rule in rules), _DISGUISE_REACH]
        self._aheads = [*(rule.ahead for rule in rules), 0]
        self.memo = Memo[bytes, list[Finding] | None](_MEMO_BYTES, lambda found: _FINDING_BYTES * len(found or ()))

    @cached_property
    def _scanner(self) -> "Scanner":
        from .scanner import compiled

        return compiled(tuple(self._triggers), keep=self._is_public)

    def find(self, texts: Sequence[bytes], within: Sequence[Sequence[Span]] | None = None) -> dict[int, Reading]:
        """Of each text that has findings. `within` has, for each text, the spans in which to look for triggers."""
        if within is None:
            hits = self._hits(texts)
        else:
            parts = [(index, start, end) for index, spans in enumerate(within) for start, end in spans]
            hits: dict[int, list[Hit]] = {}
            for part, its_hits in self._hits([texts[index][start:end] for index, start, end in parts]).items():
                index, start, _ = parts[part]
                hits.setdefault(index, []).extend((start + end, label) for end, label in its_hits)
        readings = ((index, self._in_text(texts[index], its_hits)) for index, its_hits in hits.items())
        return {index: reading for index, reading in readings if reading.findings}

    def _hits(self, texts: Sequence[bytes]) -> "dict[int, list[Hit]]":
        """One scan for all. Each text has a NUL on either side, for the triggers that take in a neighbouring byte."""
        by_text: dict[int, list[Hit]] = {}
        if hits := self._scanner.scan(b"\0".join((b"", *texts, b""))):
            starts = list(accumulate((len(text) + 1 for text in texts[:-1]), initial=0))
            for end, label in hits:
                index = bisect_right(starts, end - 2, 1) - 1
                by_text.setdefault(index, []).append((end - starts[index] - 1, label))
        return by_text

    def _windows(self, hits: "list[Hit]") -> "list[tuple[int, list[Hit]]]":
        """A window is its start and its hits. Those that would overlap are one."""
        windows: list[tuple[int, list[Hit]]] = []
        for hit in hits:
            start = max(hit[0] - self._reaches[hit[1]], 0)
            if windows and windows[-1][0] <= start <= windows[-1][1][-1][0] + _PAST_A_HIT:
                windows[-1][1].append(hit)
                continue
            its_hits = [hit]
            while windows and start <= windows[-1][1][-1][0] + _PAST_A_HIT:
                earlier_start, earlier_hits = windows.pop()
                earlier_hits += its_hits
                start, its_hits = min(start, earlier_start), earlier_hits
            windows.append((start, its_hits))
        return windows

    def _in_text(self, text: bytes, hits: "list[Hit]") -> Reading:
        reading = Reading([], [])
        covered = 0
        for start, its_hits in self._windows(hits):
            end = min(max([end + self._aheads[label] for end, label in its_hits]) + _PAST_A_HIT, len(text))
            if end <= covered:
                continue
            is_plain = self._disguise not in map(_LABEL, its_hits)
            found = self._in_region(text, start, end, its_hits if is_plain else ())
            while found is None:
                end = min(end + 2 * (end - start), len(text))
                found = self._in_region(text, start, end, ())
                covered = end
            reading.findings.extend(found)
            reading.regions.append((start, end))
        return reading

    def _in_region(self, whole: bytes, begin: int, end: int, hits: "Sequence[Hit]") -> list[Finding] | None:
        """A tool's long result comes again inside other JSON, where most of its regions are the same."""
        region = whole[begin:end]
        setting = begin == 0, end == len(whole), tuple([(at - begin, label) for at, label in hits])
        if len(region) <= _LONGEST_REMEMBERED and len(whole) > _LONG_TEXT:
            size = _HIT_BYTES * len(hits)
            found = self.memo.results({region}, lambda _: {region: self._read(region, *setting)}, setting, size)[region]
        else:
            found = self._read(region, *setting)
        if not (found and begin):
            return found
        return [Finding(begin + first, begin + last, rank, kind, value) for first, last, rank, kind, value in found]

    def _read(self, region: bytes, is_first: bool, is_last: bool, hits: "Sequence[Hit]") -> list[Finding] | None:
        """None if a match comes so near the region's end that it may go on. Without `hits`, it scans the views."""
        usual = View(region)
        findings: list[Finding] = []
        for view in (usual, *other_views(region, usual)):
            text = view.text
            last_safe = len(text) if is_last else len(text) - EDGE
            shrinkage = len(region) - len(text)
            if view.joined:
                ranges = self._ranges(self._hits_near(view.joints(), text), 1, 0)
            elif not hits or shrinkage > _MOST_SHRINKAGE:
                ranges = self._ranges(self._scanner.scan(b"\0%b\0" % text), 1, 0)
            else:
                ranges = self._ranges(hits, 0, shrinkage)
            for rank, start, stop in ranges:
                rule = self.rules[rank]
                if not (view.percent or rule.verbatim):
                    continue
                # A region's first byte is only there to be looked behind at.
                for first, last, kind in rule.candidates(text, max(start, not is_first), stop):
                    if last > last_safe:
                        return None
                    if kind and (value := text[first:last]).strip(HIDDEN):
                        first, last = view.raw_span(first, last)
                        value = region[first:last] if HIDDEN in value else value
                        value = value.translate(PLAIN_QUOTES)
                        findings.append(Finding(first, last, rank, kind, value))
        return findings

    def _hits_near(self, places: Sequence[int], text: bytes) -> "list[Hit]":
        hits = self._scanner.scan(b"\0%b\0" % text) if places else []
        return [hit for hit in hits if bisect_right(places, hit[0] - EDGE) < bisect_right(places, hit[0] + EDGE)]

    def _ranges(self, hits: "Sequence[Hit]", origin: int, shrinkage: int) -> list[list[int]]:
        """Each rule that fired, with a range of the view in which its matches can begin.

        The view begins at `origin` of the scanned bytes, and a hit may lie up to `shrinkage` earlier in it.
        """
        ranges: list[list[int]] = []
        latest: dict[int, list[int]] = {}
        for end, rank in hits:
            if rank < self._disguise:
                stop = end - origin + 1
                start = stop - 1 - shrinkage - self.rules[rank].reach
                if (known := latest.get(rank)) and start <= known[2] + EDGE:
                    known[2] = stop
                else:
                    ranges.append([rank, start, stop])
                    latest[rank] = ranges[-1]
        return ranges
