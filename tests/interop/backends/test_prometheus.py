import re
import time
from urllib.parse import urlencode

import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.times import MINUTE
from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
from support.collector import Subprocess
from support.programs import TOOLS, query, serving
from support.replay import RECORDINGS, replay
from support.shipped import ROOT, on_free_ports
from support.spans import numbered
from support.truth import truth_of

PORT = 29090
URL = f"http://127.0.0.1:{PORT}"
CLAUDE, CODEX = RECORDINGS / "claude-code/edit-content.jsonl", RECORDINGS / "codex/edit-default.jsonl"
GEMINI = RECORDINGS / "gemini-cli/edit-default.jsonl"
NANOSECONDS = re.compile(r'(?<=UnixNano":)\s*"?(\d{19})"?')


@pytest.fixture(autouse=True)
def prometheus(tmp_path):
    (tmp_path / "prometheus.yml").write_text("{}")
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--web.listen-address=127.0.0.1:{PORT}"]
    with serving([TOOLS / "prometheus/prometheus", *flags, "--web.enable-otlp-receiver"], [PORT], tmp_path / "home"):
        eventually(lambda: query(PORT, "/api/v1/query?query=1"), 60)
        yield


def total(promql):
    answer = query(PORT, f"/api/v1/query?{urlencode({'query': promql})}")
    assert answer, promql
    return sum(float(series["value"][1]) for series in answer["data"]["result"])


def documented(page):
    blocks = re.findall(r"```promql\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines() if line and not line.startswith("#")]


def just_now(recording, directory):
    """Prometheus takes no point that is hours older than its newest."""
    text = recording.read_text()
    shift = time.time_ns() - MINUTE - max(map(int, NANOSECONDS.findall(text)))
    moved = directory / f"{recording.parent.name}.jsonl"
    moved.write_text(NANOSECONDS.sub(lambda found: f'"{int(found[1]) + shift}"', text))
    return moved


@pytest.fixture
def run_jobs(collect, monkeypatch, tmp_path):
    def run(*recordings, **settings):
        monkeypatch.setenv("PROMETHEUS_URL", URL)
        config = on_free_ports((ROOT / "config/prometheus.yaml").read_text())
        config["exporters"]["otlp_http/prometheus"] |= settings
        collector = collect(config, ephemeral=True)
        for recording in recordings:
            collector.play(just_now(recording, tmp_path))
        collector.stop()
        return collector

    return run


def test_a_jobs_cost_arrives_although_the_agents_deltas_are_refused(run_jobs):
    collector = run_jobs(CLAUDE, temporality="keep")
    by_team = documented("metrics.md")[0]
    assert total(by_team) == pytest.approx(replay(CLAUDE).total(names.COST))
    assert collector.stats.total(Stat.DROPPED, reason="rejected") > 0
    assert any("temporality" in problem for problem in collector.problems()), collector.problems()


def test_with_the_recipe_every_point_arrives_and_the_manuals_queries_give_the_true_figures(run_jobs):
    collector = run_jobs(CLAUDE, CODEX, GEMINI)
    assert not collector.undelivered, collector.problems()
    by_team, by_user, claude_codes_own, errors = map(total, documented("metrics.md"))
    costs = [replay(each).total(names.COST) for each in (CLAUDE, CODEX, GEMINI)]
    assert [by_team, by_user, claude_codes_own] == pytest.approx([sum(costs), sum(costs), costs[0]])
    assert errors > 0
    used = total('sum(last_over_time(codex_turn_token_usage_sum{token_type="output"}[1d]))')
    assert used == truth_of(CODEX)["output_tokens"]


def test_the_alerts_on_its_own_metrics(backend, tmp_path):
    otlp = {"protocol": "http/protobuf", "endpoint": f"{URL}/api/v1/otlp/v1/metrics"}
    readers = [{"periodic": {"interval": 200, "exporter": {"otlp": otlp}}}]
    queue = {"max_disk_size": "1kB", "when_full": "drop_oldest"}
    config = {"exporters": {"otlp_http": {"endpoint": backend.url, "sending_queue": queue}}}
    backend.stop()
    with Subprocess(config | {"service": {"telemetry": {"metrics": {"readers": readers}}}}, tmp_path) as collector:
        for number in (1, 2):
            collector.post("/v1/traces", numbered([number], "x" * 900))
        dropped, old, full = documented("operations.md")
        eventually(lambda: total(dropped) == 1 and total(full) > 0.8 and total(old.replace("600", "0")) > 0)
