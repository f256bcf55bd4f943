import os
import pty
import signal
import socket
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from agentcol.collector.agents import names
from agentcol.collector.cli.main import main
from agentcol.collector.launch.client import Connection
from agentcol.collector.launch.resource import repository_url
from agentcol.collector.launch.variables import run_variables
from support.backend import eventually
from support.collector import AGENTCOL, InProcess

GATE = """
receivers: {{otlp: }}
processors:
  normalize:
  identity:
  redact:
  assemble:
  health:
    contracts: [{{name: task, outcome: [{{file: {report}}}]}}]
exporters: {{otlp_http: {{endpoint: "{backend}"}}}}
service:
  pipelines:
    agents: {{receivers: [otlp], processors: [normalize, identity, redact, assemble, health], exporters: [otlp_http]}}
"""
SDK_AGENT = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
identity = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "booking-agent"}
provider.get_tracer("app").start_span("turn", attributes=identity).end()
"""
POST = "import os, urllib.request as u; u.urlopen(os.environ['AGENTCOL_EVENTS_URL'], b'{\"type\": \"%s\"}')"


@pytest.fixture
def nowhere():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def environment(**more):
    return {"PATH": os.environ["PATH"], "HOME": os.devnull, "AGENTCOL_CLAUDE_MANAGED_DIR": os.devnull, **more}


def execute(*arguments, env=None, **options):
    command = [AGENTCOL, "exec", *map(str, arguments)]
    return subprocess.run(command, env=environment(**env or {}), capture_output=True, text=True, timeout=60, **options)


def test_the_command_runs_without_a_collector_and_keeps_its_streams_and_status(nowhere):
    script = 'cat; echo "$OTEL_RESOURCE_ATTRIBUTES $OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"; exit 7'
    env = {"OTEL_RESOURCE_ATTRIBUTES": "team=a", "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "http://elsewhere"}
    options = ("--endpoint", nowhere, "--run", "a;b,c=d", "--no-detect")
    done = execute(*options, "--", "sh", "-c", script, input="typed\n", env=env)
    assert done.returncode == 7
    assert done.stdout == "typed\nteam=a,gen_ai.agent.name=sh,agentcol.run.id=a%3Bb%2Cc%3Dd \n"
    assert done.stderr.count("no collector answers") == 1


def test_heartbeats_and_the_exit_code_join_the_run_of_the_agent_s_own_spans(backend, tmp_path):
    processors = dict.fromkeys(("normalize", "identity", "redact", "assemble", "health"))
    config = {"processors": processors, "exporters": {"otlp_http": {"endpoint": backend.url}}}
    with InProcess(config, tmp_path) as collector:
        options = ("--endpoint", collector.url, "--agent", "job", "--run", "r 1", "--heartbeat", "50ms")
        done = execute(*options, "--", sys.executable, "-c", f"{SDK_AGENT}\nraise SystemExit(4)")
    assert (done.returncode, done.stderr) == (4, "")
    events = [(event.message.event_name, event.attributes) for event in backend.events]
    assert [name for name, _ in events].count("agent.heartbeat") > 1
    health = [attributes for name, attributes in events if name == names.HEALTH_EVENT]
    assert {(each.text(names.AGENT_NAME), each.text(names.RUN_ID)) for each in health} == {("job", "r 1")}
    assert health[-1].text("agent.health.reason") == "exited"


def test_a_collector_that_is_slow_to_answer_does_not_pass_for_absent():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        busy.settimeout(60)
        command = [AGENTCOL, "exec", "--endpoint", f"127.0.0.1:{busy.getsockname()[1]}", "true"]
        with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) as process:
            for delay in (2.2, 0):
                with busy.accept()[0] as connection, connection.makefile("rb") as request:
                    request.readline()
                    time.sleep(delay)
                    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                    request.read()
            assert process.stderr.read() == b""


def test_a_signal_is_passed_on(nowhere, tmp_path):
    script = f"trap 'exit 9' TERM; touch {tmp_path}/ready; while :; do sleep 0.05; done"
    with subprocess.Popen([AGENTCOL, "exec", "--endpoint", nowhere, "sh", "-c", script], env=environment()) as process:
        eventually((tmp_path / "ready").exists)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 9


def test_the_child_has_the_terminal_and_gets_one_ctrl_c_once(nowhere, tmp_path):
    script = (
        "import os, pathlib, signal, time\n"
        "count = []\n"
        "signal.signal(signal.SIGINT, lambda *_: count.append(1))\n"
        f"pathlib.Path('{tmp_path}/ready').touch()\n"
        "while not count: time.sleep(0.01)\n"
        "time.sleep(0.3)\n"
        "os._exit(10 * os.isatty(0) + len(count))"
    )
    keyboard, terminal = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", login, AGENTCOL, "exec", "--endpoint", nowhere, sys.executable, "-c", script]
    with subprocess.Popen(command, stdin=terminal, env=environment()) as process:
        eventually((tmp_path / "ready").exists)
        os.write(keyboard, b"\x03")
        assert process.wait(30) == 11
    os.close(keyboard)
    os.close(terminal)


def test_a_missing_program_is_named(nowhere):
    done = execute("--endpoint", nowhere, "--", "no-such-program")
    assert done.returncode == 127
    assert "cannot run no-such-program" in done.stderr


@pytest.mark.parametrize(
    ("script", "code", "found"),
    [
        ("touch report.md", 0, "completed: done and verified"),
        ("true", 3, "false_success: ended, check failed"),
        ("touch report.md; kill -9 $$", 3, "unreachable: crashed"),
    ],
)
def test_the_gate_passes_only_a_verified_outcome(script, code, found, backend, tmp_path):
    (tmp_path / "ci.yaml").write_text(GATE.format(report="report.md", backend=backend.url))
    done = execute("--config", "ci.yaml", "--require", "completed", "--", "sh", "-c", script, cwd=tmp_path)
    warning, *_, line = done.stderr.splitlines()
    assert warning.startswith("agentcol: sh sent no telemetry; ")
    assert (done.returncode, found in line) == (code, True)
    assert backend.events[-1].attributes.text("agent.health.state") == found.partition(":")[0]


@pytest.mark.parametrize("when", ["during the command", "after it"])
def test_a_hangup_leaves_no_probe_and_no_directory(when, backend, tmp_path):
    probe = "{command: [sh, -c, 'echo $$$$ > pid.new; mv pid.new pid; exec sleep 600'], timeout: 10m}"
    (tmp_path / "ci.yaml").write_text(
        GATE.replace("{{file: {report}}}", "{probe}").format(probe=probe, backend=backend.url)
    )
    (tmp_path / "tmp").mkdir()
    script = f"{POST % 'done'}; import time; time.sleep(600)" if when == "during the command" else ""
    command = [AGENTCOL, "exec", "--config", "ci.yaml", "--", sys.executable, "-c", script]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(TMPDIR=str(tmp_path / "tmp"))) as process:
        eventually((tmp_path / "pid").exists, 60)
        process.send_signal(signal.SIGHUP)
        process.wait(30)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_command_that_sent_nothing_is_named(collect, backend):
    collector = collect({"processors": {"normalize": None}, "exporters": {"otlp_http": {"endpoint": backend.url}}})
    done = execute("--endpoint", collector.url, "--", "sh", "-c", "true")
    assert (done.returncode, done.stderr.startswith("agentcol: sh sent no telemetry; ")) == (0, True)


def test_the_repository_and_branch_reach_telemetry_and_events_without_credentials(collect, backend, tmp_path):
    project = tmp_path / "checkout"
    for arguments in (
        ["init", "--quiet", "--initial-branch", "fix/a,b", project],
        ["-C", project, "remote", "add", "origin", "https://dana:hunter2@git.example.com/acme/shop.git"],
    ):
        subprocess.run(["git", *arguments], env=environment(), check=True)
    collector = collect({"processors": {"normalize": None}, "exporters": {"otlp_http": {"endpoint": backend.url}}})
    script = f"{SDK_AGENT}\n{POST % 'done'}"
    env = {"OTEL_RESOURCE_ATTRIBUTES": "team=data%20platform, host.name=ci"}
    assert execute("--endpoint", collector.url, sys.executable, "-c", script, cwd=project, env=env).stderr == ""
    collector.stop()
    keys = (names.TEAM, names.HOST, names.REPOSITORY, names.REPOSITORY_URL, names.BRANCH)
    assert backend.spans
    assert {tuple(map(record.lookup, keys)) for record in backend.spans + backend.events} == {
        ("data platform", "ci", "shop", "https://git.example.com/acme/shop", "fix/a,b")
    }


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("git@example.com:acme/shop.git", "https://example.com/acme/shop"),
        ("example.com:/srv/shop/", "https://example.com/srv/shop"),
        ("ssh://git@example.com:2222/acme/shop.git", "https://example.com/acme/shop"),
        ("https://TOKEN@example.com:8443/group/sub/shop", "https://example.com:8443/group/sub/shop"),
        ("http://me:p/a#s@s://x@example.com/shop.git?access_token=TOKEN", "http://example.com/shop"),
        ("/home/dana/shop", ""),
        ("../shop", ""),
        ("file:///home/dana/shop", ""),
    ],
)
def test_a_remote_loses_its_credentials(remote, url):
    assert repository_url(remote) == url


def test_windows_is_refused_in_a_sentence():
    program = (
        "import sys; sys.modules['fcntl'] = None; from agentcol.collector.cli.main import main;"
        "sys.platform = 'win32'; main(['run'])"
    )
    done = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stderr.partition(";")[0]) == (1, "Error: Windows is not supported")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exec", "--require", "completed", "true"], "--require needs --config"),
        (["exec", "--endpoint", "grpc://host:4317", "true"], "HTTP address"),
        (["exec", "--endpoint", "http://host:port", "true"], "--endpoint"),
        (["exec", "--run", "a\nb", "true"], "printable"),
        (["setup", "emacs"], "claude-code"),
    ],
)
def test_wrong_usage_is_explained(arguments, message):
    result = CliRunner().invoke(main, arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("host", "environ", "expected"),
    [
        ("127.0.0.1", {"http_proxy": "proxy.example.org"}, "127.0.0.1"),
        ("localhost", {"ALL_PROXY": "proxy.example.org", "NO_PROXY": ".corp, localhost"}, ".corp,localhost"),
        ("127.0.0.1", {"HTTP_PROXY": "proxy.example.org", "no_proxy": "*"}, "*"),
        ("127.0.0.1", {}, None),
        ("gateway.example.org", {"http_proxy": "proxy.example.org"}, None),
    ],
)
def test_telemetry_for_loopback_goes_through_no_proxy(host, environ, expected):
    variables = run_variables(Connection(f"http://{host}:4318", "bot", "r"), environ)
    assert variables.get("no_proxy") == variables.get("NO_PROXY") == expected
