import json
import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from agentcol.collector.config.types import ByteSize, Duration
from agentcol.collector.model.times import DAY, HOUR, SECOND
from agentcol.exporters.dashboard.config import DashboardConfig
from support.history import NOON, History, step, tool, zone
from support.stored import restore

NEW_YORK, KATHMANDU = "EST5EDT,M3.2.0,M11.1.0", "NPT-5:45"


def said(*turns):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in turns])


@pytest.mark.parametrize(("written_in", "read_in"), [(NEW_YORK, NEW_YORK), (KATHMANDU, NEW_YORK), ("UTC0", KATHMANDU)])
def test_any_report_equals_a_plain_sum_over_the_calls(history, written_in, read_in):
    """The days include one of 23 hours."""
    dice = random.Random(18)
    choices = {"agent": "ab", "user": "uvw", "session": "rst", "model": "mn"}
    calls = [
        {name: dice.choice(values) for name, values in choices.items()}
        | {"at": NOON - dice.randrange(14 * DAY), "input": dice.randrange(1, 99), "error": dice.choice([None, "500"])}
        for _ in range(400)
    ]
    with zone(written_in):
        for start in range(0, 400, 100):
            history.add(*(step(**call) for call in calls[start : start + 100]))
    with zone(read_in):
        for call in calls:
            day = datetime.fromtimestamp(call["at"] // SECOND).date()
            call |= {"day": str(day), "week": str(day - timedelta(day.weekday())), "month": str(day)[:7]}
        for _ in range(60):
            by = dice.sample([*choices, "day", "week", "month"], dice.randrange(4))
            since, until = sorted(NOON + DAY - dice.randrange(16 * DAY) for _ in "ab")
            wanted = {name: [choices[name][0]] for name in dice.sample(list(choices), dice.randrange(3))}
            failed = dice.random() < 0.2
            expected = Counter()
            for call in calls:
                is_named = all(call[name] in values for name, values in wanted.items())
                if since <= call["at"] < until and is_named and (call["error"] or not failed):
                    expected[tuple(call[key] for key in by)] += call["input"]
            rows = history.report(" ".join(by), since=since, until=until, names=wanted, failed=failed)
            assert {keys: totals.input for keys, totals in rows.items()} == expected, (by, wanted)


def test_calls_move_to_the_agent_and_user_that_a_late_root_names(history):
    history.add(step(trace=1, agent="helper", model="m", input=7, cost=0.1), tool("grep", trace=1, agent="helper"))
    assert list(history.report("agent user")) == [("helper", "")]
    history.add(step("invoke_agent", trace=1, seconds=9, agent="boss", user="dana", session="s-1", error="gave up"))
    ((keys, totals),) = history.report("agent subagent user session").items()
    assert (keys, totals.calls, totals.cost, totals.errors) == (("boss", "helper", "dana", "s-1"), 2, 0.1, 0)
    assert history.ask("SELECT DISTINCT agent FROM daily_usage") == [("boss",)]


def test_a_turn_counts_where_it_alone_has_the_usage(history):
    history.add(step("invoke_agent", agent="hosted", input=9, cost=0.5, **{names.SOURCE: "genai/1"}))
    history.add(step("invoke_agent", trace=1, agent="raw", input=4), step(trace=1, agent="raw", input=4))
    assert {keys: totals.input for keys, totals in history.report("agent").items()} == {("hosted",): 9, ("raw",): 4}


def test_a_repeat_counts_once_and_a_reused_id_twice(history):
    first, second = (tool("ls", session="s", **{names.TOOL_CALL_ID: "call_0"}) for _ in "ab")
    history.add(first, first)
    first.attributes[names.TOOL_CALL_ID] = "changed"
    history.add(first, second)
    assert history.report("")[()].calls == 2


def test_each_key_is_about_its_own_kind_of_call_and_a_cost_says_what_it_lacks(history):
    history.add(step(model="a", input=5, cost=0.5), step(model="a", input=5), step(model="b", input=5))
    history.add(tool("mcp__git_hub__open_pr", error="denied"), tool("ls"))
    costs = {keys: (totals.cost, totals.unpriced) for keys, totals in history.report("model").items()}
    assert costs == {("a",): (0.5, 1), ("b",): (None, 1)}
    assert set(history.report("tool")) == {("mcp__git_hub__open_pr",), ("ls",)}
    assert {keys: totals.errors for keys, totals in history.report("mcp_server").items()} == {("git_hub",): 1}


def test_the_views_have_the_documented_columns(history):
    history.add(step(model="m", user="u", session="s", input=7, cost=0.5, error="500"))
    page = (Path(__file__).parents[3] / "docs" / "history.md").read_text("utf-8")
    for view in ("calls", "daily_usage"):
        cursor = history.db.execute(f"SELECT * FROM {view}")
        row = dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))
        assert row.items() >= {"model": "m", "user": "u", "input_tokens": 7, "cost_usd": 0.5}.items()
        assert row["day"] == str(datetime.fromtimestamp(NOON // SECOND).date())
        assert [column for column in row if f"`{column}`" not in page] == []


def test_usage_outlasts_content(history):
    history.add(tool("Bash", result="disk quota exceeded", session="s-1"))
    history.file.trim(NOON + 8 * DAY)
    assert (history.ask("SELECT * FROM spans"), history.search("quota")) == ([], [])
    assert [(hit.session, hit.has_trace) for hit in history.search("Bash")] == [("s-1", False)]
    history.file.trim(NOON + 401 * DAY)
    tables = ("call_rows", "subject_totals", "session_totals", "origins", "subjects")
    assert [history.ask(f"SELECT * FROM {table}") for table in tables] == [[]] * 5


@pytest.mark.parametrize(
    ("settings", "usage", "content"),
    [
        ({}, 400, 7),
        ({"retention": 30}, 30, 30),
        ({"retention": 2, "usage_retention": 90}, 2, 2),
        ({"retention": 30, "content_retention": 1}, 30, 1),
        ({"usage_retention": 3}, 3, 3),
    ],
)
def test_retention_bounds_both(settings, usage, content):
    config = DashboardConfig(**{name: Duration(days * DAY) for name, days in settings.items()})
    assert (config.keeps_usage_for, config.keeps_content_for) == (usage * DAY, content * DAY)


def test_past_its_size_content_goes_first_and_then_the_oldest_usage(tmp_path):
    told = []
    with closing(History(tmp_path / "d.db", told.append, max_size=ByteSize(2**20))) as history:
        for hour in range(80):
            history.add(*(step(at=NOON + hour * HOUR, session="s", input=1, trace=hour + 1) for _ in range(100)))
            if hour == 30:
                assert (history.report("")[()].calls, told) == (3100, [])
        assert not history.report("", until=NOON + 10 * HOUR) and 4000 < history.report("")[()].calls < 8000
        assert "max_size" in told[0]
        assert history.ask("SELECT max(received) FROM traces") == [(NOON + 79,)]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("返金", "ja"),
        ("カート", "ja"),
        ("ｶｰﾄ", "ja"),
        ("金返", None),
        ("api", "ja"),
        ("[email:3f9a1c07]", "tag"),
        ("3f9a1c07", "tag"),
        ("[email:3f9a1c08]", None),
        ("econnref", "lines"),
        ("cart.py failed", "lines"),
        ('"failed cart.py"', None),
        ("CAFÉ", "new"),
        ("earlier", None),
        ('" OR * NEAR( -', None),
        ("\0", None),
    ],
)
def test_search_finds_words_in_any_script(history, text, found):
    history.add(
        step(session="ja", heard=said(("user", "カートの返金APIを直して"))),
        step(session="tag", heard=said(("user", "Write to [email:3f9a1c07]."))),
        tool("Bash", session="lines", result=json.dumps({"out": "src/cart.py\nECONNREFUSED \x1b[31mfailed"})),
        step(session="new", heard=said(("user", "earlier"), ("assistant", "ok"), ("user", "the cafe"))),
    )
    assert [hit.session for hit in history.search(text)] == ([found] if found else [])


