"""The stored format. Times are nanoseconds: `received` is by the collector's clock, the others by the telemetry's.

Content is kept for days:
- `spans` has each span whole, and `traces` sums them up. The columns `input`, `output`, `cost` and `owner` of `spans`
  are version 1's, and stay empty: dropping them would write the whole file again, and hold up the start meanwhile.
- `runs` holds the latest health record of each run, whose changes are in `history`.
- `prompts` holds what log events said of a turn whose own span, which has the prompt, comes only at its end.
- `requests` holds the calls that permission prompts were about. A call's span comes only after the answer.
- `texts` has the words of each step, and `words` is their full-text index.

Usage is kept for months:
- `call_rows` has one narrow row for each model or tool call. Its names are in `origins` (who) and `subjects` (what).
- Each call counts toward two totals of its day: one for its subject, and one for its session. A report reads those,
  and only goes to the calls of a total that lies across the edge of a period. `day` is a midnight in the writer's zone,
  but a reader relies on `first` and `last` alone, so it can use any zone.
- Costs are whole billionths of a dollar, so that a total stays exact when a call is taken out of it again.
- The views `calls` and `daily_usage` are documented, and so are kept as they are in later versions. DuckDB evaluates
  them in its own dialect, so they call no date function, and take a day's date from `days`.

`forgotten` and `imported` hold only hashes: of what must not come back, and of what `import` need not do again.
`backlog` lists the traces of version 1 whose calls and words are still to be read.
"""

from hashlib import blake2b

from ....collector.model.times import LATEST_TIME

FORMAT = "dashboard"

