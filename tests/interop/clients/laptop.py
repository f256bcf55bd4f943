"""A developer's laptop, as docs/gateway.md sets one up. It runs in a network namespace of its own.

It prints a line once it is there, and then reads its plan as one line of JSON, by when its cable has been plugged in.
After its work it prints the number of model calls, and stays on until its input ends.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from support.anthropic_api import AnthropicApi
from support.backend import eventually
from support.collector import AGENTCOL
from support.shipped import ROOT

RECIPE = ROOT / "config/gateway-laptop.yaml"


def run(*command, **env):
    done = subprocess.run(
        command, env=os.environ | env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, (command, done.stdout, done.stderr)


def work(plan):
    run("ip", "link", "set", "lo", "up")
    run("ip", "address", "add", plan["address"], "dev", "eth0")
    run("ip", "link", "set", "eth0", "up")
    run("ip", "route", "add", "default", "via", plan["router"])
    log = Path.home() / "collector.log"
    with log.open("w") as output:
        collector = subprocess.Popen([AGENTCOL, "run", "--config", RECIPE], stdout=output, stderr=output)
    try:
        eventually(lambda: "agentcol is ready" in log.read_text() or collector.poll() is not None, 300)
        assert collector.poll() is None, log.read_text()
        run(AGENTCOL, "setup", "claude-code", "--install")
        run(AGENTCOL, "doctor")
        with AnthropicApi(plan["script"]) as api:
            run(*plan["command"], ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="dummy", **plan["env"])
        print(api.calls, flush=True)
        sys.stdin.read()
    finally:
        collector.terminate()
        collector.wait(120)


if __name__ == "__main__":
    print("ready", flush=True)
    work(json.loads(sys.stdin.readline()))
