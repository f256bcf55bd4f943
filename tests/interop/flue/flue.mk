# Flue on Node.js and in workerd, in a network namespace that has only loopback.
FLUE := .tools/flue/.installed .tools/flue-cloudflare/.installed

.PHONY: interop-flue

interop: interop-flue

interop-flue: .venv/.test $(FLUE) .tools/node/bin/node
	unshare --map-root-user --net sh -c 'ip link set lo up && exec $(BIN)/pytest -q tests/interop/flue $(ARGS)'

.tools/flue/.installed: FLUE_PACKAGES := @flue/runtime@2.1.0 @flue/opentelemetry@2.1.0 \
	$(addprefix @opentelemetry/,api@1 sdk-trace-node@2 resources@2 exporter-trace-otlp-http)
# A Worker is built by `@flue/vite`, which must be of the runtime's version.
.tools/flue-cloudflare/.installed: FLUE_PACKAGES := @flue/runtime@2.0.3 @flue/vite@2.0.3 @cloudflare/vite-plugin@1.72.0 \
	vite@8.4.6 wrangler@4.170.0 hono@4 valibot@1 zod@4 $(addprefix @modelcontextprotocol/,client@2.0.0 sdk@1.30.0 server@2.0.0)
$(FLUE):
	npm install --prefix $(@D) --ignore-scripts --legacy-peer-deps --no-audit --no-fund --no-package-lock \
		--loglevel error $(FLUE_PACKAGES)
	touch $@
