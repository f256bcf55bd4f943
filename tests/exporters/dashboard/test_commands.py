import csv
import io
import json
import time
from pathlib import Path

import pytest

from agentcol.collector.model.times import DAY, HOUR
from support.backend import eventually
from support.collector import InProcess
from support.dashboard import Visitor, configuration, finished, looping
from support.history import NOON, agentcol, answer, step, tool, zone
from support.stored import restore

TOKEN = "a-token-of-some-length"


def test_with_no_options_it_shows_a_months_spend_by_day_and_model(history, tmp_path):
    now = time.time_ns()
    history.add(step(at=now, model="large", input=1200, output=30, cost=1.5), step(at=now, model="large", input=5))
    history.add(step(at=now, model="odd\x1b[2J", input=1), step(at=now - 31 * DAY, model="old"), tool("ls", at=now))
    lines = [line.split() for line in agentcol(tmp_path, "report").stdout.splitlines()]
    assert [line[1:] for line in lines[:3]] == [
        ["MODEL", "COST", "CALLS", "ERRORS", "INPUT", "CACHED", "OUTPUT", "TIME"],
        ["large", "≥", "$1.5000", "2", "0", "1,205", "0", "30", "2.0s"],
        ["odd\N{REPLACEMENT CHARACTER}[2J", "?", "1", "0", "1", "0", "0", "1.0s"],
    ]
    assert lines[3][:4] == ["Total", "≥", "$1.5000", "3"]
    first = answer(tmp_path, "report", "--by", "Model, team")[0]
    expected = {"model": "large", "team": None, "cost_usd": 1.5, "cost_partial": True, "input_tokens": 1205}
    assert first.items() >= (expected | {"output_tokens": 30, "calls": 2, "errors": 0}).items()


@pytest.mark.parametrize(
    ("options", "days"),
    [
        ("--since 2026-03-10 --until 2026-03-11", [10, 11]),
        ("--since 2026/3/11", [11, 12]),
        ("--until 2026-03-09T20:00", [8]),
        ("--until 2026-03-09T20:00Z", [8, 9]),
        ("--month 2026-03", [8, 9, 10, 11, 12]),
        ("--week 2026-03-11", [9, 10, 11, 12]),
        ("--day 2026-03-09", [9]),
        ("--since all --team a --team c", [8, 10, 11]),
    ],
)
def test_times_are_local_and_a_date_is_included_whole(history, tmp_path, options, days):
    with zone("JST-9"):
        history.add(*(step(at=NOON + (n - 2) * DAY + HOUR, team="abc"[n % 3]) for n in range(5)))
        assert [int(row["day"][-2:]) for row in answer(tmp_path, "report", "--by", "day", *options.split())] == days


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("report --by modle", "did you mean `model`"),
        ("report --since 30", "such as 30d"),
        ("report --since 01/02/2026", "year first"),
        ("report --since 0001-01-01 --until 9999-12-31", "expected a duration"),
        ("report --since 1d --until 2d", "not later"),
        (f"search {'x' * 501}", "at most 500"),
        ("forget", "--user USER or --session ID"),
    ],
    ids=range(7),
)
def test_a_bad_option_is_named(tmp_path, options, message):
    result = agentcol(tmp_path, *options.split())
    assert result.exit_code == 2 and message in result.stderr


