# Copilot CLI, Qwen Code, OpenCode and the Claude Agent SDK, in a network namespace that has only loopback.
CODING_AGENTS := $(patsubst %,.tools/%/.installed,copilot-cli qwen-code opencode claude-agent-sdk)

.PHONY: interop-coding-agents

interop: interop-coding-agents

interop-coding-agents: .venv/.test $(CODING_AGENTS) .tools/node/bin/node
	unshare --map-root-user --net sh -c 'ip link set lo up && exec $(BIN)/pytest -q tests/interop/coding_agents $(ARGS)'

.tools/copilot-cli/.installed: CLIENT := @github/copilot@1.0.102
.tools/qwen-code/.installed: CLIENT := @qwen-code/qwen-code@0.24.4
.tools/opencode/.installed: CLIENT := opencode-ai@1.19.5
.tools/claude-agent-sdk/.installed: CLIENT := @anthropic-ai/claude-agent-sdk@0.3.358
$(CODING_AGENTS):
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel error $(CLIENT)
	touch $@
