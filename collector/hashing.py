"""A documented import path. The code is in `agents/hashing.py`."""

from .agents.hashing import *  # noqa: F403
