"""Cutting plain text."""

import re

NOTE = re.compile(rb"\[truncated (?:(\d{1,12}) items?, )?(\d{1,12}) bytes\]")

_SHORTEST_BLOB = 512
_STRIDE = 8
_IN_A_BLOB = bytes(bool(re.match(rb"[A-Za-z0-9+/\r\n\\]", bytes([byte]))) for byte in range(256))
_BASE64 = re.compile(
    r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}+(?:\r?\n[A-Za-z0-9+/]{60,}+)*+(?:\r?\n[A-Za-z0-9+/]++(?==))?={0,2}"
)


def note(size: int, items: int = 0) -> str:
    """What stands where something was cut."""
    return f"[truncated {items} item{'s' * (items > 1)}, {size} bytes]" if items else f"[truncated {size} bytes]"


def noted_bytes(data: bytes) -> int:
    """What the notes of an earlier cut stand for, beyond their own length. A note that replaces them counts it too."""
    if b"[truncated " not in data:
        return 0
    return sum(max(int(earlier[2]) - len(earlier[0]), 0) for earlier in NOTE.finditer(data))


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def cut_text(data: bytes, limit: int) -> str | None:
    """The head and the tail, in whole characters. None if not even the note fits."""
    if len(data) <= limit:
        return data.decode()
    room = limit - len(note(len(data) + (noted := noted_bytes(data))))
    if room < 0:
        return None
    head = data[: room - room // 3].decode(errors="ignore")
    tail = data[len(data) - room // 3 :].decode(errors="ignore")
    start, end = byte_length(head), len(data) - byte_length(tail)
    return head + note(end - start + (noted and noted_bytes(data[start:end]))) + tail


def may_hold_blob(text: str | bytes) -> bool:
    """Looks at a sample of the characters only, since nearly all text holds none."""
    sample = text[::_STRIDE] if isinstance(text, bytes) else text[::_STRIDE].encode("ascii", "replace")
    return b"\1" * (_SHORTEST_BLOB // _STRIDE - 1) in sample.translate(_IN_A_BLOB)


def without_blobs(text: str) -> str:
    """A part of an image is of no use, so base64 goes whole."""
    return _BASE64.sub(_blob_note, text) if may_hold_blob(text) else text


def _blob_note(match: re.Match[str]) -> str:
    run = match[0]
    if len(run) < _SHORTEST_BLOB:
        return run
    is_declared = match.string.endswith("base64,", 0, match.start())
    sample = run[:_SHORTEST_BLOB]
    is_varied = len(set(sample)) > 16 and not (sample.islower() or sample.isupper())
    return note(len(run)) if is_declared or is_varied else run
