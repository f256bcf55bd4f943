import os
import socket
from pathlib import Path

import pytest

from support.browser import page, tab  # noqa: F401


@pytest.fixture(autouse=True)
def isolated():
    if [name for _, name in socket.if_nameindex() if name != "lo"] or not Path("/etc/isolated").exists():
        pytest.fail("real clients run only in namespaces of their own: use `make interop-clients`")


@pytest.fixture
def empty_environment(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    return {"PATH": os.defpath, "HOME": str(home)}
