# Flue on Node.js and in workerd, in a network namespace that has only loopback.
FLUE_PACKAGES := @flue/runtime@2.1.0 @flue/opentelemetry@2.1.0 \
	@opentelemetry/api@1 @opentelemetry/sdk-trace-node@2 @opentelemetry/resources@2 @opentelemetry/exporter-trace-otlp-http

.PHONY: interop-flue

interop: interop-flue

interop-flue: .venv/.test .tools/flue/.installed .tools/cloudflare/.installed .tools/node/bin/node
	unshare --map-root-user --net sh -c 'ip link set lo up && exec $(BIN)/pytest -q tests/interop/flue $(ARGS)'

.tools/flue/.installed:
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel error $(FLUE_PACKAGES)
	touch $@
