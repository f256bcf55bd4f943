"""Bringing a processor's stored state up to date, at the start."""

from typing import Any

from ..plugins.components import Processor, StartError, Step
from ..plugins.state import HEADER, Header
from .storage.database import is_storage_failure
from .storage.versions import NewerFormatError, check_version


def migrate(processor: Processor[Any], step: Step) -> None:
    """All or nothing. Raises `StartError`, since going on would lose what the processor holds."""
    id, state = processor.context.id, step.state
    header = state.get(HEADER, Header)
    version = header.version if header else 1
    state.discard()
    if version == processor.state_version:
        return
    try:
        check_version(f"`{id}` state", version, processor.state_version)
        with state.attempt():
            state.put(HEADER, Header(processor.state_version, step.clock, step.now))
            if state.keys(limit=1):
                processor.migrate(version, step)
    except NewerFormatError as error:
        raise StartError(f"cannot use the data directory: {error}") from None
    except Exception as error:
        processor.context.stats.fault(id, error)
        cause = error if is_storage_failure(error) else type(error).__name__
        raise StartError(f"`{id}` cannot migrate its state, which is unchanged: {cause}") from None
