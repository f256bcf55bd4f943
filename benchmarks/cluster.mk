.PHONY: bench-cluster

bench-cluster: .venv/.test .venv/.kafka .tools/kafka/.installed
	PYTHONPATH=tests $(BIN)/python -m benchmarks.cluster $(ARGS)
