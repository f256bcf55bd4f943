import subprocess
from pathlib import Path

from support.ai_sdk_5 import assert_whole_counts
from support.replay import replay

TOOLS = Path(__file__).parents[3] / ".tools"


def test_ai_sdk_5_gives_whole_counts_with_each_provider():
    command = [TOOLS / "node/bin/node", Path(__file__).with_name("providers.cjs")]
    assert_whole_counts(replay(subprocess.check_output(command, env={"NODE_PATH": TOOLS / "ai-sdk-5/node_modules"})))
