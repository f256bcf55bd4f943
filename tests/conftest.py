import gc
import os
import signal
from contextlib import ExitStack

import pytest

# A shell's background job ignores Ctrl-C, and one under nohup a hangup. So would each command that a test signals.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# As in `agentcol run`. The default spends a tenth of the suite's time on looking for cycles.
gc.set_threshold(50_000)
# No test reads the managed settings of the machine that it runs on.
os.environ["AGENTCOL_CLAUDE_MANAGED_DIR"] = os.devnull


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The tests of one recording come together, so that one worker replays it for them all."""

    def recording_of(item):
        if item.path.name not in ("test_golden.py", "test_forwarding.py", "test_recordings.py"):
            return ""
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        return parameters.get("case") or parameters.get("name") or ""

    items.sort(key=recording_of)


@pytest.fixture
def backend():
    from support.backend import Backend

    with Backend() as backend:
        yield backend


@pytest.fixture
def collect(tmp_path):
    """Starts a collector in this process. Those of one test share a data directory, so a second one is a restart."""
    from support.collector import InProcess

    with ExitStack() as stack:

        def start(config, **options):
            collector = InProcess(config, tmp_path / "data", **options)
            collector.start()
            stack.callback(collector.stop, 0)
            return collector

        yield start
