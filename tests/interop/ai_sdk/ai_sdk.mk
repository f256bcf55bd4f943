# AI SDK 5 with each provider's own package, in a network namespace that has only loopback.
AI_SDK_PACKAGES := ai@5 zod@4 $(addprefix @ai-sdk/,anthropic@2 amazon-bedrock@3 google@2 openai@2 xai@2 deepseek@1) \
	@opentelemetry/api@1 @opentelemetry/sdk-trace-node@2 @opentelemetry/resources@2 @opentelemetry/exporter-trace-otlp-http

.PHONY: interop-ai-sdk

interop: interop-ai-sdk

interop-ai-sdk: .venv/.test .tools/ai-sdk-5/.installed .tools/node/bin/node
	unshare --map-root-user --net sh -c 'ip link set lo up && exec $(BIN)/pytest -q tests/interop/ai_sdk $(ARGS)'

.tools/ai-sdk-5/.installed:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel error $(AI_SDK_PACKAGES)
	touch $@
