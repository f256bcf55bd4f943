"""A documented import path. The code is in `agents/names.py`."""

from .agents.names import *  # noqa: F403
