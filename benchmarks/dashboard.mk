.PHONY: bench-dashboard bench-history bench-pages

bench-dashboard: bench-history bench-pages

bench-history: .venv/.test
	$(BIN)/python benchmarks/history.py $(HISTORY_ARGS)

bench-pages: .venv/.test
	$(BIN)/python benchmarks/dashboard.py $(ARGS)
