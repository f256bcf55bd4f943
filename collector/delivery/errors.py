"""Permanent errors that the sender can do something about."""

from ..plugins.components import PermanentError


class TooLargeError(PermanentError):
    """Smaller requests may pass."""


class UnsupportedSignalError(PermanentError):
    """The backend has no place for this signal."""
