# `make interop` runs every test that needs a real third-party program. Other .mk files add theirs to it.
.PHONY: interop interop-backends interop-prometheus

interop: interop-backends interop-clients

interop-backends: .venv/.test .tools/otelcol/otelcol .tools/jaeger/jaeger .tools/phoenix/bin/phoenix .tools/prometheus/prometheus
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/pytest -q tests/interop/backends $(ARGS)

# That part of interop-backends alone.
interop-prometheus: .venv/.test .tools/prometheus/prometheus
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/pytest -q tests/interop/backends/test_prometheus.py $(ARGS)
