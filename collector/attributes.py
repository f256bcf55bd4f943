"""A documented import path. The code is in `model/attributes.py`."""

from .model.attributes import *  # noqa: F403
