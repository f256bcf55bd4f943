"""Failures that the sender can do something about. What the backend itself said is attached as a note."""

from ..plugins.components import PermanentError, RetryableError


class TooLargeError(PermanentError):
    """Smaller requests may pass."""


class UnsupportedSignalError(PermanentError):
    """The backend has no place for this signal."""


class PartlyRejectedError(PermanentError):
    """The backend took the rest of the request."""

    def __init__(self, rejected: int) -> None:
        super().__init__("the backend rejected them")
        self.rejected = rejected


class ExhaustedError(RetryableError):
    """Either a quota is spent or the request is too large, and the backend does not say which."""


class MisconfiguredError(RetryableError):
    """The data is sound, but nothing will pass until someone mends the credentials or the address."""


def backend_words(error: Exception) -> str:
    return "; ".join(getattr(error, "__notes__", ()))
