import os

import pytest


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home, project folder and environment. Claude Code's managed settings are in `managed`, beside it."""
    for name in os.environ.keys() - {"PATH"}:
        monkeypatch.delenv(name)
    for folder in ("home", "project"):
        (tmp_path / folder).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AGENTCOL_CLAUDE_MANAGED_DIR", str(tmp_path / "managed"))
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "home"