def test_search_filters_and_gives_the_latest_first(history):
    for day in range(6):
        fields = {"at": NOON - day * DAY, "session": f"s-{day}", "error": "exit 1" if day % 2 else None}
        history.add(tool("Bash", result="no such file", **fields), tool("Read", result="no such file", **fields))
    for text in ("such file", ""):
        hits = history.search(text, most=2, names={"tool": ["Bash"]}, failed=True)
        assert [(hit.session, hit.tool, hit.error) for hit in hits] == [(f"s-{n}", "Bash", "exit 1") for n in (1, 3)]
        assert hits[0].excerpt.startswith("no such file")
    assert {hit.session for hit in history.search("s-4")} == {"s-4"}


def test_the_first_releases_file_is_migrated_whole(tmp_path):
    restore(Path(__file__).parents[2] / "stored" / "0.1.0", tmp_path)
    rows = "SELECT trace, span, parent, name, role, model, has_prompt, service, scope, resource, message FROM spans"
    by_agent = "SELECT agent, sum(model_calls + tool_calls), sum(input) FROM traces GROUP BY 1 HAVING sum(steps)"
    with closing(sqlite3.connect(tmp_path / "data" / "dashboard.db")) as first:
        spans = first.execute(rows).fetchall()
        expected = {(agent,): (calls, tokens) for agent, calls, tokens in first.execute(by_agent) if calls}
    with closing(History(tmp_path / "data" / "dashboard.db")) as history:
        history.file.trim(history.ask("SELECT max(received) FROM traces")[0][0])
        assert history.ask(rows) == spans
        assert {keys: (each.calls, each.input) for keys, each in history.report("agent").items()} == expected
        assert len(history.search("nothing", names={"agent": ["bot"]})) == 3


def test_a_deleted_file_is_reported_and_begins_anew(tmp_path):
    problems = []
    with closing(History(tmp_path / "dashboard.db", problems.append)) as history:
        history.add(step(input=1))
        history.path.unlink()
        history.add(step(input=2))
    assert problems == ["its file was deleted while in use; the history begins empty"]
    with closing(History(tmp_path / "dashboard.db")) as history:
        assert history.report("")[()].input == 2
