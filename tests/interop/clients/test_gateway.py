"""docs/gateway.md, with the shipped recipes and the real Claude Code on two laptops.

Each laptop is a network namespace, whose only cable leads to the gateway in this one.
"""

import json
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from html import unescape

from agentcol.collector.agents import names
from agentcol.collector.model.attributes import Attributes
from agentcol.collector.model.records import Signal
from support.anthropic_api import CACHED_TOKENS, INPUT_TOKENS
from support.backend import eventually
from support.collector import AGENTCOL
from support.findings import AWS_KEY, GITHUB_TOKEN
from support.loopback import get
from support.programs import TOOLS, serving
from support.shipped import ROOT

PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
GATEWAY = "10.77.1.1"
RECIPE = ROOT / "config/gateway.yaml"
CONTENT = ("heliotrope", "marzipan", "quillwort", "origin trunk", AWS_KEY, GITHUB_TOKEN)
EVERY_CONTENT_SETTING = dict.fromkeys(
    ("OTEL_LOG_USER_PROMPTS", "OTEL_LOG_ASSISTANT_RESPONSES", "OTEL_LOG_TOOL_DETAILS", "OTEL_LOG_TOOL_CONTENT"), "1"
)


def sh(line, cwd=None):
    subprocess.run(shlex.split(line), cwd=cwd, env={"PATH": PATH}, check=True, capture_output=True)


