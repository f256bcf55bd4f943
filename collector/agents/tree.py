"""Spans in the order of their tree, for the dashboard and for `replay`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar


class Node(Protocol):
    """Compared by identity, since a sender may use an id twice."""

    @property
    def span(self) -> bytes: ...
    @property
    def parent(self) -> bytes: ...


N = TypeVar("N", bound=Node)


def walk(spans: Sequence[N]) -> Iterator[tuple[N, N | None]]:
    """Each span once, with its parent, and before its children. One whose parent is not here stands as a root."""
    ids = {span.span for span in spans if span.span}
    children: dict[bytes, list[N]] = defaultdict(list)
    for span in spans:
        if span.parent in ids:
            children[span.parent].append(span)
    seen: set[N] = set()
    # What is left after the roots has parents that go round in a circle.
    for root in (*(span for span in spans if span.parent not in ids), *spans):
        pending: list[tuple[N, N | None]] = [(root, None)]
        while pending:
            span, parent = pending.pop()
            if span not in seen:
                seen.add(span)
                yield span, parent
                pending += ((child, span) for child in reversed(children.pop(span.span, ())))
