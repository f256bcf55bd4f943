"""A documented import path. The code is in `model/batch.py`."""

from .model.batch import *  # noqa: F403
