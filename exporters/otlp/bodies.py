"""What the body of an HTTP answer says. Beside OTLP's forms, real backends and proxies send JSON, text and pages."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet
from google.rpc.status_pb2 import Status

from ...collector.model.otlp.protobuf import LAYOUTS
from ...collector.model.records import Signal

_ACKNOWLEDGEMENT = re.compile(rb"\W*(?:ok|accepted|created|success(?:ful)?|received)\W*", re.IGNORECASE)
_TITLE = re.compile(r"<title[^<>]*>([^<]*)", re.IGNORECASE)
_TAG = re.compile(r"<[^<>]*>")
_LAST_LIKELY_FIELD = 15
_ERROR_KEYS = ("error", "errors")


class Form(Enum):
    OTLP = auto()
    ACKNOWLEDGEMENT = auto()
    """In the backend's own words: `OK`, or a JSON object that reports no error."""
    OTHER = auto()


@dataclass(frozen=True, slots=True)
class Success:
    form: Form
    rejected: int = 0
    message: str = ""


def read_success(signal: Signal, body: bytes) -> Success:
    """The body alone decides, since backends give empty and OTLP bodies any content type."""
    layout = LAYOUTS[signal]
    response: Any = layout.response()
    if (fields := _json_object(body)) is not None:
        with suppress(json_format.ParseError, RecursionError):
            json_format.ParseDict(fields, response, ignore_unknown_fields=True)
        if fields and fields.keys().isdisjoint(("partialSuccess", "partial_success")):
            return Success(Form.OTHER if any(map(fields.get, _ERROR_KEYS)) else Form.ACKNOWLEDGEMENT)
    elif _ACKNOWLEDGEMENT.fullmatch(body):
        return Success(Form.ACKNOWLEDGEMENT)
    elif body.strip():
        try:
            response.ParseFromString(body)
        except DecodeError:
            return Success(Form.OTHER)
        # Text and files now and then parse as unknown fields. Those of a later OTLP would have low numbers.
        unknown = [field.field_number for field in UnknownFieldSet(response)]
        if unknown and (max(unknown) > _LAST_LIKELY_FIELD or _is_text(body)):
            return Success(Form.OTHER)
    return Success(
        Form.OTLP, getattr(response.partial_success, layout.rejected), response.partial_success.error_message
    )


def read_reason(body: bytes) -> str:
    """The part that is meant for a person."""
    with suppress(DecodeError):
        if (status := Status.FromString(body)).message:
            return status.message
    if isinstance(message := (_json_object(body) or {}).get("message"), str):
        return message
    text = body.decode(errors="replace")
    if is_page(body):
        title = _TITLE.search(text)
        return html.unescape(title[1] if title else _TAG.sub(" ", text))
    return text if _is_text(body) else ""


def is_page(body: bytes) -> bool:
    return body.decode("utf-8-sig", errors="replace").lstrip().startswith("<")


def _is_text(body: bytes) -> bool:
    return "".join(body.decode(errors="replace").split()).isprintable()


def _json_object(body: bytes) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
