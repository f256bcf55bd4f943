# The whole chain against the OpenTelemetry Collector and Rotel; see docs/performance.md. It needs Linux and Go.
ROTEL_VERSION := 0.0.1a15

.PHONY: bench

bench: .venv/.run .tools/otelcol/otelcol .tools/rotel/bin/rotel-agent
	@$(BIN)/python -m benchmarks.chain $(ARGS)

.tools/rotel/bin/rotel-agent:
	$(PYTHON) -m venv .tools/rotel
	.tools/rotel/bin/pip install --quiet --disable-pip-version-check rotel==$(ROTEL_VERSION)
	cd $(@D) && ln -s ../lib/python*/site-packages/rotel/rotel-agent .

.PHONY: bench-memory

bench-memory: .venv/.run
	@$(BIN)/python -m benchmarks.memory $(ARGS)
