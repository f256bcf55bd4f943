"""A documented import path. The code is in `model/records.py`."""

from .model.records import *  # noqa: F403
