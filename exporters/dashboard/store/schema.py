"""The stored format. Times are nanoseconds: `received` is by the collector's clock, the others by the telemetry's.

`traces` sums up `spans`. A model call's `owner` is its trace's agent, so that usage is summed from an index alone.
`runs` holds the latest health record of each run, whose changes are in `history`.
`prompts` holds what log events said of a turn whose own span, which has the prompt, comes only at its end.
"""

from hashlib import blake2b

from ....collector.model.times import LATEST_TIME

FORMAT = "dashboard"

MIGRATIONS = (
    """
    CREATE TABLE spans (
        id INTEGER PRIMARY KEY,
        trace BLOB NOT NULL, span BLOB NOT NULL, parent BLOB NOT NULL,
        started INTEGER NOT NULL, ended INTEGER NOT NULL,
        name TEXT NOT NULL, role TEXT NOT NULL, failed INTEGER NOT NULL, aside INTEGER NOT NULL,
        agent TEXT NOT NULL, conversation TEXT NOT NULL, run TEXT NOT NULL, source TEXT NOT NULL,
        model TEXT NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL, cost REAL,
        has_prompt INTEGER NOT NULL, service TEXT NOT NULL, scope TEXT NOT NULL, owner TEXT NOT NULL,
        resource BLOB NOT NULL, message BLOB NOT NULL,
        UNIQUE (trace, span)
    );
    CREATE INDEX spans_in_order ON spans (trace, started, ended DESC, role);
    CREATE INDEX spans_with_prompts ON spans (trace, started, ended DESC) WHERE has_prompt;
    CREATE INDEX spans_owners ON spans (trace, owner, role) WHERE role = 'model';
    CREATE INDEX usage_by_model ON spans (owner, agent, model, ended, input, output, cost, role) WHERE role = 'model';
    CREATE INDEX usage_by_time ON spans (ended, owner, input, output, cost, role) WHERE role = 'model';

    CREATE TABLE traces (
        id BLOB PRIMARY KEY, received INTEGER NOT NULL, started INTEGER NOT NULL, ended INTEGER NOT NULL,
        agent TEXT NOT NULL DEFAULT '', session TEXT NOT NULL DEFAULT '', run TEXT NOT NULL DEFAULT '',
        source TEXT NOT NULL DEFAULT '', spans INTEGER NOT NULL, steps INTEGER NOT NULL,
        model_calls INTEGER NOT NULL, tool_calls INTEGER NOT NULL, errors INTEGER NOT NULL,
        input INTEGER NOT NULL, output INTEGER NOT NULL, cost REAL
    ) WITHOUT ROWID;
    CREATE INDEX traces_by_arrival ON traces (received);
    CREATE INDEX traces_of_no_agent ON traces (ended) WHERE steps = 0;
    CREATE INDEX traces_by_source ON traces (source, received);
    CREATE INDEX traces_by_time ON traces (ended, agent, steps);
    CREATE INDEX traces_by_session ON traces (agent, session, ended, steps, source);
    CREATE INDEX traces_by_run ON traces (agent, run, ended);

    CREATE TABLE prompts (
        trace BLOB PRIMARY KEY, received INTEGER NOT NULL, time INTEGER NOT NULL, message BLOB NOT NULL
    );
    CREATE INDEX prompts_by_arrival ON prompts (received);

    CREATE TABLE runs (
        agent TEXT NOT NULL, run TEXT NOT NULL, conversation TEXT NOT NULL, status TEXT NOT NULL,
        received INTEGER NOT NULL, time INTEGER NOT NULL, since INTEGER NOT NULL, contact INTEGER NOT NULL,
        trace BLOB NOT NULL, record BLOB NOT NULL,
        UNIQUE (agent, run)
    );
    CREATE INDEX runs_by_arrival ON runs (received);
    CREATE INDEX runs_by_contact ON runs (contact, status, agent);
    CREATE INDEX runs_by_status ON runs (status, agent, contact);
    CREATE INDEX runs_by_conversation ON runs (agent, conversation);

    CREATE TABLE history (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, run TEXT NOT NULL, time INTEGER NOT NULL,
        status TEXT NOT NULL, reason TEXT NOT NULL, received INTEGER NOT NULL, trace BLOB NOT NULL,
        record BLOB NOT NULL,
        UNIQUE (agent, run, time, status, reason)
    );
    CREATE INDEX history_by_arrival ON history (received)
    """,
)

UNNAMED = "unnamed"

_LONGEST_NAME = 200


def stored_name(text: str) -> str:
    """Names and ids stand in links, so a very long one is shortened, and still told from the others."""
    if len(text) <= _LONGEST_NAME:
        return text
    return f"{text[: _LONGEST_NAME - 17]}…{blake2b(text.encode(), digest_size=8).hexdigest()}"


def stored_time(time: int) -> int:
    """OTLP's times are unsigned, and SQLite's integers are not."""
    return min(max(time, 0), LATEST_TIME)
