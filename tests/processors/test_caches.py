"""A sender chooses the length of every name, so no cache may keep what it is given without a bound in bytes."""

import gc
import tracemalloc

import pytest

from agentcol.collector.agents import names
from agentcol.collector.transcripts.reader import SCOPE
from agentcol.processors.redact import finder
from agentcol.processors.redact.rules import BUILT_IN
from support.agent_spans import chat, request
from support.replay import replay

LONG = 400_000


def bytes_kept_by(work):
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "call_named",
    [
        lambda name: request(chat(1), scope=name),
        lambda name: request(chat(1), scope=SCOPE + name),
        lambda name: request(chat(1), resource={names.SERVICE_NAME: name}),
        lambda name: request(chat(1, {name: 1})),
        lambda name: request(chat(1, dict.fromkeys((names.AGENT_NAME, names.USER_ID, names.REQUEST_MODEL), name))),
    ],
    ids=["scope", "runtime", "service", "key", "values"],
)
def test_a_long_name_is_not_kept_for_the_life_of_the_process(call_named):
    replay([call_named("short " * 100)])
    assert bytes_kept_by(lambda: replay([call_named("x " * (LONG // 2))])) < LONG // 2


def test_regions_that_are_full_of_triggers_fit_the_finder_s_memo(monkeypatch):
    monkeypatch.setattr(finder, "_MEMO_BYTES", most := 256 * 1024)
    reader = finder.Finder(BUILT_IN)
    reader.find([b"a@a"])
    texts = [b"." * 9000 + b"a@a" * (500 - number) for number in range(30)]
    assert bytes_kept_by(lambda: reader.find(texts)) < 2 * most
