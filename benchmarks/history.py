"""How fast reports and searches answer with 5 million calls stored, while a real collector goes on taking in spans.

All the calls lie within the last 30 days, so a month's report covers every one. The latest spans come with content,
through the store as the exporter writes it. The older calls have only their usage, and go straight into the store's
own statements, which is many times quicker. Then it imports transcripts. Exits 1 if a target is missed.
"""

import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from urllib.parse import parse_qs, quote

import click
from dashboard import fetch, send, span, timed, turn

from agentcol.collector.agents import names
from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.model.otlp.protobuf import encode
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import DAY, SECOND
from agentcol.collector.plugins.components import Context
from agentcol.collector.plugins.stats import Stats
from agentcol.exporters.dashboard.config import DashboardConfig
from agentcol.exporters.dashboard.store.calls import file_incoming
from agentcol.exporters.dashboard.store.file import StoreFile, open_for_writing
from agentcol.exporters.dashboard.store.rows import midnight_before
from agentcol.exporters.dashboard.store.statements import transaction
from agentcol.exporters.dashboard.web import api
from support.collector import AGENTCOL, Subprocess
from support.dashboard import configuration

SAMPLES = Path(__file__).parents[1] / "tests" / "transcripts" / "claude-code"
TARGET_MS = 1000
TARGET_SECONDS_A_MEGABYTE = 0.6
ROUNDS = 5
USERS = 200
CALLS_A_SESSION = 100
SPANS_A_SECOND = 200
RANDOM = random.Random(2026)
VOCABULARY = ["test", "error", *(RANDOM.randbytes(RANDOM.randint(2, 4)).hex() for _ in range(50_000)), "テストの返金"]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))

# Each user works in two repositories with one of two agents. Every second call goes to one of 3 models, and the others
# to one of 12 tools, of which 4 are of MCP servers. One call in 50 fails.
_CALLS = f"""
    WITH RECURSIVE numbers (n) AS (SELECT :first UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :last),
    drawn AS (
        SELECT n, n / {CALLS_A_SESSION} AS s, n / {CALLS_A_SESSION} % {USERS} AS u, n % 2 AS is_model,
            n * 2654435761 % 1000003 AS r, :start + n * :step AS time FROM numbers
    )
    INSERT INTO incoming (
        trace, span, key, copy, day, time, duration, is_model, kind, error, agent, subagent, source, user, team, host,
        repo, session, run, model, tool, mcp_server, input, output, cache_read, cache_write, reasoning, cost, estimated
    )
    SELECT randomblob(16), randomblob(8), random(), abs(random() >> 16), :day, time, r * 4000, is_model,
        iif(is_model, 'model', 'tool'), iif(r % 50, '', 'nonzero_exit'), 'agent-' || (u % 2), '', 'claude-code',
        printf('[user:%08x]', u), 'team-' || (u % 20), 'laptop-' || u, 'repo-' || ((u + s / {USERS} % 2) % 60),
        printf('%08x-0000-4000-8000-%012x', s * 2654435761 % 4294967296, s),
        printf('%08x-0000-4000-8000-%012x', s * 2654435761 % 4294967296, s),
        iif(is_model, 'model-' || (r % 3), ''), iif(is_model, '', 'tool-' || (r % 12)),
        iif(NOT is_model AND r % 12 < 4, 'server-' || (r % 2), ''),
        is_model * r / 10, is_model * r / 1000, is_model * r / 11, is_model * r / 200, 0, iif(is_model, r * 50, NULL), 0
    FROM drawn
"""
SESSION = f"{7 * 2654435761 % 2**32:08x}-0000-4000-8000-{7:012x}"
REPORTS = [
    *(
        "day,model",
        "month,team",
        "user",
        "repo,model",
        "week,tool",
        "mcp_server",
        "day,user",
        "day&user=[user:00000007]",
    ),
    *("model&failed=true", f"tool&session={SESSION}", "session&limit=100", "session,model&team=team-3&limit=100"),
]
SEARCHES = [
    *("test", "test error", VOCABULARY[5000], "返金", "nowhere", "test&user=[user:00000007]&tool=tool-3"),
    *("&tool=tool-3&failed=true", "tool-7", SESSION, "&user=nobody"),
]


