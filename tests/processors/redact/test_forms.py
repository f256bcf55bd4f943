"""Properties that hold for every value of the generated corpus, in every form."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcol.processors.redact.config import RedactConfig
from agentcol.processors.redact.finder import Finder
from agentcol.processors.redact.redactor import Redactor
from agentcol.processors.redact.rules import BUILT_IN
from agentcol.processors.redact.view import View
from support import planted
from support.redacting import HASHER, redact, untagged

CORPUS = list(planted.corpus(seed=1, size=3000))
VALUES = [case for case in CORPUS if case.value]
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def test_values_are_removed():
    missed = [case for case in VALUES if not case.holds(redact)]

    assert len(missed) <= len(VALUES) // 500, missed


def test_look_alikes_are_unharmed():
    assert [case for case in CORPUS if not case.value and not case.holds(redact)] == []


def test_redacting_twice_changes_nothing():
    assert [once for case in CORPUS if redact(once := redact(case.text)) != once] == []


def test_nor_does_it_where_values_run_into_each_other():
    r = planted.Chance(4)
    personal = [
        "Name: Al Bo",
        '"dob":"1990-01-02"',
        "5 Elm St",
        "Al",
        "call 555 0132",
        "id,surname\n",
        "Mr. Li",
        "Apt 4",
    ]
    pieces = [*(case.plain for case in CORPUS[:200]), *personal * 10]
    texts = ["".join(r.choice(pieces) + r.choice(["", " ", ",", "\n", "-"]) for _ in range(4)) for _ in range(600)]

    assert [text for text in texts if redact(once := redact(text)) != once] == []


def test_no_trigger_is_narrower_than_its_pattern():
    finder = Finder(BUILT_IN)
    for case in VALUES[::2]:
        raw = case.text.encode()
        view = View(raw)
        found = [each for reading in finder.find([raw]).values() for each in reading.findings]
        for rule in BUILT_IN:
            for first, last, accepted in rule.candidates(view.text, 0, len(view.text)):
                middle, _ = view.raw_span((first + last) // 2, last)
                assert not accepted or any(each.start <= middle < each.end for each in found), (case, rule.kind)


@pytest.mark.parametrize("form", planted.FORMS)
def test_a_value_has_one_pseudonym_in_every_form(form):
    plain = "write to jörg7@acme.io or call +1-415-555-0132"

    assert re.findall(r"\[\w+:\w{8}\]", redact(planted.FORMS[form][0](plain))) == [
        HASHER.pseudonym("email", "jörg7@acme.io"),
        HASHER.pseudonym("phone", "+1-415-555-0132"),
    ]


PIECES = st.sampled_from([case.plain for case in CORPUS[:400]]) | st.text('"\\\n{}[]:, %41é😀', max_size=6)
KEYS = st.sampled_from(["a", "role", "password", "api_key", "phone", "cvv", "ssn", "cookie", "dana@acme.io"])
TREES = st.recursive(
    st.lists(PIECES, max_size=3).map(" ".join) | st.sampled_from([4242424242424242, -12345678.5, 536904399, 123, None]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=10,
)


@quick
@given(st.lists(TREES, max_size=3), st.booleans(), st.sampled_from([None, 1]))
def test_json_stays_json_also_inside_json(tree, ensure_ascii, indent):
    inner = json.dumps(tree, ensure_ascii=ensure_ascii, indent=indent)

    assert len(json.loads(redact(inner))) == len(tree)
    assert len(json.loads(json.loads(redact(json.dumps({"result": inner})))["result"])) == len(tree)


@pytest.mark.parametrize("mark", ["...", "… [truncated]", "[TRUNCATED 12 chars]"])
@pytest.mark.parametrize("make", [planted.api_key, planted.jwt, planted.card, planted.iban, planted.ssn, planted.email])
def test_a_value_that_the_sender_cut_short_goes(make, mark):
    r = planted.Chance(1)
    for value in (make(r) for _ in range(20)):
        assert re.fullmatch(rf"see \[\w+\]\W?{re.escape(mark)}", untagged(redact(f"see {value[:-2]}{mark}"))), value


def test_a_number_inside_a_secret_that_is_json_goes_too():
    redacted = redact(json.dumps({"password": json.dumps({"a": 48291733, "b": [1.5e30]})}))

    assert untagged(json.loads(redacted)["password"]) == '{"[password]": "[password]", "[password]": ["[password]"]}'


def test_a_value_goes_whole_wherever_it_lies_in_a_long_text():
    r = planted.Chance(2)
    for gap in range(0, 600, 7):
        secret = r.of(planted.ALNUM, 40 + 9 * gap)
        filler = ("so far " * 90)[:gap]

        assert untagged(redact(f"a@acme.io {filler} api_key={secret} {filler} b@acme.io")) == (
            f"[email] {filler} api_key=[secret] {filler} [email]"
        )


def test_the_history_of_a_conversation_is_scanned_once(monkeypatch):
    redactor = Redactor(RedactConfig(), HASHER)
    scanned, find = [], redactor.finder.find
    monkeypatch.setattr(redactor.finder, "find", lambda texts, *more: scanned.extend(texts) or find(texts, *more))
    messages = [{"role": "user", "content": f"{'so far ' * 400} user{turn}@acme.io"} for turn in range(30)]

    for turn in range(1, 31):
        redacted = json.loads(redactor.redact(json.dumps(messages[:turn])))

    assert [message["content"].split()[-1] for message in redacted] == [
        HASHER.pseudonym("email", f"user{turn}@acme.io") for turn in range(30)
    ]
    assert sum(map(len, scanned)) < 2.1 * len(json.dumps(messages))
