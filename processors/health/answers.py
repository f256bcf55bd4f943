"""An answer closes the wait with its key in any run of that agent, whichever of the two arrives first."""

import msgspec

from ...collector.agents.facts import Fact, Run
from ...collector.agents.hashing import Key
from ...collector.model.times import MINUTE
from ...collector.plugins.state import State

_ANSWER_KEPT = 10 * MINUTE
_MAX_RUNS = 8


class _Question(msgspec.Struct, omit_defaults=True, gc=False):
    runs: list[str] = []
    answer_time: int = 0


def ask(state: State, run: Run, fact: Fact, until: int) -> bool:
    """Note that a run waits. False if the answer has come already."""
    questions = {name: state.get(name, _Question) or _Question() for name in (_name(run, key) for key in fact.keys)}
    if any(question.answer_time >= fact.time for question in questions.values()):
        return False
    for name, question in questions.items():
        if run.key not in question.runs:
            question.runs = [*question.runs, run.key][-_MAX_RUNS:]
        state.put(name, question, due=until)
    return True


def answer(state: State, run: Run, fact: Fact, now: int, *, only_if_asked: bool) -> list[str]:
    """The other runs that waited for it."""
    waiting: list[str] = []
    for key in fact.keys:
        question = state.get(_name(run, key), _Question)
        if question is not None or not only_if_asked:
            question = question or _Question()
            waiting += question.runs
            state.put(_name(run, key), _Question([], max(question.answer_time, fact.time)), due=now + _ANSWER_KEPT)
    return [key for key in dict.fromkeys(waiting) if key != run.key]


def follow(state: State, run: Run, former: Run, keys: list[Key], until: int) -> None:
    """A run that waits has got another name."""
    for key in keys:
        question = state.get(_name(run, key), _Question) or _Question()
        question.runs = [*(each for each in question.runs if each != former.key), run.key][-_MAX_RUNS:]
        state.put(_name(run, key), question, due=until)


def _name(run: Run, key: Key) -> str:
    return f"question:{key.hex()}:{run.agent}"
