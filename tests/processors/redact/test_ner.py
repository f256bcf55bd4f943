"""What `ner` reads, and how it fails. The real model is tried in `make interop`."""

import json
import sys

import pytest

from agentcol.collector.agents import names
from agentcol.collector.config.problems import ConfigError
from agentcol.collector.plugins.components import StartError
from agentcol.processors.redact import redactor
from agentcol.processors.redact.ner.recognizer import Recognizer, Scores
from support.redacting import build, event, run, span, untagged

PEOPLE = ("Ingrid", "Paolo", "Sunita")
HISTORY = [
    {"role": "system", "parts": [{"type": "text", "content": "You work for Sunita."}]},
    {"role": "user", "parts": [{"type": "text", "content": "Please greet Ingrid.\n```\nlet Sunita\n```"}]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "response": "Ingrid met Paolo."}]},
]


class ListOfNames:
    """Stands in for the model."""

    def __init__(self):
        self.ranks, self.read = {"tell": 1, "ask": 2}, []

    def score(self, sentences):
        self.read += sentences
        if any("Poison" in words for words in sentences):
            raise MemoryError
        return [[Scores(word in PEOPLE, 0) for word in words] for words in sentences]


@pytest.fixture
def model(monkeypatch):
    model = ListOfNames()
    monkeypatch.setattr(redactor, "_recognizer", lambda _: Recognizer(model))
    return model


@pytest.mark.parametrize("encode", [json.dumps, list])
@pytest.mark.parametrize(
    ("settings", "left"),
    [
        ("true", ["Paolo", "Sunita"]),
        ("{content: [tools]}", ["Sunita"]),
        ("{content: [messages, instructions]}", ["Paolo"]),
    ],
)
def test_it_reads_what_it_is_asked_to_and_a_name_goes_from_every_copy(model, settings, left, encode):
    record = span({names.INPUT_MESSAGES: encode(HISTORY)})

    run(build("redact", f"{{ner: {settings}}}"), record)

    assert [name for name in PEOPLE if name in str(record.message)] == left


def test_each_message_is_read_once_however_often_the_history_repeats_it(model):
    processor = build("redact", "{ner: true}")
    messages = [{"role": "user", "content": f"Tell Ingrid of step {turn}."} for turn in range(10)]

    for turn in range(1, 11):
        run(processor, record := span({names.INPUT_MESSAGES: json.dumps(messages[:turn])}))

    assert len(model.read) == 10
    assert untagged(record.attributes.get(names.INPUT_MESSAGES)).count("Tell [person] of") == 10


def test_text_on_which_the_model_fails_is_withheld_and_no_other(model):
    bad, good = (event({names.OUTPUT_MESSAGES: text}) for text in ("Ask Poison and Ingrid.", "Ask Ingrid."))

    run(build("redact", "{ner: true}"), bad, good)

    assert bad.attributes.items() == [(names.REDACTED, ["withheld"])]
    assert untagged(good.attributes.get(names.OUTPUT_MESSAGES)) == "Ask [person]."


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)

    with pytest.raises(StartError, match=r"pipx install --force '\.\[ner\]'"):
        build("redact", "{ner: true}")


def test_a_language_that_no_default_model_reads_is_refused():
    with pytest.raises(ConfigError, match="or set `model`"):
        build("redact", "{ner: {languages: [ja]}}")
