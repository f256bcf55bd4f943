"""The data directory: private, and used by one collector at a time."""

import fcntl
import os
import secrets
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from ...plugins.components import StartError
from .versions import NewerFormatError, check_json_version

LOCK_FILE = "agentcol.lock"
KEY_FILE = "pseudonym-key.json"
_KEY_VERSION = 1


class _StoredKey(msgspec.Struct):
    version: int
    key: str


@contextmanager
def claim(directory: Path) -> Generator[None]:
    """Create and lock the directory. The system lifts the lock however the process ends. Raises `StartError`."""
    with ExitStack() as stack:
        try:
            create(directory)
            lock = stack.enter_context(open(directory / LOCK_FILE, "ab", opener=private))
            _lock(lock)
        except BlockingIOError:
            raise StartError(
                f"another agentcol is using the data directory {directory};"
                " stop it, or give this one its own with AGENTCOL_DATA_DIR"
            ) from None
        except OSError as error:
            cause = "it is not a directory" if isinstance(error, FileExistsError) else error.strerror
            raise StartError(
                f"cannot use the data directory {directory}: {cause}; AGENTCOL_DATA_DIR sets another"
            ) from None
        yield


def is_claimed(directory: Path) -> bool:
    """Whether a collector runs on it now."""
    try:
        with (directory / LOCK_FILE).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def pseudonym_key(directory: Path) -> str:
    """Made at first start, in a form that `service.pseudonym_key` takes too. Raises `StartError`."""
    path = directory / KEY_FILE
    try:
        if not path.exists():
            write_whole(path, msgspec.json.encode(_StoredKey(_KEY_VERSION, secrets.token_hex(32))))
        text = path.read_bytes()
        check_json_version("key", text, _KEY_VERSION)
        return msgspec.json.decode(text, type=_StoredKey).key
    except NewerFormatError as error:
        raise StartError(f"cannot use {path}: {error}") from None
    except OSError as error:
        raise StartError(f"cannot use {path}: {error.strerror}") from None
    except ValueError:
        # A new key would silently change every pseudonym, so that is left to the operator.
        raise StartError(f"{path} is damaged; restore it, or delete it to begin with new pseudonyms") from None


def private(path: str, flags: int) -> int:
    """An `opener` for files that only their owner can read."""
    return os.open(path, flags, 0o600)


def _lock(file: BinaryIO) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        time.sleep(0.1)  # `is_claimed` holds it for a moment.
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def create(directory: Path) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One that holds other things is not ours to close, and a pod's volume belongs to root. Each file is private anyway.
    if not any(directory.iterdir()):
        with suppress(PermissionError):
            directory.chmod(0o700)


def write_whole(path: Path, data: bytes) -> None:
    draft = path.with_suffix(".new")
    with open(draft, "wb", opener=private) as file:
        file.write(data + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
