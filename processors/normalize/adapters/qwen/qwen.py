"""A tool call's span may overtake the log event that has its arguments, so it waits for that event."""

from .....collector.agents import names
from .....collector.agents.facts import Kind, Part, Role
from .....collector.model.records import Record
from ...adapter import Arrival
from ..mapping.adapter import Mapped


class QwenCode(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        super().normalize(record, arrival)
        for fact in record.facts:
            if fact.kind is Kind.TOOL and fact.role is Role.ADDS:
                fact.brings = Part.REPORT
            elif fact.kind is Kind.TOOL and names.TOOL_ARGUMENTS not in record.attributes:
                fact.awaits = Part.REPORT
