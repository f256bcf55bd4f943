"""Hands each message to the pipelines, and moves on only once they have stored it."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from ...model.batch import Batch
from ...model.otlp.cutting import TooLargeError
from ...model.records import Signal
from ...network.kafka import needing_the_extra
from ...plugins.components import Context, OverloadedError, Receiver
from ...plugins.stats import Stat
from ..otlp.bodies import from_json, from_protobuf
from ..otlp.refusal import Reason, RefusalError
from ..submit import submit_slices, without_position
from .config import KafkaReceiverConfig

if TYPE_CHECKING:
    from .reader import Reader, Received

_PAUSE_SECONDS = 1
_GRACE_SECONDS = 5


class KafkaReceiver(Receiver[KafkaReceiverConfig]):
    """Reads OTLP from Kafka topics. It needs the extra `kafka`."""

    Config = KafkaReceiverConfig

    def __init__(self, config: KafkaReceiverConfig, context: Context) -> None:
        super().__init__(config, context)
        self._stopping = asyncio.Event()
        self._readers: dict[Signal, Reader] = {}
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        with needing_the_extra():
            from .reader import Reader
        say = partial(self.context.stats.problem, self.context.id)
        # Only the signals that a pipeline takes. The topics of the others may be for another member of the group.
        self._readers = {signal: Reader(self.config, signal, say) for signal in self.signals}
        await asyncio.gather(*(reader.subscribe() for reader in self._readers.values()))
        self._tasks = [asyncio.create_task(self._follow(*each)) for each in self._readers.items()]

    async def stop(self) -> None:
        self._stopping.set()
        tasks, readers, self._tasks, self._readers = self._tasks, self._readers, [], {}
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*tasks), _GRACE_SECONDS)
        await asyncio.gather(*(reader.close() for reader in readers.values()))

    def describe(self) -> list[str]:
        config = self.config
        topics = ", ".join(name for signal in Signal if signal in self.signals for name in config.topics_of(signal))
        return [f"Kafka topics {topics} on {', '.join(config.brokers)}, in the group {config.group_id}"]

    async def _follow(self, signal: Signal, reader: "Reader") -> None:
        while not self._stopping.is_set():
            if (message := await reader.next()) is None:
                continue
            try:
                await self._store(signal, message)
            except OverloadedError:
                # It is read again, and not kept here, since the group expels a member that stops reading.
                await reader.put_back(message)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), _PAUSE_SECONDS)
            else:
                reader.settle(message)

    async def _store(self, signal: Signal, message: "Received") -> None:
        """Raises `OverloadedError`. Any other failure would come again for ever, and hold up the partition."""
        try:
            await submit_slices(self._batches(signal, message), self.intake, self.context)
        except OverloadedError:
            raise
        except (DecodeError, RefusalError) as error:
            self._skip(message, Reason.UNDECODABLE, f"it is not {self.config.source(signal).encoding}: {error}")
        except TooLargeError as error:
            self._skip(message, Reason.TOO_LARGE, str(error))
        except Exception as error:
            self.context.stats.fault(self.context.id, error)
            self._skip(message, Reason.FAILED, "the collector failed on it")

    def _batches(self, signal: Signal, message: "Received") -> Iterator[Batch]:
        decode = from_json if self.config.source(signal).encoding == "otlp_json" else from_protobuf
        wanted = self.config.header_extraction
        names = wanted.headers if wanted.extract_headers else ()
        attributes = {f"kafka.header.{name}": message.headers[name] for name in names if name in message.headers}
        for batch in decode(signal, message.value):
            for resource in {record.resource for record in batch.records()} if attributes else ():
                resource.attributes.update(attributes)
            yield batch

    def _skip(self, message: "Received", reason: Reason, why: str) -> None:
        self.context.stats.count(Stat.REFUSED, receiver=self.context.id, reason=reason.label)
        self.context.stats.problem(
            self.context.id,
            f"skipped a message of the topic {message.topic}: {without_position(why)}",
            f"the latest was in partition {message.partition} at offset {message.offset}",
        )
