import pytest

from agentcol.collector.agents.health.results import comparable

LOG = "".join(f"test {number} passed\n" for number in range(900))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1 failed in 0.52s", "1 failed in 11.3s"),
        ("Time: 980 ms", "Time: 1.2 s"),
        ("real 0m1.204s", "real 1m13.9s"),
        ("Wall time: 0.1 seconds", "Wall time: 3 seconds"),
        ("2026-12-29T10:00:01.5Z refused", "2026-12-30T11:07:41.25Z refused"),
        ("_logs/2026-12-29T00_59_44_101Z-debug.log", "_logs/2026-12-29T00_59_47_530Z-debug.log"),
        ("job 12345678-1234-4b28-a3de-65c2a5789e07 failed", "job da729f24-e46e-4b28-a3de-65c2a5789e08 failed"),
        ("<Cart at 0x7f3a9c1d2e40>", "<Cart at 0x7f11aa0b9d10>"),
        ("container 3f9a1c07be21 exited", "container a0b1c2d3e4f5 exited"),
        ("overloaded (req_011CabcDEF12)", "overloaded (req_011CzzzXYZ98)"),
        ("no such file /tmp/tmpa8x_k2q1/a", "no such file /tmp/tmp0zz9m3b7/a"),
        ("<shellId: 0 completed>", "<shellId: 12 completed>"),
        ('{"ok": false, "duration_ms": 41}', '{"ok": false, "duration_ms": 7}'),
        ({"out": ["in 3ms"], "durationMs": 41}, {"out": ["in 12ms"], "durationMs": 7}),
        (f"started 10:00:01\n{LOG}done in 9s", f"started 10:00:19\n{LOG}done in 10.5s"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_results_that_differ_only_in_a_duration_or_a_fresh_id_are_equal(first, second):
    assert comparable(first) == comparable(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("20% done", "30% done"),
        ("3 failed in 1s", "2 failed in 1s"),
        ("40 seconds left", "30 seconds left"),
        ("12345678 rows", "12345999 rows"),
        ("pending: 4", "pending: 3"),
        ("3 steps", "4 steps"),
        ("da5607177b", "dde6f1141e"),
        ({"done": 1}, {"done": 2}),
        (LOG, LOG.replace("450 passed", "450 failed")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_results_that_say_something_new_are_not(first, second):
    assert comparable(first) != comparable(second)
