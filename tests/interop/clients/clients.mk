# Real agent clients, each from its own install. They run with only loopback, and with an /etc of their own.
# The tests of the dashboard also need `chromium` and `nginx` (Debian: apt install chromium nginx-light).
CLIENTS := $(patsubst %,.tools/%/.installed,claude-code codex gemini-cli copilot-cli qwen-code opencode claude-agent-sdk)

.PHONY: interop-clients interop-gateway

interop-clients: .venv/.test $(CLIENTS) .tools/node/bin/node
	tests/interop/clients/isolated.sh $(BIN)/pytest -q tests/interop/clients $(ARGS)

.tools/claude-code/.installed: CLIENT := @anthropic-ai/claude-code@2.1.358
.tools/codex/.installed: CLIENT := @openai/codex@0.177.3
.tools/gemini-cli/.installed: CLIENT := @google/gemini-cli@0.72.0
.tools/copilot-cli/.installed: CLIENT := @github/copilot@1.0.102
.tools/qwen-code/.installed: CLIENT := @qwen-code/qwen-code@0.24.4
.tools/opencode/.installed: CLIENT := opencode-ai@1.19.5
.tools/claude-agent-sdk/.installed: CLIENT := @anthropic-ai/claude-agent-sdk@0.3.358
$(CLIENTS):
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock $(CLIENT)
	touch $@

# That part of interop-clients which is docs/gateway.md.
interop-gateway: .venv/.test .tools/claude-code/.installed
	tests/interop/clients/isolated.sh $(BIN)/pytest -q tests/interop/clients/test_gateway.py $(ARGS)
