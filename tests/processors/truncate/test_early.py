"""`redact` reads only the ends of a very long value that `truncate` will cut."""

import json
import re

import pytest

from agentcol.collector.agents import names
from agentcol.processors.redact.finder import Finder
from support import planted
from support.redacting import build, run, span

ROWS = [{"id": n, "mail": f"user{n}@acme.io"} for n in range(4000)]
LOG = "".join(f"line {n}: the worker is waiting for a job\n" for n in range(4000))


def through(value, later=("truncate",)):
    """The value after `redact`, which is as `assemble` stores it, and at the end."""
    redact, rest = build("redact"), [build(type, "{max_value_bytes: 2048}") for type in later]
    redact.placed_before(rest)
    record = span({names.TOOL_RESULT: value})
    run(redact, record)
    stored = record.attributes.get(names.TOOL_RESULT)
    for processor in rest:
        run(processor, record)
    assert not redact.context.stats.problems()
    return stored, record.attributes.get(names.TOOL_RESULT)


@pytest.mark.parametrize(
    "value",
    [
        LOG,
        json.dumps(ROWS),
        json.dumps({"rows": ROWS, "log": LOG}),
        json.dumps([{"role": "tool", "content": LOG}]),
        json.dumps([{"log": f"\ud83d {LOG}"}]),
    ],
    ids=["text", "list", "object", "messages", "half a character"],
)
def test_most_of_a_long_value_is_never_scanned(value, monkeypatch):
    scanned, find = [], Finder.find
    monkeypatch.setattr(Finder, "find", lambda self, texts, *more: scanned.extend(texts) or find(self, texts, *more))

    _, sent = through(value)

    assert sum(map(len, scanned)) < len(value) / 3
    assert "acme.io" not in sent
    assert ("3999" in sent, len(sent) <= 2048) == (True, True)


def test_without_truncate_nothing_is_cut():
    assert through(LOG, later=()) == (LOG, LOG)


def test_the_note_counts_what_both_cuts_took():
    head, gone, tail = re.split(r"\[truncated (\d+) bytes\]", through(LOG)[1])
    items = json.loads(through(json.dumps(list(range(40_000))))[1])
    [count] = [int(item.split()[1]) for item in items if isinstance(item, str)]

    assert len(head) + int(gone) + len(tail) == len(LOG)
    assert len(items) - 1 + count == 40_000


@pytest.mark.parametrize("encode", [str, lambda text: json.dumps({"output": text})])
def test_no_secret_is_cut_in_half_and_missed(encode):
    r = planted.Chance(3)
    for shift in range(0, 60, 9):
        secrets = [r.of(planted.ALNUM, 40) for _ in range(1000)]
        text = " " * shift + "".join(f" api_key={secret}," for secret in secrets) + " " * shift

        stored, _ = through(encode(text))

        assert "[truncated" in stored
        assert [secret for secret in secrets if secret[:8] in stored or secret[-8:] in stored] == []


def test_text_between_two_images_is_still_kept():
    image = planted.Chance(1).base64(30_000)

    assert "the answer" in through(f"{image} the answer {image}")[1]
