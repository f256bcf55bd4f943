"""How much personal data goes from other people's text, and how much else is harmed.

python benchmarks/personal_data.py FOLDER [--ner MODEL]

The folder holds the three sets that docs/evidence.md names, as `sentences.jsonl` (`text`, and `spans` of start, end
and kind), `support-chats.jsonl` (`id`, `messages`) and `coding-prose.jsonl` (`text`). Only their even lines are scored,
since the rules were developed on the odd ones. It exits 1 on a missed target.
"""

import argparse
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from agentcol.collector.agents import names
from agentcol.collector.agents.hashing import Hasher
from agentcol.processors.redact.config import Ner, RedactConfig
from agentcol.processors.redact.redactor import Redactor
from agentcol.processors.redact.view import PSEUDONYM
from support.redacting import build, event, run

GROUPS = {
    "names": ("PERSON",),
    "street addresses": ("STREET_ADDRESS",),
    "structured values": ("CREDIT_CARD", "PHONE_NUMBER", "EMAIL_ADDRESS", "IBAN_CODE", "US_SSN", "IP_ADDRESS"),
}
TARGETS = {"customer records": 98, "travel details kept": 100, "structured values": 92, "street addresses": 70}
TARGETS_WITH_MODEL = TARGETS | {"street addresses": 80, "names": 88, "coding prose untouched": 97}
PERSONAL = re.compile(r'(?:first_name|last_name|address1|dob)\\*": ?\\*"([^"\\]+)')
TRAVEL = re.compile(r"HAT\d{3}|\b[A-Z]{3}\b|2024-\d\d-\d\d|May \d\d?")


def held_out(path):
    return [json.loads(line) for line in path.read_text().splitlines()[1::2]]


def kept_places(text, redacted):
    kept = re.fullmatch("(?s)" + ".+?".join(f"({re.escape(part)})" for part in re.split(PSEUDONYM, redacted)), text)
    return {place for group in range(1, kept.re.groups + 1) for place in range(*kept.span(group))}


def sentences(rows, redact):
    """A value counts as removed when more than half of its letters and digits are."""
    for row in rows:
        kept = kept_places(row["text"], redact(row["text"]))
        for start, end, kind in row["spans"]:
            left = [place in kept for place in range(start, end) if row["text"][place].isalnum()]
            yield from ((group, 2 * sum(left) < len(left)) for group, kinds in GROUPS.items() if kind in kinds)


def as_attribute(message):
    if message["role"] == "tool":
        return names.TOOL_RESULT, message["content"]
    if not message["content"]:
        return names.TOOL_ARGUMENTS, message["tool_calls"][0]["function"]["arguments"]
    return names.INPUT_MESSAGES, json.dumps([{"role": message["role"], "content": message["content"]}])


def chats(rows, model):
    """Each message is a request of its own, so a mention before its value's record is counted apart."""
    processor = build("redact", json.dumps({"ner": {"model": model} if model else False}))
    for chat in rows:
        attributes = [as_attribute(message) for message in chat["messages"]]
        everywhere, so_far = set(PERSONAL.findall(json.dumps(attributes))), set()
        for key, content in attributes:
            run(processor, record := event({names.CONVERSATION_ID: chat["id"], key: content}))
            before, after = (text.replace("\\n", " ") for text in (content, record.attributes.text(key)))
            so_far.update(PERSONAL.findall(before))
            for value in everywhere:
                count, left = (len(re.findall(rf"\b{re.escape(value)}\b", text)) for text in (before, after))
                group = "customer records" if value in so_far else "mentions before the record"
                yield from ((group, number >= left) for number in range(count))
            lost = Counter(TRAVEL.findall(before)) - Counter(TRAVEL.findall(after))
            yield from (("travel details kept", n >= lost.total()) for n in range(len(TRAVEL.findall(before))))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ner", metavar="MODEL")
    folder, model = (arguments := parser.parse_args()).folder, arguments.ner
    config = RedactConfig(ner=Ner(model=model) if model else False)
    redact = Redactor(config, Hasher(b"benchmark")).redact
    labelled, talks, remarks = (held_out(folder / f"{n}.jsonl") for n in ("sentences", "support-chats", "coding-prose"))
    results = [*sentences(labelled, redact), *chats(talks, model)]
    results += [("coding prose untouched", redact(row["text"]) == row["text"]) for row in remarks]
    totals, right = Counter(group for group, _ in results), Counter(group for group, is_right in results if is_right)
    targets = TARGETS_WITH_MODEL if model else TARGETS | {"coding prose untouched": 99}
    missed = [group for group, target in targets.items() if 100 * right[group] < target * totals[group]]
    for group, total in totals.items():
        print(f"{100 * right[group] / total:6.1f}%  {group}, of {total}{'  MISSES ITS TARGET' * (group in missed)}")
    said = [
        each["content"] for chat in talks for each in chat["messages"] if each["role"] != "tool" and each["content"]
    ]
    texts = {
        "sentences": [row["text"] for row in labelled],
        "chats": said,
        "coding prose": [r["text"] for r in remarks],
    }
    for name, prose in texts.items() if model else ():
        fresh, started = Redactor(config, Hasher(b"benchmark")), time.process_time()
        for start in range(0, len(prose), 10):
            fresh.recognize([prose[start : start + 10]])
        print(f"{sum(map(len, set(prose))) / 1000 / (time.process_time() - started):6.1f} KB/s  {name}, ten at a time")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
