# Real agent clients, each from its own install. They run with only loopback, and with an /etc of their own.
CLIENTS := $(patsubst %,.tools/%/.installed,claude-code codex gemini-cli)

.PHONY: interop-clients

interop-clients: .venv/.test $(CLIENTS)
	tests/interop/clients/isolated.sh $(BIN)/pytest -q tests/interop/clients $(ARGS)

.tools/claude-code/.installed: CLIENT := @anthropic-ai/claude-code@2.1.358
.tools/codex/.installed: CLIENT := @openai/codex@0.177.3
.tools/gemini-cli/.installed: CLIENT := @google/gemini-cli@0.72.0
$(CLIENTS):
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock $(CLIENT)
	touch $@
