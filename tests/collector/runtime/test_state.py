"""`State` against a dictionary, since it leaves out the statements that it knows to be needless."""

import random
from contextlib import closing, suppress

import pytest

from agentcol.collector.plugins.state import State, create_state_table
from agentcol.collector.runtime.storage.database import connect


@pytest.fixture
def connection():
    with closing(connect(None)) as connection:
        create_state_table(connection)
        yield connection


def step(state, entries, chance):
    for _ in range(chance.randrange(8)):
        key, value, due = chance.choice("abc"), chance.randrange(2), chance.choice([None, 1, 2])
        match chance.randrange(6):
            case 0 | 1:
                assert state.get(key, int) == entries.get(key, (None,))[0]
            case 2:
                state.put(key, value, due)
                entries[key] = value, due
            case 3:
                state.delete(key)
                entries.pop(key, None)
            case 4 if key in entries:
                assert state.reschedule(key, due) == entries[key][1]
                entries[key] = entries[key][0], due
            case _:
                assert state.is_due(1) == any(due == 1 for _, due in entries.values())


@pytest.mark.parametrize("exclusive", [False, True])
def test_any_steps_leave_what_a_dictionary_would_hold(connection, exclusive):
    state, entries, chance = State(connection, "owner", exclusive=exclusive), {}, random.Random(1)
    for _ in range(2000):
        draft = dict(entries)
        with suppress(InterruptedError), state.attempt():
            step(state, draft, chance)
            if chance.random() < 0.2:
                raise InterruptedError
            entries = draft
        reader = State(connection, "owner")
        assert {key: (reader.get(key, int), reader.due_of(key)) for key in reader.keys()} == entries  # noqa: SIM118


def test_a_value_that_is_put_back_unchanged_is_not_written(connection):
    state = State(connection, "owner")
    with state.attempt():
        state.put("key", [1], due=5)
    written = connection.total_changes
    with state.attempt():
        state.put("key", state.get("key", list[int]), due=5)
    assert connection.total_changes == written
