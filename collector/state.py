"""A documented import path. The code is in `plugins/state.py`."""

from .plugins.state import *  # noqa: F403
