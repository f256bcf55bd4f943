"""A wheel, installed outside the checkout. Dependencies are borrowed from the tests' environment, so no index is asked.

tests/interop/install has the same with pip, pipx and uv, from git, and on other versions.
"""

import json
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest
import yaml

from support.installed import assert_it_does_its_job, copy_sources
from support.shipped import ROOT, on_free_ports

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet")


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = tmp_path_factory.mktemp("install")
    sources = copy_sources(place / "sources"), shutil.copytree(ROOT / "examples/own-adapter", place / "adapter")
    run(*PIP, "wheel", "--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", place, *sources)
    venv.create(place / "venv", symlinks=True)
    run(
        *PIP,
        "--python",
        place / "venv/bin/python",
        "install",
        "--no-compile",
        "--no-index",
        "--no-deps",
        *place.glob("*.whl"),
    )
    (packages,) = place.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if path.endswith("-packages")))
    return place


def test_from_a_wheel(place, backend, tmp_path):
    (wheel,) = place.glob("agentcol-*.whl")
    packed = {name.removeprefix("agentcol/") for name in zipfile.ZipFile(wheel).namelist()}
    sources = copy_sources(tmp_path / "sources")
    assert {str(path.relative_to(sources)) for path in sources.glob("*/**/*") if path.is_file()} - packed == set()

    where = run(place / "venv/bin/python", "-c", "import agentcol.config as c; print(c.__file__)", cwd=tmp_path)
    assert where.startswith(str(place))

    agentcol = place / "venv/bin/agentcol"
    run(agentcol, "validate", cwd=tmp_path)
    (default,) = place.glob("venv/lib/*/site-packages/agentcol/config/default.yaml")
    (tmp_path / "free-ports.yaml").write_text(yaml.safe_dump(on_free_ports(default.read_text()), sort_keys=False))
    assert_it_does_its_job([agentcol, "run", "--config", "free-ports.yaml"], tmp_path, backend)

    # The example of an adapter in a package of its own.
    lines = run(agentcol, "replay", ROOT / "examples/own-adapter/spindle.jsonl", cwd=tmp_path).splitlines()
    resources = (each for line in lines for each in json.loads(line).get("resourceSpans", ()))
    spans = [span for each in resources for scope in each["scopeSpans"] for span in scope["spans"]]
    assert sorted(span["name"] for span in spans) == [
        *("chat gpt-4o-mini", "chat gpt-4o-mini", "execute_tool send_mail", "invoke_agent night-desk")
    ]
    assert {"key": "agentcol.usage.input_tokens", "value": {"intValue": "1720"}} in spans[-1]["attributes"]
    assert "mira.okafor" not in "".join(lines)
