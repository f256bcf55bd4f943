# The whole chain against the first release, the OpenTelemetry Collector and Rotel. It needs Linux, Go and git.
ROTEL_VERSION := 0.0.1a15
FIRST_RELEASE := a32ecc6

.PHONY: bench

bench: .venv/.run .tools/first-release/bin/agentcol .tools/otelcol/otelcol .tools/rotel/bin/rotel-agent
	@$(BIN)/python -m benchmarks.chain $(ARGS)

# On the interpreter of .venv. Remove .tools/first-release after you change that.
.tools/first-release/bin/agentcol: | .venv/.run
	$(BIN)/python -m venv --clear .tools/first-release
	mkdir .tools/first-release/source && git archive $(FIRST_RELEASE) | tar -x -C .tools/first-release/source
	.tools/first-release/bin/pip install --quiet --disable-pip-version-check .tools/first-release/source

.tools/rotel/bin/rotel-agent:
	$(PYTHON) -m venv .tools/rotel
	.tools/rotel/bin/pip install --quiet --disable-pip-version-check rotel==$(ROTEL_VERSION)
	cd $(@D) && ln -s ../lib/python*/site-packages/rotel/rotel-agent .

.PHONY: bench-memory

bench-memory: .venv/.run
	@$(BIN)/python -m benchmarks.memory $(ARGS)
