"""What a component's configuration struct is made of."""

import re
from typing import Any, ClassVar, Self

import msgspec

from ..model.times import SECOND, format_duration, parse_duration


class Settings(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """A section of the configuration: the one source of its defaults, validation, schema and reference page.

    Give each field a description with `Annotated[..., doc("...")]`. Raise `ValueError` in `__post_init__` for what
    types cannot say.
    """


def doc(description: str, **constraints: Any) -> msgspec.Meta:
    return msgspec.Meta(description=description, **constraints)


def ignored(why: str) -> msgspec.Meta:
    """For a key that the OpenTelemetry Collector has, and that means nothing here. Its default is None."""
    return msgspec.Meta(description=f"Accepted, and has no effect: {why}.", extra={"ignored": why})


class Scalar:
    """A field type that is read from one YAML scalar, and prints as one."""

    schema: ClassVar[dict[str, Any]] = {"type": "string"}

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError` with what was expected."""
        raise NotImplementedError


class Duration(Scalar, int):
    """Nanoseconds."""

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(parse_duration(text))

    @property
    def seconds(self) -> float:
        return self / SECOND

    def __str__(self) -> str:
        return format_duration(int(self))


_BYTE_UNITS = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3, "B": 1, "": 1}


class ByteSize(Scalar, int):
    schema: ClassVar[dict[str, Any]] = {"type": ["integer", "string"]}

    @classmethod
    def parse(cls, text: str) -> Self:
        units = {unit.lower(): size for unit, size in _BYTE_UNITS.items()}
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([a-z]*)", text.strip().lower())
        if match is None or match[2] not in units:
            raise ValueError("expected a number of bytes, such as 2048, 64KiB or 1GiB")
        return cls(float(match[1]) * units[match[2]])

    def __str__(self) -> str:
        unit = next(unit for unit in ("GiB", "MiB", "KiB", "") if self % _BYTE_UNITS[unit] == 0)
        return f"{self // _BYTE_UNITS[unit]}{unit}" if self else "0"


class Secret(Scalar):
    """Prints as a mask, so that it cannot reach a log or an error by accident."""

    def __init__(self, value: str) -> None:
        self._value = value

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(text)

    def reveal(self) -> str:
        return self._value

    def __repr__(self) -> str:
        return "[REDACTED]"
