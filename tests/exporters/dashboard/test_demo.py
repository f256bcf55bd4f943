import os
import re
import signal
import subprocess
import time
from importlib.resources import files
from urllib.request import ProxyHandler, build_opener

from agentcol.collector.agents import names
from agentcol.collector.agents.health.record import HealthState
from agentcol.collector.model.times import MINUTE, format_time
from agentcol.collector.plugins.stats import Stat
from agentcol.exporters.dashboard.demo.script import script
from support.backend import eventually
from support.collector import AGENTCOL
from support.replay import replay


def test_within_a_minute_it_shows_several_runtimes_and_every_state():
    start = time.time_ns()
    cues = script(start)
    assert cues[-1].time < start + MINUTE
    config = files("agentcol.exporters.dashboard.demo").joinpath("config.yaml").read_text("utf-8")
    output = replay("\n".join(cue.body for cue in cues).encode(), config=config, until=format_time(start + MINUTE))
    assert (output.rejections, output.stats.total(Stat.NOT_UNDERSTOOD)) == ([], 0)
    assert all(start <= span.start <= span.end < start + MINUTE for span in output.spans)
    last = {record[names.RUN_ID]: record for record in output.health}.values()
    assert {record["agent.health.state"] for record in last} == set(HealthState)
    assert any(record["agent.health.cost.over_limit"] for record in last)
    assert len({span[names.SOURCE] for span in output.spans if names.SOURCE in span}) >= 4


def test_the_command_serves_them_and_leaves_nothing_behind(tmp_path):
    environment = os.environ | dict.fromkeys(("AGENTCOL_DATA_DIR", "TMPDIR", "HOME"), str(tmp_path))
    with subprocess.Popen(
        [AGENTCOL, "demo", "--port", "0"], env=environment, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            url = re.search(r"http://\S+", demo.stderr.readline())[0]
            eventually(lambda: b"Recent runs" in build_opener(ProxyHandler({})).open(url).read(), 60)
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert list(tmp_path.iterdir()) == []
