"""What both protocols do with a request: admit it, bound its memory, store it, and count the result."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from google.protobuf.message import DecodeError, Message

from ...agents.stamps import stamp_batch
from ...model.batch import Batch
from ...model.otlp.cutting import TooLargeError
from ...model.otlp.protobuf import LAYOUTS
from ...model.records import Signal
from ...model.slices import is_one_slice
from ...network.auth import Authenticator
from ...plugins.components import Context, Intake, OverloadedError
from ...plugins.stats import Stat
from ..submit import Outcome, submit, submit_slices, without_position
from .activity import SUPERVISOR_HEADER, Activity
from .bodies import SMALL
from .refusal import Reason, RefusalError

_REASONS_TOLD = 3


class Caller:
    """The sender of one request. Raises `RefusalError` unless it is admitted."""

    def __init__(self, authenticator: Authenticator[Any] | None, headers: Mapping[str, str]) -> None:
        if authenticator is not None and not authenticator.admits(headers):
            raise RefusalError(Reason.UNAUTHENTICATED, "the token is missing or wrong")
        self._authenticator = authenticator
        self._headers = headers
        self.stamp: Mapping[str, str] = authenticator.stamp(headers) if authenticator else {}
        self.is_supervisor = SUPERVISOR_HEADER in headers

    def note(self, outcome: Outcome) -> None:
        if self._authenticator and outcome.accepted:
            self._authenticator.note_telemetry(self._headers)


class Gate:
    def __init__(self, intake: Intake, context: Context, max_bytes_in_flight: int) -> None:
        self.context = context
        self.activity = Activity()
        self._intake = intake
        self._limit = max_bytes_in_flight
        self._in_flight = 0

    @contextmanager
    def reservation(self) -> Generator[Callable[[int], None]]:
        """Gives a function to call with the request's size so far. A request that is alone always fits."""
        held = 0

        def hold(size: int) -> None:
            nonlocal held
            others = self._in_flight - held
            if others and others + size > self._limit:
                raise RefusalError(Reason.OVERLOADED, "more is arriving at once than `max_bytes_in_flight` allows")
            self._in_flight, held = others + size, size

        try:
            yield hold
        finally:
            self._in_flight -= held

    async def store(self, decode: Callable[[bytes], Iterator[Batch]], body: bytes, caller: Caller) -> Outcome:
        def batches(body: bytes) -> Iterator[Batch]:
            """Of a large body, this runs on another thread."""
            for batch in decode(body):
                batch.size = batch.size or len(body)
                if not caller.is_supervisor:
                    self.activity.note(batch)
                if caller.stamp:
                    stamp_batch(batch, caller.stamp, self.context.hasher)
                yield batch

        is_large, decoded = len(body) > SMALL, batches(body)
        del body  # It is freed once it has been decoded, if the caller lets go of it too.
        try:
            if is_large:
                outcome = await submit_slices(decoded, self._intake, self.context)
            elif not is_one_slice(batch := next(decoded)):
                outcome = await submit_slices(iter([batch]), self._intake, self.context)
            else:
                outcome = await submit(batch, self._intake, self.context)
            caller.note(outcome)
            return outcome
        except TooLargeError as error:
            raise RefusalError(Reason.TOO_LARGE, str(error)) from None
        except DecodeError as error:
            raise RefusalError(Reason.UNDECODABLE, str(error)) from None
        except OverloadedError as error:
            raise RefusalError(Reason.NOT_STORED, str(error) or "the queue is full") from None
        except RefusalError:
            raise
        except Exception as error:
            self.context.stats.fault(self.context.id, error)
            raise RefusalError(Reason.FAILED, "the collector failed on this request; see its log") from None

    def report(self, refusal: RefusalError) -> None:
        if refusal.reason is Reason.NOT_STORED:
            return  # The intake has counted it, under its cause.
        self.context.stats.count(Stat.REFUSED, receiver=self.context.id, reason=refusal.reason.label)
        self.context.stats.problem(self.context.id, f"refused a request: {without_position(str(refusal))}")


def export_response(signal: Signal, outcome: Outcome) -> Message:
    layout = LAYOUTS[signal]
    if not outcome.rejections:
        return layout.response()
    message = "; ".join(rejection.reason for rejection in outcome.rejections[:_REASONS_TOLD])
    fields = {"partial_success": {layout.rejected: outcome.rejected, "error_message": message}}
    return layout.response(**fields)
