.PHONY: bench-runtimes

bench-runtimes: .venv/.test
	$(BIN)/python benchmarks/runtimes.py
