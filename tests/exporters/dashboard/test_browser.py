"""The jobs that people do on the pages, in a browser."""

import asyncio
import os
import re
import subprocess
import threading
import time

import pytest
from playwright.sync_api import expect

from support.collector import InProcess
from support.dashboard import Visitor, chat, configuration, finished, in_order, story, timed
from support.replay import recorded, replay

HOUR = 3600
LONG = "the-nightly-reconciliation-of-all-customer-invoices-for-the-region-"
OUTPUT = "\x1b[31mFAIL\x1b[0m cart.test.js\n" + "at line\n" * 600 + "the last line"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One dashboard for the tests that only read."""
    now = time.time()
    shared = {"model": "shared-model", "input_tokens": 100}
    edit = {"tool": "edit", "arguments": '{"version": 1.10, "text": "one\\ntwo"}', "result": OUTPUT}
    events = [
        *timed("buyer", "r", now - 3 * HOUR, ("model", shared | {"cost_usd": 20})),
        *chat("talker", 30, now - 900),
        *timed("buyer", "r", now - 400, ("model", shared | {"cost_usd": 0.5})),
        *timed(LONG + "north", "r", now - 390, ("model", shared | {"cost_usd": 2}), ("model", {"input_tokens": 9})),
        *timed(
            LONG + "south",
            "r",
            now - 380,
            ("turn.start", {"input": "Raise the version"}),
            ("tool", edit),
            ("model", {"model": "down", "error": "overloaded"}),
            ("turn.end", {"error": "overloaded"}),
        ),
        *timed(
            "boaster",
            "r",
            now - 370,
            ("turn.start", {"input": "Publish the site"}),
            ("model", {"model": "m", "output": "Published."}),
            ("turn.end", {}),
            ("outcome", {"passed": False, "evidence": "no sitemap"}),
        ),
    ]
    with InProcess(configuration(), tmp_path_factory.mktemp("site")) as collector:
        visitor = Visitor(collector)
        for output in (replay(events), recorded("claude-code/waiting"), recorded("ai-sdk/v6-approval")):
            visitor.show(output)
        yield visitor


def row(page, text):
    return page.locator("tbody tr", has_text=text).first


def click(page, name, role="link"):
    page.get_by_role(role, name=name, exact=True).first.click()


def test_a_cost_is_the_same_on_every_page_and_an_error_leads_to_its_call(site, page):
    page.goto(f"{site.url}/agents")
    expect(page.get_by_role("table").last.get_by_role("row", name="shared-model")).to_contain_text("$22.50")
    for path in ("/agents", "/runs", "/sessions"):
        page.goto(f"{site.url}{path}?since=1h")
        expect(row(page, "buyer").locator("[data-label=Cost]")).to_have_text("$0.50")
        expect(row(page, "north").locator("[data-label=Cost]")).to_have_text("≥ $2.00")
        expect(row(page, "talker").locator("[data-label=Cost]")).to_have_text("$0.00")
        expect(row(page, "south").locator("[data-label=Errors]")).to_have_text("1")
    row(page, "south").get_by_title("Show what failed").click()
    click(page, "down")
    expect(page.locator("li:has(#chosen)")).to_contain_text("overloaded")


def test_usage_downloads_as_csv_and_a_search_opens_the_call(site, page):
    page.goto(f"{site.url}/usage?agent=buyer")
    expect(page.get_by_role("img", name="Cost per")).to_be_visible()
    with page.expect_download() as download:
        click(page, "CSV")
    assert download.value.path().read_text().splitlines()[1].startswith("shared-model,20.5,")
    page.get_by_role("searchbox").fill('"Answer 27"')
    page.keyboard.press("Enter")
    click(page, "Turn")
    expect(page.get_by_text("Answer 27.")).to_be_in_viewport()


def test_paging_through_a_session_gives_every_answer(site, page):
    page.goto(f"{site.url}/session?agent=talker&id=r")
    expect(page.locator(".is-reply .said")).to_have_text([f"Answer {n}." for n in range(1, 16)])
    click(page, "Next")
    expect(page.locator(".is-reply .said")).to_have_text([f"Answer {n}." for n in range(16, 31)])


def test_the_replay_and_the_waterfall_open_at_the_same_call_whose_attributes_are_one_tab_away(site, page):
    page.goto(f"{site.url}/traces?agent=talker")
    click(page, "Question 28?")
    call = page.get_by_role("link", name="step-28-10!")
    call.press("Enter")
    expect(call).to_have_attribute("aria-current", "true")
    page.keyboard.press("Tab")
    expect(page.get_by_role("complementary")).to_be_focused()
    click(page, "Replay")
    entry = page.locator("li:has(#chosen)")
    expect(entry).to_contain_text("step-28-10!")
    expect(entry).to_be_in_viewport()
    page.set_viewport_size({"width": 1280, "height": 400})
    entry.get_by_role("link", name="Show in the trace").click()
    expect(call).to_be_in_viewport()


def test_text_is_shown_as_it_was_written_and_all_of_it_in_place(site, page):
    page.goto(f"{site.url}/session?agent={LONG}south&id=r")
    page.locator("summary", has_text="version: 1.10").click()
    arguments, result = page.locator(".is-tool pre").all()
    in_order(arguments.inner_text(), '"version": 1.10', "one\n", "two")
    expect(result.locator(".red")).to_have_text("FAIL")
    assert result.inner_text().startswith("FAIL cart.test.js\nat line")
    expect(result).not_to_contain_text("the last line")
    page.get_by_role("link", name="Show all").click()
    expect(result).to_contain_text("the last line")
    assert "/session?" in page.url


def test_approvals_read_asked_decided_ran_and_past_waits_open(site, page):
    page.goto(site.url)
    expect(page.get_by_role("article").filter(has_text="booking-agent")).to_contain_text("To approve: refund_order")
    page.goto(site.url + site.link("/sessions?agent=claude-code", "/session?"))
    story = " ".join(page.locator(".replay").inner_text().split())
    in_order(story, "Approval for Bash", "Approved Bash after 25s", "npm test", "slowest", "failed")
    in_order(story, "Turn 2", "Approval for Bash rm customers.csv", "Denied Bash", "Turn 3")
    page.locator("summary", has_text="failed").click()
    expect(page.locator("details[open]")).to_contain_text("hook_content")
    page.get_by_role("complementary").get_by_role("heading").get_by_role("link").click()
    page.get_by_role("link", name="waiting for an answer: approval").first.click()
    expect(page.get_by_role("article")).to_contain_text("sleep 12; npm test")


def test_the_evidence_of_a_false_success_is_its_failed_check(site, page):
    for link in ("Trace", "the failed check"):
        page.goto(f"{site.url}/run?agent=boaster&id=r")
        page.get_by_role("main").get_by_role("link", name=link).first.click()
        expect(page.get_by_role("complementary").get_by_role("heading", level=2)).to_have_text("Check failed")
        expect(page.get_by_role("complementary")).to_contain_text("no sitemap")


def test_after_back_the_filters_agree_with_the_list_and_long_names_differ(site, page):
    page.goto(f"{site.url}/runs")
    agent = page.get_by_label("Agent", exact=True)
    assert [text[-5:] for text in agent.locator("option").all_inner_texts() if "nightly" in text] == ["north", "south"]
    assert row(page, "north").locator(".name a").evaluate("name => name.scrollWidth <= name.clientWidth")
    agent.select_option("buyer")
    click(page, "Filter", "button")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.go_back()
    expect(row(page, "talker")).to_be_visible()
    expect(agent).to_have_value("")


def test_a_phone_shows_agent_cost_and_errors(site, page):
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/runs", "/sessions"):
        page.goto(f"{site.url}{path}?agent={LONG}south")
        for cell in (".name", "[data-label=Cost]", "[data-label=Errors]"):
            expect(row(page, "south").locator(cell)).to_be_in_viewport(ratio=1)


def test_from_signing_in_through_the_first_event_and_an_outage_to_signing_out(collect, page):
    http = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
    guarded = {
        "extensions": {"bearertokenauth": {"token": "for-senders", "header": "X-Key"}},
        "receivers": {"otlp": {"protocols": {"http": http}}},
    }
    visitor = Visitor(collect(configuration(token="a token for visitors") | guarded))
    page.goto(visitor.url)
    page.get_by_label("token").fill("a token for visitors")
    click(page, "Sign in", "button")
    expect(page.locator("main")).to_contain_text(f"setup claude-code --endpoint {visitor.collector.url}")
    page.locator(".command", has_text="curl").get_by_role("button", name="Copy").click()
    command = page.evaluate("navigator.clipboard.readText()")
    assert page.evaluate("getSelection().toString()") == command
    subprocess.run(["sh", "-c", command], env={"PATH": os.environ["PATH"], "AGENTCOL_TOKEN": "for-senders"}, check=True)
    expect(row(page, "hello")).to_be_visible()

    page.goto(f"{visitor.url}/session?agent=talker&id=r")
    expect(page.get_by_role("heading", level=1)).to_have_text("No such session")
    start = time.time() - 900
    visitor.show(replay(chat("talker", 15, start)))
    expect(page.locator("main")).to_contain_text("Answer 15.")
    visitor.show(replay(chat("talker", 2, start + 300, first=16)))
    expect(page.locator(".is-reply")).to_have_count(17)

    resumed, status = threading.Event(), page.locator("#live")

    async def suspend():
        resumed.wait(120)

    asyncio.run_coroutine_threadsafe(suspend(), visitor.collector._loop)
    page.keyboard.press("End")
    try:
        expect(status).to_have_text(re.compile(r"No answer · \d+s old"))
        expect(status).to_be_in_viewport()
    finally:
        resumed.set()
    expect(status).to_contain_text("Live")

    click(page, "Sign out", "button")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.goto(f"{visitor.url}/runs").status == 401


def planted(field):
    return f"""'"><img class=planted src=x onerror=alert(1)>{field}"""


