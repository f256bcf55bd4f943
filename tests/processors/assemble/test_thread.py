from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.plugins.state import read_all
from agentcol.processors.assemble.thread import REMEMBERED, Thread, append_hash
from support.health import Live


def test_a_thread_forgets_its_oldest_hashes_and_shares_none():
    thread, keys = Thread(), [Hasher(b"secret").key(number) for number in range(REMEMBERED + 2)]
    for key in keys:
        append_hash(thread.seen, key)
    assert [key for key in keys if key not in thread.seen] == keys[:2]
    assert not Thread().seen


def test_a_long_session_keeps_the_spans_of_its_latest_turns_alone():
    live = Live()

    def spans_kept_after(turns):
        for _ in range(turns):
            live.send("turn.start")
            live.tool()
            live.send("turn.end")
        [thread] = read_all(live.connection, "assemble", "thread/", Thread)
        return len(thread.nodes)

    assert 0 < spans_kept_after(70) == spans_kept_after(20)
