"""The manual's configurations are valid, its commands run, and its links lead somewhere."""

import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import click
import pytest
import yaml

from agentcol.collector.cli.main import main
from agentcol.collector.config.load import loads
from agentcol.collector.config.reference import reference
from agentcol.collector.config.schema import json_schema
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.records import Signal
from support.collector import Subprocess
from support.replay import replay
from support.shipped import ROOT
from support.spans import numbered

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SECTIONS = {"receivers", "processors", "exporters", "extensions", "service"}
CHAIN = ("normalize", "identity", "redact", "assemble", "findings", "truncate", "health", "metrics")
# These end by themselves and open no port. The others are only parsed here, and run by the tests of each.
SELF_CONTAINED = ("replay", "validate", "schema", "redact", "setup")
PATH = f"{Path(sys.executable).parent}:/usr/bin:/bin"


def blocks(language):
    for page in PAGES:
        text = page.read_text()
        for found in re.finditer(rf"^( *)```{language}\n(.*?)^\1```", text, re.MULTILINE | re.DOTALL):
            yield f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}", found[2]


def configurations():
    for place, text in blocks("yaml"):
        if isinstance(sections := yaml.safe_load(text), dict) and sections.keys() <= SECTIONS:
            yield pytest.param(sections, id=place)


def commands():
    typed = [(place, "\n".join(re.findall(r"^\$ (.*)", text, re.MULTILINE))) for place, text in blocks("console")]
    for place, text in (*blocks("sh"), *typed):
        for line in text.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|[|&;] |=\S* )\s*(?:\.venv/bin/)?agentcol (.*)", line):
                yield pytest.param(line.strip(), found[1], id=place)


def whole(sections):
    """A fragment, in a pipeline with the default chain."""
    sections = {"receivers": {"otlp": None}, "exporters": {"debug": None}} | sections
    service = sections["service"] = sections.get("service") or {}
    if "pipelines" not in service:
        sections["processors"] = dict.fromkeys(CHAIN) | sections.get("processors", {})
        service["pipelines"] = {
            "agents": {key: list(sections[key]) for key in ("receivers", "processors", "exporters")}
        }
    service.setdefault("extensions", list(sections.get("extensions", ())))
    return yaml.safe_dump(sections, sort_keys=False)


@pytest.mark.parametrize("sections", list(configurations()))
def test_a_configuration_is_valid(sections, monkeypatch, tmp_path):
    text = whole(sections)
    for name in re.findall(r"\$\{env:(\w+)\}", text):
        monkeypatch.setenv(name, "http://127.0.0.1:9" if name.endswith(("ENDPOINT", "URL")) else "x" * 32)
    (tmp_path / "secret").write_text("x" * 32)
    assert loads(re.sub(r"\$\{file:[^}]*\}", f"${{file:{tmp_path}/secret}}", text)).pipelines


