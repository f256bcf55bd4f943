"""The dashboard in a browser, with real clients before it and a real proxy in front of it."""

import json
import os
import pty
import re
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme
from playwright.sync_api import expect

from support.anthropic_api import AnthropicApi
from support.backend import eventually
from support.collector import AGENTCOL
from support.dashboard import Visitor, configuration, finished, in_order
from support.model_apis import INPUT_TOKENS, ResponsesApi

TOOLS = Path(__file__).parents[3] / ".tools"
NGINX = """
daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:8443 ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        location / {{
            proxy_pass {upstream};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
        }}
    }}
}}
"""


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def on_a_terminal(command, **options):
    """Yields the keyboard's descriptor and the screen's bytes so far."""
    keyboard, terminal = pty.openpty()
    screen = bytearray()

    def watch():
        with suppress(OSError):
            while chunk := os.read(keyboard, 4096):
                screen.extend(chunk)

    threading.Thread(target=watch, daemon=True).start()
    with running(command, stdin=terminal, stdout=terminal, stderr=terminal, start_new_session=True, **options):
        os.close(terminal)
        yield keyboard, screen
    os.close(keyboard)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def test_claude_codes_permission_prompt_appears_and_goes_once_it_is_answered(collect, page, project, empty_environment):
    visitor = Visitor(collect(configuration({"normalize": {"claude_code": {"hook_content": True}}})))
    introduced = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    Path(empty_environment["HOME"], ".claude.json").write_text(json.dumps(introduced))
    claude = next(TOOLS.glob("claude-code/node_modules/@anthropic-ai/claude-code-*/claude"))
    command = [AGENTCOL, "exec", "--endpoint", visitor.collector.url, "--", claude, "--permission-mode", "default"]
    page.goto(visitor.url)
    with AnthropicApi([{"command": "touch released"}, "It is released."]) as api:
        env = empty_environment | {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "dummy", "TERM": "xterm"}
        env |= {"OTEL_LOG_USER_PROMPTS": "1", "OTEL_LOG_ASSISTANT_RESPONSES": "1"}
        with on_a_terminal([*command, "Release it."], cwd=project, env=env) as (keyboard, screen):
            eventually(lambda: b"proceed?" in screen, 180)
            card = page.get_by_role("article")
            expect(card).to_contain_text(re.compile(r"Waiting.*To approve: Bash.*touch released", re.DOTALL))
            assert not (project / "released").exists()

            os.write(keyboard, b"\r")
            expect(card).to_have_count(0)
            visitor.awaits("/sessions", "Release it.")
            page.goto(visitor.url + visitor.link("/sessions", "/session?"))
            for words in ("Approved", "It is released."):
                expect(page.locator(".replay")).to_contain_text(words)
            told = " ".join(page.locator(".replay").inner_text().split())
            in_order(told, "Release it.", "Approval for Bash", "Approved", "touch released", "is released.")
    assert (project / "released").exists()


def test_a_whole_codex_trace_is_one_page_of_calls_and_its_internals_page_on_one_axis(
    collect, page, project, empty_environment
):
    first = collect(configuration(), ephemeral=True)
    commands = [f"echo step-{number}" for number in range(12)]
    with ResponsesApi([*({"command": each} for each in commands), "Done."]) as api:
        home = Path(empty_environment["HOME"], ".codex")
        home.mkdir()
        (home / "config.toml").write_text(
            'model_provider = "mock"\nsandbox_mode = "danger-full-access"\n'
            f'model_providers.mock = {{ name = "mock", base_url = "{api.url}", env_key = "MOCK_KEY" }}\n'
            "[otel]\nlog_user_prompt = true\n"
        )
        codex = [TOOLS / "codex/node_modules/.bin/codex", "exec", "--skip-git-repo-check", "Count to twelve."]
        command, env = [AGENTCOL, "exec", "--endpoint", first.url, "--", *codex], empty_environment | {"MOCK_KEY": "x"}
        subprocess.run(command, cwd=project, env=env, stdin=subprocess.DEVNULL, check=True, timeout=300)
    assert not first.stop()
    visitor = Visitor(collect(configuration()))

    page.goto(f"{visitor.url}/sessions")
    page.get_by_role("link", name="Count to twelve.").click()
    assert page.locator(".is-tool .gist").all_inner_texts() == commands
    expect(page.locator(".replay")).to_contain_text("Codex never sends the model's replies")
    expect(page.locator(".pager")).to_have_count(0)
    assert f" 13 {13 * INPUT_TOKENS:,} " in visitor.text("/agents")

    page.get_by_role("link", name="Trace", exact=True).click()
    expect(page.locator("a.row.of-tool")).to_have_count(12)
    expect(page.locator(".pager")).to_have_count(0)
    page.get_by_role("link", name=re.compile(r"Show [\d,]+ internal spans")).click()
    axis = page.locator(".head .axis").inner_text()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2 of")
    assert page.locator(".head .axis").inner_text() == axis


def test_behind_a_tls_proxy_one_signs_in_follows_downloads_and_signs_out(collect, page, tmp_path):
    visitor = Visitor(collect(configuration(token="a token for visitors", allowed_hosts=["agents.localhost"])))
    trustme.CA().issue_cert("agents.localhost").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    (tmp_path / "nginx.conf").write_text(NGINX.format(upstream=visitor.url))
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.fail("install nginx")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", 8443)) == 0

    with running([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]):
        eventually(listens)
        page.goto("https://agents.localhost:8443/usage?by=model")
        page.get_by_label("token").fill("a token for visitors")
        page.get_by_role("button", name="Sign in").click()
        expect(page).to_have_url("https://agents.localhost:8443/usage?by=model")
        assert [(each["secure"], each["httpOnly"]) for each in page.context.cookies()] == [(True, True)]

        visitor.send(finished())
        expect(page.get_by_role("row", name="large-model")).to_contain_text("$1.50")
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        assert "large-model,1.5," in download.value.path().read_text()

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
        assert (urlsplit(page.url).scheme, page.context.cookies()) == ("https", [])
        page.goto("about:blank")