def test_a_csv_cell_is_never_a_formula(history, tmp_path):
    names = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", 'a,"=1\n=2']
    history.add(*(step(agent=name, cost=1e-7) for name in names))
    text = agentcol(tmp_path, "report", "--by", "agent", "--since", "all", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    assert {row["agent"] for row in rows} == {*(f"'{name}" for name in names[:-1]), names[-1]}
    assert {row["cost_usd"] for row in rows} == {"0.0000001"}


def test_without_a_file_it_says_how_to_begin_and_makes_none(tmp_path):
    assert "agentcol import" in agentcol(tmp_path / "data", "report").stdout
    assert answer(tmp_path / "data", "report", "--user", "dana") == answer(tmp_path / "data", "search", "x") == []
    assert not (tmp_path / "data").exists()
    (tmp_path / "dashboard.db").write_bytes(b"no database" * 100)
    result = agentcol(tmp_path, "report")
    assert result.exit_code == 1 and "not a database" in result.stderr


def test_a_report_migrates_the_first_releases_file_and_needs_none_of_the_collectors_secrets(tmp_path):
    restore(Path(__file__).parents[2] / "stored" / "0.1.0", tmp_path)
    (config := tmp_path / "gateway.yaml").write_text("""
        exporters:
          dashboard:
            endpoint: 0.0.0.0:4319
            allowed_hosts: [agents.example.com]
            token: ${env:UNSET}
            tls: {cert_file: cert.pem, key_pem: "${env:UNSET}"}
          otlp_http: {endpoint: "${env:UNSET}"}
        service: {pseudonym_key: "${env:UNSET}", pipelines: {all: {exporters: [otlp_http, dashboard]}}}
    """)
    [row] = answer(tmp_path / "data", "report", "-c", config, "--by", "agent", "--agent", "bot", "--since", "all")
    assert (row["cost_usd"], row["input_tokens"]) == (0.25, 100)
    assert (
        "https://agents.example.com:4319/trace?id="
        in agentcol(tmp_path / "data", "search", "-c", config, "nothing").stdout
    )


def test_a_report_names_the_people_of_a_gateways_tokens_and_stores_no_name(tmp_path):
    (tokens := tmp_path / "tokens").write_text(f'{TOKEN} name="Mara Quill" team=data\n')
    http = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
    config = {
        "extensions": {"bearertokenauth": {"filename": str(tokens)}},
        "receivers": {"otlp": {"protocols": {"http": http}}},
    }
    with InProcess(configuration() | config, tmp_path / "data") as collector:
        visitor = Visitor(collector)
        collector.post("/v1/events", json.dumps(finished()), headers={"Authorization": f"Bearer {TOKEN}"})
        eventually(lambda: answer(tmp_path / "data", "report"))
        served = json.loads(visitor.request("/api/v1/report?by=team,user&user=mara+quill").body)
    assert served == answer(tmp_path / "data", "report", "--by", "team,user", "--user", "Mara Quill")
    assert [(row["team"], row["user"], row["user_id"][:6], row["cost_usd"]) for row in served] == [
        ("data", "Mara Quill", "[user:", 1.5)
    ]
    assert b"Mara" not in visitor.exporter.path.read_bytes()


def test_the_api_gives_what_the_commands_do_under_the_dashboards_rules(dashboard):
    visitor = dashboard(token=TOKEN)
    visitor.send(looping(prompt="Ask dana@example.org") + finished())
    data = visitor.exporter.path.parent
    eventually(lambda: len(answer(data, "report", "--by", "agent")) == 2)
    visitor.settle()

    def get(path, status=200, headers=None):
        response = visitor.request(f"/api/v1/{path}", headers or {"Authorization": f"Bearer {TOKEN}"})
        assert response.status == status, response.body
        return json.loads(response.body) if response.body.startswith((b"[", b"{")) else response.html

    assert get("report?by=model") == answer(data, "report", "--by", "model")
    assert [(row["model"], row["cost_usd"]) for row in get("report?by=model&agent=fixer")] == [("small-model", 0.25)]
    assert get("report?by=tool&format=csv").splitlines()[1].startswith("pytest,0,0,0,6,")
    [tag] = {hit["excerpt"].split()[1] for hit in answer(data, "search", "ask", "--agent", "fixer")}
    assert tag.startswith("[email:") and {hit["run"] for hit in get(f"search?q={tag}")} == {"r-1"}
    assert visitor.request(get("search?q=notes")[0]["url"], {"Authorization": f"Bearer {TOKEN}"}).status == 200
    assert [(run["run"], run["calls"]) for run in get("runs?state=stuck")] == [("r-1", 7)]
    assert {(each["session"], each["cost_usd"]) for each in get("sessions")} == {("r-1", 0.25), ("r-2", 1.5)}
    assert len(get("sessions?limit=1&offset=1")) == 1
    for path in ("report?by=x", "report?modle=a", "runs?state=x", "search?limit=-1", "report?since=x"):
        assert get(path, 400)["error"]
    assert get("nothing", 404)["error"] and get("report", 401, {"Authorization": "Bearer wrong"})["error"]
    get("report", 403, {"Authorization": f"Bearer {TOKEN}", "Host": "other.example"})
    assert visitor.request("/api/v1/report", {"Authorization": f"Bearer {TOKEN}"}, b"x").status == 405
