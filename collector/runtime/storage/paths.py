"""Where agentcol keeps its state, and paths as users write them."""

import os
from pathlib import Path

import platformdirs


def user_path(text: str) -> Path:
    """As in a shell, a `~` that names no home stays as it is. `Path.expanduser` raises there."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def data_dir() -> Path:
    """It may not exist yet."""
    chosen = os.environ.get("AGENTCOL_DATA_DIR")
    return user_path(chosen) if chosen else platformdirs.user_data_path("agentcol", appauthor=False)
