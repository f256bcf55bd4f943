.PHONY: bench-redaction

# With ARGS=PATH..., it lists the findings in those files instead.
bench-redaction: .venv/.run
	$(BIN)/python benchmarks/redaction.py $(ARGS)

.PHONY: bench-personal-data

# ARGS=FOLDER, which holds the outside sets. With the model: ARGS='FOLDER --ner dslim/distilbert-NER'.
bench-personal-data: .venv/.test $(if $(findstring --ner,$(ARGS)),.tools/ner/.installed)
	$(WITH_NER) $(BIN)/python benchmarks/personal_data.py $(ARGS)