def add_usage(path, count, now):
    start = now - 30 * DAY + 3600 * SECOND
    step = (now - start) // count
    with closing(open_for_writing(path)) as connection:
        connection.execute("PRAGMA cache_size = -500000")
        first = 0
        while first < count:
            day = midnight_before(start + first * step)
            last = min(-(-(midnight_before(day + 30 * 3600 * SECOND) - start) // step), count)
            with transaction(connection):
                connection.execute(_CALLS, {"first": first, "last": last, "start": start, "step": step, "day": day})
                file_incoming(connection)
            first = last


def add_content(path, count, now):
    """Turns of a prompt and nine tool calls, each with 100 words of a vocabulary of 50,000."""

    def words():
        return " ".join(RANDOM.choices(VOCABULARY, cum_weights=ZIPF, k=100))

    with closing(StoreFile(path, DashboardConfig(), sys.exit)) as file:
        spans = []
        for number in range(count // 10):
            trace, start = RANDOM.randbytes(16), now - 6 * DAY + number * (60 * DAY // count)
            who = {names.USER_ID: f"[user:{number % USERS:08x}]", names.CONVERSATION_ID: f"recent-{number // 10}"}
            prompt = json.dumps([{"role": "user", "parts": [{"type": "text", "content": words()}]}])
            root = span(trace, b"", start, 10, who | {names.OPERATION: "invoke_agent", names.INPUT_MESSAGES: prompt})
            call = who | {names.OPERATION: "execute_tool"}
            calls = (call | {names.TOOL_NAME: f"tool-{n}", names.TOOL_RESULT: words()} for n in range(9))
            spans += [root, *(span(trace, root.message.span_id, start + SECOND, 1, each) for each in calls)]
            if len(spans) >= 1000 or number == count // 10 - 1:
                file.add(Signal.TRACES, encode(Signal.TRACES, spans), now + number)
                spans = []


def cpu_of(path, data):
    """Of the same query in this process. Unlike the wall time, it says something on a busy machine too."""
    route, _, query = path.partition("?")
    parameters, context = parse_qs(query, keep_blank_values=True), Context("dashboard", Stats(), Hasher(b""))
    start = time.thread_time()
    assert api.answer(api.PREFIX + route, parameters, data / "dashboard.db", context).status == 200
    return 1000 * (time.thread_time() - start)


def stored_calls(collector):
    return json.loads(fetch(collector, "/api/v1/report?by=&since=all"))[0]["calls"]


def keep_sending(collector, over):
    latencies = []
    while not over.wait(50 / SPANS_A_SECOND):
        turns = (turn(RANDOM.randrange(10**6, 10**9), time.time_ns() - 10 * SECOND, 10) for _ in range(5))
        latencies.append(timed(send, collector, encode(Signal.TRACES, [each for one in turns for each in one])))
    return latencies


def measure_import(directory, megabytes, is_dense):
    """The recorded session over and over, with new ids. A dense one lacks the bulky lines that are only passed over."""
    recorded = next(SAMPLES.glob("projects/*/*.jsonl")).read_text().splitlines(keepends=True)
    session = "".join(line for line in recorded if not is_dense or json.loads(line)["type"] in ("user", "assistant"))
    session = re.sub(r'"timestamp":\s*"[\d-]+', f'"timestamp":"{date.today()}', session)
    (folder := directory / "transcripts").mkdir(parents=True)
    for number in range(math.ceil(megabytes * 10**6 / len(session) / 10)):
        copies = (re.sub(r'"(msg_|req_|toolu_|(?=\w{8}-\w{4}-))', rf'"\g<1>{number}x{n}x', session) for n in range(10))
        (folder / f"{number}.jsonl").write_text("".join(copies))
    seconds = []
    for options in ([], ["--content"]):
        seconds.append(command(directory / f"data{len(options)}", "import", folder, *options)[1] / 1000)
        print(f"{seconds[-1]:6.1f} s of CPU  {' '.join(['import', *options])}: {megabytes} MB{', dense' * is_dense}")
    return max(seconds) <= TARGET_SECONDS_A_MEGABYTE * megabytes


def command(data, *arguments):
    """Its wall time, and its CPU time, in milliseconds. Both include starting Python."""
    before, env = os.times(), {"HOME": str(data.parent), "AGENTCOL_DATA_DIR": str(data)}
    wall = timed(lambda: subprocess.run([AGENTCOL, *arguments], env=env, check=True, stdout=subprocess.DEVNULL))
    return wall, 1000 * (sum(os.times()[2:4]) - sum(before[2:4]))


def measure(directory):
    medians, over = [], Event()
    with Subprocess(configuration(), directory) as collector, ThreadPoolExecutor(1) as pool:
        before, sender = stored_calls(collector), pool.submit(keep_sending, collector, over)
        try:
            print("median   worst     CPU")
            paths = [*(f"report?by={each}" for each in REPORTS), *(f"search?q={each}" for each in SEARCHES)]
            for path in (*paths, "sessions", "runs"):
                times = [timed(fetch, collector, f"/api/v1/{quote(path, '?&=,')}") for _ in range(ROUNDS)]
                medians.append(statistics.median(times))
                print(
                    f"{medians[-1]:6.0f} {max(times):7.0f} {cpu_of(path, collector.data_dir):7.0f} ms  /api/v1/{path}"
                )
            print("median     CPU")
            for arguments in (["report"], ["report", "--by", "user", "--format", "csv"], ["search", "test"]):
                wall, cpu = map(
                    statistics.median,
                    zip(*(command(directory / "data", *arguments) for _ in range(ROUNDS)), strict=True),
                )
                medians.append(wall)
                print(f"{wall:6.0f} {cpu:7.0f} ms  agentcol {' '.join(arguments)}")
            added = stored_calls(collector) - before
        finally:
            over.set()
        latencies = sender.result()
        print(
            f"Meanwhile {45 * len(latencies):,} calls were sent, and by the last query {added:,} were in the history."
        )
        print(f"50 spans were acknowledged in {statistics.median(latencies):.0f} ms, at worst {max(latencies):.0f} ms.")
        wall, cpu = command(directory / "data", "forget", "--user", "[user:00000007]", "--yes")
        print(f"Forgetting one user took {wall / 1000:.0f} s, and {cpu / 1000:.0f} s of CPU.")
    return max(medians) < TARGET_MS and added > 0


@click.command(help=__doc__)
@click.option("--calls", default=5_000_000, type=click.IntRange(10_000), show_default=True)
@click.option("--with-content", default=50_000, type=click.IntRange(1000), show_default=True, help="Further spans.")
@click.option("--keep", type=click.Path(path_type=Path), help="A folder in which to keep the file, or to find it.")
@click.option("--megabytes", default=100, type=click.IntRange(0), show_default=True, help="Of transcripts to import.")
def main(calls, with_content, keep, megabytes):
    with TemporaryDirectory() as temporary:
        directory = keep or Path(temporary)
        path, now = directory / "data" / "dashboard.db", time.time_ns()
        if not path.exists():
            path.parent.mkdir(parents=True)
            add_usage(path, calls, now)
            print(f"{calls:,} calls of {USERS} users take {path.stat().st_size / 2**20:,.0f} MiB.")
            add_content(path, with_content, now)
            print(f"With the content of {with_content:,} spans, {path.stat().st_size / 2**20:,.0f} MiB.")
        held = [measure(directory)]
        for is_dense in (False, True) if megabytes else ():
            held.append(measure_import(Path(temporary) / f"import-{is_dense:d}", megabytes, is_dense))
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
