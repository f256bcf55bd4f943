"""Chromium: the one in AGENTCOL_TEST_CHROMIUM, or else on PATH. The headless shell takes far less CPU."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHROMIUM = os.environ.get("AGENTCOL_TEST_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
_FLAGS = ["--disable-gpu", "--disable-quic", "--no-zygote", "--single-process"]

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def tab():
    """One for all of a module's tests, since each new one costs a process."""
    if not CHROMIUM:
        pytest.skip("no chromium on PATH; install it, or set AGENTCOL_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)
        tab = browser.new_page(permissions=["clipboard-read", "clipboard-write"], ignore_https_errors=True)
        tab.set_default_timeout(60_000)
        tab.complaints = complaints = []
        own = ("http://127.0.0.1:", "https://agents.localhost:")
        tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("console", lambda message: "status of 40" in message.text or complaints.append(message.text))
        tab.on("request", lambda sent: sent.url.startswith(own) or complaints.append(sent.url))
        yield tab
        browser.close()


@pytest.fixture
def page(tab):
    """It fails the test on any dialog, script error, breach of the policy, or request to another host."""
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.complaints.clear()
    yield tab
    tab.goto("about:blank")
    assert not tab.complaints, tab.complaints