_TOTALS_2 = """
    first INTEGER NOT NULL, last INTEGER NOT NULL,
    model_calls INTEGER NOT NULL, tool_calls INTEGER NOT NULL, errors INTEGER NOT NULL,
    input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL,
    reasoning INTEGER NOT NULL, cost REAL NOT NULL, priced INTEGER NOT NULL, unpriced INTEGER NOT NULL,
    estimated INTEGER NOT NULL, duration REAL NOT NULL
"""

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
    f"""
    DROP INDEX spans_owners;
    DROP INDEX usage_by_model;
    DROP INDEX usage_by_time;
    ALTER TABLE traces DROP COLUMN errors;
    ALTER TABLE traces DROP COLUMN input;
    ALTER TABLE traces DROP COLUMN output;
    ALTER TABLE traces DROP COLUMN cost;
    ALTER TABLE traces ADD COLUMN user TEXT NOT NULL DEFAULT '';
    ALTER TABLE traces ADD COLUMN team TEXT NOT NULL DEFAULT '';
    ALTER TABLE traces ADD COLUMN host TEXT NOT NULL DEFAULT '';
    ALTER TABLE traces ADD COLUMN repo TEXT NOT NULL DEFAULT '';

    CREATE TABLE origins (
        id INTEGER PRIMARY KEY, agent TEXT NOT NULL, user TEXT NOT NULL, team TEXT NOT NULL, host TEXT NOT NULL,
        repo TEXT NOT NULL, source TEXT NOT NULL,
        UNIQUE (agent, user, team, host, repo, source)
    );
    CREATE TABLE subjects (
        id INTEGER PRIMARY KEY, kind TEXT NOT NULL, subagent TEXT NOT NULL, model TEXT NOT NULL, tool TEXT NOT NULL,
        mcp_server TEXT NOT NULL,
        UNIQUE (kind, subagent, model, tool, mcp_server)
    );
    CREATE TABLE days (start INTEGER PRIMARY KEY, date TEXT NOT NULL);
    CREATE TABLE subject_totals (
        id INTEGER PRIMARY KEY, day INTEGER NOT NULL, origin INTEGER NOT NULL, subject INTEGER NOT NULL, {_TOTALS_2},
        UNIQUE (day, origin, subject)
    );
    CREATE TABLE session_totals (
        id INTEGER PRIMARY KEY, day INTEGER NOT NULL, origin INTEGER NOT NULL, session TEXT NOT NULL, run TEXT NOT NULL,
        {_TOTALS_2}
    );
    CREATE UNIQUE INDEX session_totals_by_session ON session_totals (session, day, origin, run);
    CREATE INDEX session_totals_by_run ON session_totals (run);
    CREATE INDEX session_totals_by_day ON session_totals (day);

    CREATE TABLE call_rows (
        id INTEGER PRIMARY KEY, subject_total INTEGER NOT NULL, session_total INTEGER NOT NULL,
        time INTEGER NOT NULL, duration REAL NOT NULL, is_model INTEGER NOT NULL, error TEXT NOT NULL,
        input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL,
        reasoning INTEGER NOT NULL, cost REAL, estimated INTEGER NOT NULL,
        trace BLOB NOT NULL, span BLOB NOT NULL, key INTEGER NOT NULL, copy INTEGER NOT NULL,
        UNIQUE (key, copy)
    );
    CREATE INDEX calls_by_subject ON call_rows (subject_total, time);
    CREATE INDEX calls_by_session ON call_rows (session_total);
    CREATE INDEX failed_calls ON call_rows (subject_total, time) WHERE error != '';

    CREATE TABLE texts (
        id INTEGER PRIMARY KEY, trace BLOB NOT NULL, span BLOB NOT NULL, time INTEGER NOT NULL, role TEXT NOT NULL,
        failed INTEGER NOT NULL, key INTEGER, copy INTEGER, text TEXT NOT NULL,
        UNIQUE (trace, span)
    );
    CREATE VIRTUAL TABLE words USING fts5 (text, content = texts, content_rowid = id, columnsize = 0);
    CREATE TRIGGER text_added AFTER INSERT ON texts BEGIN
        INSERT INTO words (rowid, text) VALUES (new.id, new.text);
    END;
    CREATE TRIGGER text_removed AFTER DELETE ON texts BEGIN
        INSERT INTO words (words, rowid, text) VALUES ('delete', old.id, old.text);
    END;

    CREATE TABLE requests (
        session TEXT NOT NULL, time INTEGER NOT NULL, received INTEGER NOT NULL, user TEXT NOT NULL,
        source TEXT NOT NULL, message BLOB NOT NULL,
        UNIQUE (session, time)
    );
    CREATE INDEX requests_by_arrival ON requests (received);

    CREATE TABLE findings (
        id TEXT PRIMARY KEY, rule TEXT NOT NULL, tag TEXT NOT NULL, agent TEXT NOT NULL, run TEXT NOT NULL,
        session TEXT NOT NULL, tool TEXT NOT NULL,
        user TEXT NOT NULL, team TEXT NOT NULL, host TEXT NOT NULL, repo TEXT NOT NULL,
        kind TEXT NOT NULL, time INTEGER NOT NULL, received INTEGER NOT NULL, trace BLOB NOT NULL, span BLOB NOT NULL,
        record BLOB NOT NULL
    );
    CREATE INDEX findings_by_time ON findings (time);

    CREATE TABLE forgotten (key INTEGER PRIMARY KEY, time INTEGER NOT NULL);
    CREATE TABLE bounds (
        id INTEGER PRIMARY KEY, content INTEGER NOT NULL, usage INTEGER NOT NULL, size INTEGER NOT NULL
    );
    CREATE TABLE imported (key INTEGER PRIMARY KEY, time INTEGER NOT NULL);
    CREATE TABLE backlog (trace BLOB PRIMARY KEY) WITHOUT ROWID;
    INSERT INTO backlog SELECT id FROM traces UNION SELECT trace FROM prompts;

    CREATE VIEW calls AS SELECT
        c.time / 1e9 AS time, days.date AS day,
        kind, agent, subagent, source, user, team, host, repo, session, run, model, tool, mcp_server,
        c.input AS input_tokens, c.output AS output_tokens, c.cache_read AS cache_read_tokens,
        c.cache_write AS cache_creation_tokens, c.reasoning AS reasoning_tokens, c.cost / 1e9 AS cost_usd,
        c.estimated AS cost_estimated, c.duration / 1e9 AS duration_seconds, nullif(error, '') AS error,
        lower(hex(trace)) AS trace_id, lower(hex(span)) AS span_id, copy < 0 AS imported
    FROM call_rows AS c JOIN subject_totals AS t ON t.id = subject_total
    JOIN session_totals AS s ON s.id = session_total
    JOIN origins ON origins.id = t.origin JOIN subjects ON subjects.id = subject JOIN days ON days.start = t.day;

    CREATE VIEW daily_usage AS SELECT
        days.date AS day,
        kind, agent, subagent, source, user, team, host, repo, model, tool, mcp_server,
        model_calls + tool_calls AS calls, errors, input AS input_tokens, output AS output_tokens,
        cache_read AS cache_read_tokens, cache_write AS cache_creation_tokens, reasoning AS reasoning_tokens,
        CASE WHEN priced > 0 THEN cost / 1e9 END AS cost_usd, unpriced AS unpriced_calls,
        duration / 1e9 AS duration_seconds
    FROM subject_totals JOIN origins ON origins.id = origin JOIN subjects ON subjects.id = subject
    JOIN days ON days.start = subject_totals.day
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


def stored_key(*parts: object) -> int:
    """A 64-bit hash of text and numbers."""
    digest = blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