def shows(page, *fields):
    """As text, in JSON too."""
    for field in fields:
        expect(page.locator("main")).to_contain_text(planted(field).lstrip("'\""))
    assert page.locator(".planted, [onerror]").count() == 0


def stuck_run():
    call = {field: planted(field) for field in ("tool", "error")} | {"arguments": {"key": planted("arguments")}}
    model = {field: planted(field) for field in ("model", "provider", "input", "output")} | {"input_tokens": 1200}
    events = story(
        planted("agent"),
        planted("run"),
        ("turn.start", {"input": planted("input")}),
        ("model", model),
        ("tool", {"tool": "read", "result": planted("result"), "call_id": planted("call_id")}),
        *[("tool", call | {planted("key"): planted("value")})] * 6,
    )
    identity = {field: planted(field) for field in ("conversation", "agent_id")}
    return [event | identity | {"time": time.time() - 20 + index} for index, event in enumerate(events)]


def native_span():
    pairs = [{"key": planted("key"), "value": {"stringValue": planted("value")}}]
    span = {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": planted("name"), "attributes": pairs}
    span |= {
        "events": [{"name": planted("event"), "attributes": pairs}],
        "status": {"code": 2, "message": planted("status")},
    }
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": planted("service")}}]}
    return {
        "resourceSpans": [
            {"resource": resource, "scopeSpans": [{"scope": {"name": planted("scope")}, "spans": [span]}]}
        ]
    }


def test_from_the_overview_to_a_stuck_run_its_replay_and_its_trace(dashboard, page):
    visitor = dashboard()
    page.goto(visitor.url)
    expect(page.get_by_role("heading", level=1)).to_have_text("Connect an agent")

    wait = {"reason": planted("reason"), "owner": planted("owner"), "due": "1h"}
    claim = ("done", {}), ("outcome", {"passed": False, "evidence": planted("evidence")})
    visitor.send([*stuck_run(), *story("asker", "r", ("wait", wait)), *story("boaster", "r", *claim), native_span()])
    card = page.get_by_role("article").filter(has_text="Stuck")
    expect(card).to_contain_text("It keeps making the same tool calls")
    shows(page, "agent", "run", "input", "reason", "owner", "evidence")

    card.get_by_role("heading").get_by_role("link").click()
    expect(page.locator("main")).to_contain_text("Health over time")
    shows(page, "agent", "run", "conversation", "agent_id")

    page.get_by_role("link", name="Replay").press("Enter")
    shows(page, "conversation", "input", "output", "model", "tool", "arguments", "result", "error")
    result = page.get_by_text(planted("result"))
    expect(result).to_be_hidden()
    summary = page.locator("summary", has_text="read")
    summary.press("Enter")
    visitor.send(
        [
            event | {"conversation": planted("conversation")}
            for event in story(planted("agent"), planted("run"), ("model", {"output": "A later word"}))
        ]
    )
    expect(page.locator("main")).to_contain_text("A later word")
    expect(result).to_be_visible()
    expect(summary).to_be_focused()

    page.get_by_role("link", name="Trace", exact=True).first.click()
    shows(page, "model", "provider", "input", "output")
    page.get_by_role("link", name="failed tool").first.press("Enter")
    expect(page.get_by_role("complementary")).to_contain_text("gen_ai.tool.call.arguments")
    shows(page, "tool", "arguments", "error", "key", "value")

    page.goto(f"{visitor.url}/trace?id={'ab' * 16}")
    shows(page, "name", "key", "value", "event", "status", "service", "scope")

    page.get_by_role("searchbox").fill(planted("result"))
    page.keyboard.press("Enter")
    shows(page, "agent", "conversation", "result")

    page.get_by_role("link", name="Agents").click()
    page.get_by_label("Agent", exact=True).select_option(planted("agent"))
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(planted("agent"))

    visitor.send(finished())
    page.set_viewport_size({"width": 360, "height": 700})
    pages = visitor.crawl()
    assert not [path for path, html in pages.items() if "<img class=planted" in html]
    for path in {path.partition("?")[0]: path for path in pages}.values():
        page.goto(visitor.url + path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