@contextmanager
def laptop(number, home, env, plan):
    env = env | {"PATH": PATH, "HOME": str(home), "PYTHONPATH": str(ROOT / "tests")}
    command = ["unshare", "--net", sys.executable, ROOT / "tests/interop/clients/laptop.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=home / "shop", env=env, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        sh(f"ip link add laptop{number} type veth peer name eth0 netns {process.pid}")
        try:
            sh(f"ip address add 10.77.{number}.1/24 dev laptop{number}")
            sh(f"ip link set laptop{number} up")
            network = {"address": f"10.77.{number}.2/24", "router": f"10.77.{number}.1"}
            print(json.dumps(plan | network), file=process.stdin, flush=True)
            yield process
        finally:
            # The cable goes with the namespace, but not at once, and the next test must find only loopback.
            subprocess.run(["ip", "link", "delete", f"laptop{number}"], env={"PATH": PATH}, check=False)


def page(path):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", get("127.0.0.1:4319", path).body.decode())).split())


def test_a_gateway_shows_spend_and_a_leaked_key_and_no_prompt_leaves_a_laptop(tmp_path, backend):
    claude = str(next(TOOLS.glob("claude-code/node_modules/@anthropic-ai/claude-code-*/claude")))
    tokens = {name: secrets.token_hex(16) for name in ("mara", "ben")}
    gateway = tmp_path / "gateway"
    gateway.mkdir()
    (gateway / "tokens").write_text(
        f'{tokens["mara"]} name="Mara Quill" team=data host.name=laptop-17\n'
        f'{tokens["ben"]} name="Ben Ito" team=web host.name=laptop-18\n'
    )
    sh(
        "openssl req -x509 -newkey rsa:3072 -nodes -days 365 -keyout gateway.key -out gateway.crt"
        f" -subj /CN={GATEWAY} -addext subjectAltName=IP:{GATEWAY}",
        gateway,
    )
    key = {"AGENTCOL_PSEUDONYM_KEY": secrets.token_hex(32)}
    of_gateway = key | {"GATEWAY_TOKENS_FILE": "tokens", "BACKEND_ENDPOINT": backend.url, "BACKEND_TOKEN": "backend"}
    of_gateway |= {"GATEWAY_CERT_FILE": "gateway.crt", "GATEWAY_KEY_FILE": "gateway.key"}
    of_laptops = key | {"GATEWAY_ENDPOINT": f"https://{GATEWAY}:4318", "GATEWAY_CA_FILE": str(gateway / "gateway.crt")}

    for name in tokens:
        (tmp_path / name / "shop").mkdir(parents=True)
    (tmp_path / "mara/shop/deploy.ini").write_text(f"# marzipan\naws_access_key_id = {AWS_KEY}\n")
    sh("git init", tmp_path / "ben/shop")
    sh(f"git remote add origin https://ben:{GITHUB_TOKEN}@git.invalid/acme/shop.git", tmp_path / "ben/shop")
    allowed = ("--allowedTools", "Bash", "Read")
    plans = {
        # Claude Code sends no content by default, so only its hooks show this key.
        "mara": {
            "command": [claude, "-p", "Why does heliotrope fail?", *allowed],
            "script": [{"tool": "Read", "arguments": {"file_path": "deploy.ini"}}, "It is quillwort."],
            "env": {},
        },
        # There is no branch to push, so git connects to nothing.
        "ben": {
            "command": [str(AGENTCOL), "exec", "--", claude, "-p", f"Ship heliotrope with {GITHUB_TOKEN}", *allowed],
            "script": [{"command": "echo marzipan"}, {"command": "git push --force . origin trunk"}, "quillwort."],
            "env": EVERY_CONTENT_SETTING,
        },
    }

    def ask(*arguments):
        env = of_gateway | {"HOME": str(gateway)}
        command = [AGENTCOL, *arguments, "--config", RECIPE, "--format", "json"]
        return json.loads(subprocess.run(command, cwd=gateway, env=env, check=True, capture_output=True).stdout)

    def sent(name):
        return [event for event in backend.events if event.message.event_name == name]

    def api(path):
        return json.loads(get("127.0.0.1:4319", f"/api/v1/{path}").body)

    def teams_in_metrics():
        usage = (each for each in backend.metrics if each.message.name == "gen_ai.client.token.usage")
        return {Attributes(point.attributes).text(names.TEAM) for each in usage for point in each.points}

    with serving([AGENTCOL, "run", "--config", RECIPE], [4318, 4319], gateway, of_gateway), ExitStack() as stack:
        laptops = [
            stack.enter_context(laptop(number, tmp_path / name, of_laptops | {"GATEWAY_TOKEN": token}, plans[name]))
            for number, (name, token) in enumerate(tokens.items(), 1)
        ]
        calls = [int(each.stdout.readline()) for each in laptops]
        eventually(lambda: sum(row["model_calls"] for row in api("report")) == sum(calls), 300)
        eventually(lambda: len(sent(names.FINDING_EVENT)) == len(api("findings")) == 3, 300)
        eventually(lambda: teams_in_metrics() == {"data", "web"}, 300)

        spend = {(row["team"], row["user"]): row for row in ask("report", "--by", "team,user")}
        assert {who: row["input_tokens"] for who, row in spend.items()} == {
            ("data", "Mara Quill"): calls[0] * (INPUT_TOKENS + CACHED_TOKENS),
            ("web", "Ben Ito"): calls[1] * (INPUT_TOKENS + CACHED_TOKENS),
        }
        assert all(row["cost_usd"] > 0 for row in spend.values())
        assert re.search(r"Mara Quill.* \$0\.", page("/usage?by=user"))
        assert re.search(r"data.* \$0\.", page("/usage?by=team"))

        keys = ("rule", "place", "user", "team", "host", "repo")
        assert {tuple(map(each.get, keys)) for each in ask("findings")} == {
            ("AWS", "file", "Mara Quill", "data", "laptop-17", None),
            ("GitHub", "prompt", "Ben Ito", "web", "laptop-18", "shop"),
            ("force_push", None, "Ben Ito", "web", "laptop-18", "shop"),
        }
        assert re.search(r"AWS \[api_key:\w{8}] in a file · Read secret Mara Quill data", page("/findings"))

    calls_and_turns = [span for span in backend.spans if names.OPERATION in span.attributes]
    for records in (calls_and_turns, sent(names.HEALTH_EVENT), sent(names.FINDING_EVENT)):
        assert all(record.lookup(names.USER_ID).startswith("[user:") for record in records)
        assert {tuple(map(record.lookup, names.WHO[1:])) for record in records} == {
            ("data", "laptop-17", None),
            ("web", "laptop-18", "shop"),
        }
    forwarded = b"".join(record.message.SerializeToString() for signal in Signal for record in backend.records(signal))
    forwarded += b"".join(span.resource.message.SerializeToString() for span in backend.spans)
    stored = b"".join(path.read_bytes() for path in gateway.rglob("*") if path.is_file() and path.name != "tokens")
    assert b"laptop-17" in stored
    assert [text for text in (*CONTENT, "Mara Quill") if text.encode() in forwarded + stored] == []
