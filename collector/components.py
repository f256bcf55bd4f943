"""A documented import path. The code is in `plugins/components.py`."""

from .plugins.components import *  # noqa: F403
