"""The Gemini API's replies."""

from collections.abc import Iterable

from .....collector.model.attributes import Value
from ...values import as_list, as_object, as_text, dig


def joined(contents: Iterable[Value]) -> list[dict[str, Value]]:
    """The parts of a streamed reply, with each run of text or of thought as one."""
    runs: list[tuple[dict[str, Value], list[str]]] = []
    for content in contents:
        for part in map(as_object, as_list(dig(content, "parts"))):
            text = as_text(part.get("text"))
            if text and runs and runs[-1][1] and runs[-1][0].get("thought") == part.get("thought"):
                runs[-1][1].append(text)
            elif text or "text" not in part:
                runs.append((dict(part), [text] if text else []))
    return [part | {"text": "".join(texts)} if texts else part for part, texts in runs]


def is_answer(parts: list[dict[str, Value]]) -> bool:
    """Whether a reply speaks to the user and asks for no tool. The client asks again after an empty one."""
    spoken = any(part.get("text") and not part.get("thought") for part in parts)
    return spoken and not any("functionCall" in part for part in parts)
