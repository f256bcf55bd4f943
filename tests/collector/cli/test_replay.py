import gzip
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from agentcol.collector.cli import forward
from agentcol.collector.cli.main import main
from agentcol.collector.model.records import Signal
from support.backend import Reply
from support.collector import AGENTCOL
from support.otlp_values import log, span
from support.replay import RECORDINGS

LOOP = RECORDINGS / "claude-code" / "loop.jsonl"


def agentcol(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.fixture
def bare(tmp_path):
    """The arguments for a pipeline without processors."""
    (tmp_path / "bare.yaml").write_text("service: {pipelines: {one: , two: }}")
    return "replay", "--config", tmp_path / "bare.yaml", "--pipeline", "two"


def test_the_summary_says_what_was_not_understood():
    result = agentcol("replay", "-", input=lines(span("think", id=1), span("act", id=2)))
    assert result.exit_code == 0
    [said] = result.stderr.splitlines()
    assert said.startswith("Not understood: 2 spans of library.")
    assert "mapping" in said


def test_the_tree_tells_of_an_incident_that_the_last_state_hides():
    result = agentcol("replay", LOOP, "--format", "tree")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "it was stuck: repeating itself (tool: Bash)" in result.stdout
    assert "● uncertain: ended, not verified" in result.stdout
    assert "1 turn, 14 model calls, 13 tool calls (13 failed)" in result.stdout


def test_a_bad_line_is_named_and_its_neighbours_go_on():
    event = {"type": "tool", "agent": "a", "tool": "t"}
    result = agentcol("replay", "-", input=lines(event, event | {"time": "soon"}) + "{oops\n" + lines(event))
    assert result.exit_code == 1
    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [["stdin", "line 2"], ["stdin", "line 3"]]
    assert result.stdout.count('"execute_tool t"') == 2


def test_a_gzipped_file_gives_the_same_and_a_cut_one_gives_what_it_has(tmp_path, bare):
    zipped = gzip.compress(LOOP.read_bytes())
    (tmp_path / "whole").write_bytes(zipped)
    (tmp_path / "cut").write_bytes(zipped[: len(zipped) // 2])
    expected = agentcol(*bare, LOOP).stdout
    assert agentcol(*bare, tmp_path / "whole").stdout == expected
    cut = agentcol(*bare, tmp_path / "cut")
    assert cut.exit_code == 1
    assert "damaged or cut short" in cut.stderr
    assert cut.stdout
    assert expected.startswith(cut.stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no-such.jsonl"], "does not exist"),
        ([LOOP, "--until", "10m"], "+10m"),
        ([LOOP, "--until", "600"], "+10m"),
        ([LOOP, "--to", "localhost:4318"], "expected a URL"),
        ([LOOP, "--pipeline", "agent"], "did you mean `agents`?"),
        ([LOOP, "--config", "no-such.yaml"], "no-such.yaml: cannot read the file"),
    ],
)
def test_wrong_usage(arguments, message):
    result = agentcol("replay", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize("url", ["url", "grpc_url"])
def test_to_sends_it_all_and_outlasts_a_hiccup(backend, bare, url):
    backend.replies += [Reply(503), Reply(413)]
    result = agentcol(*bare, "-", "--to", getattr(backend, url), input=lines(span("a"), span("b", id=2), log()))
    assert (result.exit_code, result.stderr) == (0, "Sent: 2 spans, 1 log record\n")
    assert [each.message.name for each in backend.spans] == ["a", "b"]
    assert len(backend.events) == 1


def test_a_backend_for_traces_alone_is_no_failure(backend, bare):
    backend.behave = lambda received: Reply(200 if received.signal is Signal.TRACES else 404)
    result = agentcol(*bare, "-", "--to", backend.url, input=lines(span(), log()))
    assert result.exit_code == 0
    assert "Not sent: 1 log record" in result.stderr


@pytest.mark.parametrize("reply", [Reply(401), Reply(503), Reply(rejected=1)])
def test_what_is_not_delivered_is_told_and_fails(backend, bare, monkeypatch, reply):
    monkeypatch.setattr(forward, "PATIENCE_SECONDS", 0)
    backend.behave = lambda received: reply
    result = agentcol(*bare, "-", "--to", backend.url, input=lines(span()))
    assert result.exit_code == 1
    assert result.stderr.startswith("Not sent: 1 span: ")


@pytest.mark.parametrize(("end", "code"), [("head", 1), ("interrupt", 130)])
def test_a_closed_pipe_and_an_interrupt_end_it_quietly(bare, end, code):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([AGENTCOL, *bare, "-"], bufsize=0, **pipes) as process:
        process.stdin.write(lines(log()).encode())
        assert b"hello" in process.stdout.readline()
        if end == "head":
            process.stdout.close()
            process.stdin.write(lines(log()).encode())
        else:
            process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read()) == (code, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(bare):
    with Path("/dev/full").open("wb") as full:
        result = subprocess.run([AGENTCOL, *bare, LOOP], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: cannot write: No space left on device\n")


def test_an_end_before_the_beginning_is_explained(bare):
    result = agentcol(*bare, "-", "--until", "2020-01-01", input=lines(log()))
    assert result.stdout == ""
    assert result.stderr == "--until is before the telemetry begins, at 2026-07-24T10:00:00.000Z\n"


def test_a_misspelt_command_gets_the_nearest():
    result = agentcol("stauts")
    assert result.exit_code == 2
    assert "did you mean `status`?" in result.stderr


def test_a_terminal_gets_progress_and_then_the_tree(bare):
    program = "from agentcol.collector.cli import inputs, main; inputs.QUIET_SECONDS = 0; main.main()"
    ours, theirs = pty.openpty()
    shown = b""
    command = [sys.executable, "-c", program, *bare, LOOP]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env={"TERM": "xterm"}):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # noqa: PTH123
            while more := screen.read(4096):
                shown += more
    assert shown.index(b"Replaying") < shown.index(b"100%") < shown.index("└─ ".encode())


def test_validate(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text("receivers:\n  otlp:\nexporters:\n  debug:\nservice:\n  pipelines:\n    a: {receivers: otlp}\n")
    result = agentcol("validate", "--config", path)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"{path}:7: the pipeline `a` needs")
    assert agentcol("validate").exit_code == 0