@pytest.mark.parametrize(("line", "arguments"), list(commands()))
def test_a_command_works(line, arguments, tmp_path):
    lexer = shlex.shlex(arguments, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for word in lexer:
        if word[:1] in "|&;<>":
            break
        words.append(word)
    name, *options = words
    command = main.get_command(None, name)
    assert command, name
    command.make_parser(click.Context(command, **command.context_settings)).parse_args(list(options))

    for folder in ("config", "examples", "tests", "deploy"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    files = [word for word in options if re.fullmatch(r"[\w./-]+\.(?:yaml|jsonl?|txt|log|gz)", word)]
    assert [
        word for word in files if word.startswith(("config/", "examples/", "tests/")) and not (ROOT / word).exists()
    ] == []
    of_the_reader = any(not (ROOT / word).exists() for word in files) or "--to" in options
    if (
        name in SELF_CONTAINED
        and not of_the_reader
        and shutil.which(line.split()[0].replace(".venv/bin/", ""), path=PATH)
    ):
        environment = {"PATH": PATH, "HOME": str(tmp_path), "AGENTCOL_CLAUDE_MANAGED_DIR": str(tmp_path)}
        line = line.replace(".venv/bin/", "")
        done = subprocess.run(
            ["bash", "-c", line], cwd=tmp_path, env=environment, capture_output=True, text=True, input=""
        )
        assert done.returncode == 0, done.stderr


def test_the_components_on_the_architecture_page_work(tmp_path):
    folder = tmp_path / "own-1.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Name: own\nVersion: 1\n")
    points = "[agentcol.processors]\nstamp = own:Stamp\n[agentcol.exporters]\nspool = own:Spool\n"
    (folder / "entry_points.txt").write_text(points)
    (tmp_path / "own.py").write_text("".join(text for place, text in blocks("python") if "architecture" in place))
    config = {"processors": {"stamp": {"region": "south"}}, "exporters": {"spool": {"folder": str(tmp_path)}}}
    with Subprocess(config, tmp_path / "collector", env={"PYTHONPATH": str(tmp_path)}) as collector:
        assert collector.post("/v1/traces", numbered([1])).status == 200
    (written,) = tmp_path.glob("*.traces.pb")
    assert decode(Signal.TRACES, written.read_bytes()).spans[0].attributes.text("cloud.region") == "south"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_readmes_false_success_fails_the_job(tmp_path):
    [shown] = [text.splitlines() for place, text in blocks("console") if "README" in place and "--check" in text]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unused.getsockname()[1]}"
        environment = {"PATH": PATH, "HOME": str(tmp_path), "AGENTCOL_ENDPOINT": endpoint}
        done = subprocess.run(
            ["bash", "-c", shown[0][2:]], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
    assert done.returncode == 3
    assert done.stderr.splitlines()[-1].split()[3:] == shown[-1].split()[3:]


def described_keys(schema):
    if isinstance(schema, dict):
        for key, value in schema.get("properties", {}).items():
            yield key, value.get("description", "")
    for child in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        yield from described_keys(child)


def test_the_reference_is_what_make_docs_writes():
    assert (ROOT / "docs/configuration-reference.md").read_text("utf-8") == reference(), "run `make docs`"


def test_the_reference_has_every_key_of_the_schema(tmp_path):
    text = reference()
    entries = re.findall(r"^ *- `(\w+)[:`](.*)", text, re.MULTILINE)
    ignored = re.findall(r"`(\w+)`", "".join(re.findall("Accepted but ignored: .*", text)))
    keys = {(key, " ".join(meaning.split())) for key, meaning in described_keys(json_schema()["$defs"])}
    assert len(keys) > 300
    missing = [
        key
        for key, meaning in keys
        if not any(key == name and line.endswith(meaning) for name, line in entries)
        and not (key in ignored and "no effect" in meaning.lower())
    ]
    assert missing == []

    (page := tmp_path / "reference.md").write_text(text)
    assert set(re.findall(r"\]\(#(.*?)\)", text)) <= anchors(page)
    groups = re.findall("^### .* keys$", text, re.MULTILINE)
    assert len(groups) == len(set(groups))


def test_the_adapter_on_the_architecture_page_joins_a_call(monkeypatch):
    page = {}
    exec("".join(text for place, text in blocks("python") if "architecture" in place), page)
    point = SimpleNamespace(load=lambda: page["Bobbin"])
    monkeypatch.setattr("agentcol.processors.normalize.processor.available", lambda _: {"bobbin": point})

    def event(second, **fields):
        pairs = [{"key": k, "value": {"stringValue": v}} for k, v in {"session": "s", "call": "c", **fields}.items()]
        records = [{"timeUnixNano": str((1_800_000_000 + second) * 10**9), "attributes": pairs}]
        return {"resourceLogs": [{"scopeLogs": [{"scope": {"name": "bobbin"}, "logRecords": records}]}]}

    end = event(90, stage="end", output="3 files", error="slow")
    [call] = replay([event(0, stage="start", tool="ls", input="src"), end, end]).of("execute_tool")
    assert (call.name, call.end - call.start, call.failed) == ("execute_tool ls", 90 * 10**9, True)
    assert (call["gen_ai.tool.call.arguments"], call["gen_ai.tool.call.result"]) == ("src", "3 files")
