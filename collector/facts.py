"""A documented import path. The code is in `agents/facts.py`."""

from .agents.facts import *  # noqa: F403
