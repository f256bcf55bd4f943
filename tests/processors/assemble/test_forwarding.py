"""`health` on a second agentcol is right, or says that it does not judge."""

import pytest

from agentcol.collector.agents import names
from agentcol.processors.truncate.processor import Truncate
from support import golden
from support.agent_spans import chat, request
from support.replay import recorded, replay
from support.truth import final_records

WITHOUT_HEALTH = "processors: {normalize: , identity: , redact: , assemble: , truncate: }"
FROM_A_LATER_RELEASE = '{"version": 99, "fact": {"kind": "model", "time": 1}, "run": {"agent": "a", "id": "r"}}\n'
VERDICT = (names.AGENT_NAME, names.RUN_ID, "agent.health.state", "agent.health.reason", "agent.health.incident.cause")


def verdicts(output):
    return sorted(
        (*(str(record.get(key)) for key in VERDICT), round(record.get("agent.health.run.cost", 0), 8))
        for record in final_records(output)
    )


@pytest.mark.parametrize("case", golden.cases())
def test_a_second_agentcol_judges_as_the_first_would_have(case):
    second = replay(replay(*golden.inputs_of(case), config=WITHOUT_HEALTH).text.encode())
    assert verdicts(second) == verdicts(golden.output_of(case))
    assert not [problem for problem in second.stats.problems() if problem.component == "assemble"]
    assert names.OBSERVATIONS not in second.text


def test_what_the_first_has_judged_is_not_judged_again_and_that_is_said():
    first = recorded("claude-code/loop")
    second = replay(first.text.encode())
    assert [record.attributes for record in second.health] == [record.attributes for record in first.health]
    assert any("`health` does not judge their runs here" in each.message for each in second.stats.problems())


@pytest.mark.parametrize(("text", "is_said"), [("", False), ("not JSON", True), (FROM_A_LATER_RELEASE, True)])
def test_empty_observations_mean_judged_already_and_unreadable_ones_do_not(text, is_said):
    call = chat(1, {names.SOURCE: "otel-genai/1", names.OBSERVATIONS: text})
    second = replay([request(call)])
    assert not second.health
    assert any("does not judge" in each.message for each in second.stats.problems()) == is_said


def test_any_processor_that_reads_observations_keeps_them_here(monkeypatch):
    recording = golden.inputs_of("claude-code/loop")
    assert names.OBSERVATIONS in replay(*recording, config=WITHOUT_HEALTH).text
    monkeypatch.setattr(Truncate, "reads_observations", True)
    assert names.OBSERVATIONS not in replay(*recording, config=WITHOUT_HEALTH).text


def test_both_can_judge_when_asked():
    config = "processors: {normalize: , identity: , redact: , assemble: {forward_observations: true}, health: }"
    first = replay(*golden.inputs_of("claude-code/loop"), config=config)
    loops = [[record["agent.health.reason"] for record in each.health] for each in (first, replay(first.text.encode()))]
    assert 0 < loops[0].count("repeating") < loops[1].count("repeating")
