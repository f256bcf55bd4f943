"""A documented import path. The code is in `plugins/stats.py`."""

from .plugins.stats import *  # noqa: F403
