"""`ner` with the real default model, from the hub's cache and without a network."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from support.collector import Subprocess
from support.redacting import redact, untagged
from support.shipped import ROOT, on_free_ports


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Could you ask Ingrid Halvorsen to call Tomasz back?", "Could you ask [person] to call [person] back?"),
        (
            "Thank you, Chidinma. Flight UA212 to Denver is booked.",
            "Thank you, [person]. Flight UA212 to Denver is booked.",
        ),
        ("please tell margaret oyelaran that it shipped", "please tell [person] that it shipped"),
        ("The shop on Carnaby Street is closed.", "The shop on [address] is closed."),
        ("Django and Sphinx both use Jinja, so I will patch `Margaret.save`.", None),
        ("Run this:\n```\ngreet('Ingrid Halvorsen')\n```", None),
    ],
)
def test_names_and_addresses_go_from_prose_alone(text, expected):
    assert untagged(redact(text, ner=True)) == (expected or text)


def test_a_running_collector_stores_no_name(tmp_path):
    config = on_free_ports((ROOT / "config/default.yaml").read_text())
    config["processors"]["redact"] = {"ner": True}
    events = [
        {"type": "turn.start", "input": "Book a table for Ingrid Halvorsen, please."},
        {"type": "tool", "tool": "book", "arguments": {"for": "Halvorsen"}, "result": "Our chef is Paolo Rinaldi."},
    ]
    body = json.dumps([each | {"agent": "host", "run": "r1"} for each in events]).encode()
    collector = Subprocess(yaml.safe_dump(config), tmp_path)
    collector.start()
    try:
        collector.post("/v1/events", body, "application/json")
    finally:
        collector.stop()
    stored = b"".join(path.read_bytes() for path in collector.data_dir.rglob("*") if path.is_file())

    assert (b"Halvorsen" in stored, b"Book a table for [person:" in stored, b"Rinaldi" in stored) == (False, True, True)


@pytest.mark.parametrize("command", [["redact"], ["replay", "-"], ["run"]])
@pytest.mark.parametrize(
    ("model", "message"), [("acme/not-in-the-cache", "cannot be downloaded"), (".", "cannot use the model")]
)
def test_a_model_that_cannot_be_had_stops_the_start(command, model, message, tmp_path):
    config = on_free_ports((ROOT / "config/default.yaml").read_text())
    config["processors"]["redact"] = {"ner": {"model": model}}
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    agentcol = [Path(sys.executable).with_name("agentcol"), *command, "--config", "config.yaml"]
    env = os.environ | {name: str(tmp_path) for name in ("HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")}

    result = subprocess.run(agentcol, cwd=tmp_path, env=env, input="", capture_output=True, text=True, timeout=120)

    assert message in result.stderr
    assert (result.returncode != 0, "Traceback" in result.stderr) == (True, False)
