"""Customer records and their later mentions, through the processor."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentcol.collector.agents import names
from agentcol.processors.redact import memory
from support.redacting import HASHER, build, event, redact, run, span, untagged
from support.replay import replay

RECORD = json.dumps({"first_name": "Mia", "last_name": "Li", "address1": "975 Sunset Drive", "dob": "1990-04-05"})
MIA = HASHER.pseudonym("person", "Mia")


def said(processor, text, conversation=None, trace=b"t", **more):
    record = span({"text": text, **more} | ({names.CONVERSATION_ID: conversation} if conversation else {}))
    record.message.trace_id = trace * 16
    record.source = "test/1"
    run(processor, record)
    assert not processor.context.stats.problems()
    return record.attributes.get("text")


def test_a_value_goes_wherever_its_conversation_repeats_it_with_the_same_tag():
    processor = build("redact")
    record = json.loads(said(processor, RECORD, "c1"))

    reply = said(processor, "Mia, born April 5, 1990, of 975 Sunset Drive, Austin, TX 78750.", "c1", b"u")

    assert reply == "{first_name}, born {dob}, of {address1}.".format(**record)
    assert record["first_name"] == MIA
    assert said(processor, "Thank you, Mia.", "c2", b"v") == "Thank you, Mia."


def test_a_trace_hands_what_it_learned_to_the_conversation_that_its_root_names():
    processor = build("redact")
    said(processor, RECORD)

    assert said(processor, "Thank you, Mia.", trace=b"u") == "Thank you, Mia."
    assert said(processor, "Thank you, Mia.", "c1") == f"Thank you, {MIA}."
    assert said(processor, "The next turn, Mia.", trace=b"v") == f"The next turn, {MIA}."


def test_a_runs_names_and_ids_do_not_change_half_way():
    events = [
        {"type": "tool", "tool": "Li", "result": RECORD},
        {"type": "turn.end", "output": "Goodbye, Mia"},
    ]
    output = replay([{"agent": "Mia", "run": "mia_li_3668", **each} for each in events])

    assert {(each[names.AGENT_NAME], each[names.RUN_ID]) for each in output.spans} == {("Mia", "mia_li_3668")}
    assert output.of("execute_tool")[0][names.TOOL_NAME] == "Li"
    assert f"Goodbye, {MIA}" in output.text
    assert "Sunset" not in output.text


def test_the_conversation_that_was_used_longest_ago_is_forgotten(monkeypatch):
    monkeypatch.setattr(memory, "_MOST_IN_ALL", 40)
    processor = build("redact")
    for number in range(10):
        said(processor, RECORD, f"c{number}", bytes([number]))

    assert [said(processor, "Mia", each, b"x") for each in ("c0", "c9")] == ["Mia", MIA]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"customer.first_name": "Mia"}, "[person]"),
        ({"user.full_name": "Mia Li"}, "[person]"),
        ({"dob": "1990-04-05"}, "[birth_date]"),
        ({"billingAddress": "4 Kiln Row, Oxford"}, "[address]"),
        ({"passport_no": 533380006}, "[national_id]"),
        ({"氏名": "山田太郎"}, "[person]"),
        ({"a": {"name": "Mia Li", "age": 30}}, "{'name': '[person]', 'age': 30}"),
        ({"customer": {"name": "Mia"}}, "{'name': '[person]'}"),
        ({"a": {"name": "Web Fetch"}}, "{'name': 'Web Fetch'}"),
        ({"server.address": "db.internal"}, "db.internal"),
        ({"user.name": "root"}, "root"),
    ],
)
def test_an_attributes_key_is_a_label(attributes, expected):
    record = event(attributes)
    run(build("redact"), record)

    assert untagged(str(record.attributes.get(next(iter(attributes))))) == expected


def test_the_new_kinds_can_be_turned_off_or_allowed():
    kept = json.loads(untagged(redact(RECORD, kinds={"address": False, "birth_date": False}, allow=["mia"])))

    assert list(kept.values()) == ["Mia", "[person]", "975 Sunset Drive", "1990-04-05"]


def test_the_end_of_a_long_table_is_read_with_its_header():
    rows = "".join(f"{number},Okafor,{number % 97}.50\n" for number in range(30_000))
    text = "exporting, please wait\n" * 4000 + "id,last_name,total\n" + rows

    output = replay([{"type": "tool", "agent": "a", "tool": "export", "result": text}])

    assert "29999,[person:" in output.text
    assert "Okafor" not in output.text


def test_a_kubernetes_secret_goes_also_from_its_copy_in_an_annotation():
    value = base64.b64encode(b"postgres://shop:walrus@db/shop").decode()
    secret = {"apiVersion": "v1", "data": {"url": value}, "kind": "Secret"}
    listed = json.dumps(secret | {"metadata": {"annotations": {"last-applied": json.dumps(secret)}}}, indent=2)

    assert value not in redact(json.dumps({"output": listed}))


@pytest.mark.parametrize("name", ["Mia", r"\u004dia", "%4Dia", "&#77;ia", "\uff2dia"])
def test_a_mention_goes_in_any_spelling_wherever_it_lies_in_a_long_text(name):
    processor = build("redact")
    said(processor, RECORD, "c1")
    for gap in range(0, 5000, 333):
        filler = " " * gap

        assert (
            said(processor, f"{filler}Mia,{filler} {name}.{filler}", "c1") == f"{filler}{MIA},{filler} {MIA}.{filler}"
        )


def test_a_mention_goes_from_a_record_that_loses_a_key_to_redaction():
    processor = build("redact")
    record = span({"a@acme.io": "x", HASHER.pseudonym("email", "a@acme.io"): "y", "b": "Hi, Mia", "c": RECORD})
    run(processor, record)

    assert record.attributes.get("b") == f"Hi, {MIA}"
    assert json.loads(record.attributes.get("c"))["first_name"] == MIA
    assert not processor.context.stats.problems()


def test_mentions_go_also_when_many_values_are_known():
    processor = build("redact")
    said(processor, RECORD + "".join(f" +1-415-555-{1000 + number}" for number in range(40)), "c1")

    assert untagged(said(processor, "Mia, 19900405, 1 415 555 1007", "c1")) == "[person], [birth_date], [phone]"


def test_a_row_far_below_its_header_is_read_again_once_its_cells_fit():
    rows = "id,last_name,note\n" + "1,,none\n" * 500

    assert untagged(redact(f"{rows}2,Okafor,5 Elm Street, Springfield\n")) == f"{rows}2,[person],[address]\n"


def test_threads_share_one_processor():
    processor = build("redact")

    def converse(number):
        name = f"Mia{chr(ord('a') + number)}"
        said(processor, json.dumps({"first_name": name}), f"c{number}", bytes([number]))
        return {said(processor, f"{name} {turn} x{turn}@acme.io", f"c{number}", b"x") for turn in range(40)}

    with ThreadPoolExecutor(4) as pool:
        replies = set().union(*pool.map(converse, range(8)))

    assert {re.sub(r"\d+", "N", untagged(reply)) for reply in replies} == {"[person] N [email]"}


def test_a_tools_result_that_is_not_stored_is_still_learned_from():
    processor = build("redact", "{store: {tools: false}}")
    reply = span({names.OUTPUT_MESSAGES: "Thank you, Mia."})

    run(processor, span({names.TOOL_RESULT: RECORD}), reply)

    assert reply.attributes.get(names.OUTPUT_MESSAGES) == f"Thank you, {MIA}."
