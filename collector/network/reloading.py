"""Certificates and tokens whose files are replaced while the collector runs."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from ..plugins.components import Context, StartError

T = TypeVar("T")


class Reloading(Generic[T]):
    """The first load raises `StartError`. When a later one fails, that is reported and the last value stays."""

    def __init__(self, load: Callable[[], T], seconds: float, context: Context) -> None:
        self._load = load
        self._seconds = seconds
        self._context = context
        self._value = load()
        self._loaded = time.monotonic()

    def current(self) -> T:
        if self._seconds and time.monotonic() - self._loaded >= self._seconds:
            self._loaded = time.monotonic()
            try:
                self._value = self._load()
            except StartError as error:
                self._context.stats.problem(self._context.id, f"{error}; the one read before stays in use")
        return self._value
