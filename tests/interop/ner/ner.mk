# The real model for `redact: {ner: true}`. The extra and the model stay out of .venv, so that `make test` has neither.
WITH_NER := PYTHONPATH=$(CURDIR)/.tools/ner/packages HF_HOME=$(CURDIR)/.tools/ner/hf
NER_PACKAGES = $(shell $(BIN)/python -c "import shlex, tomllib; print(shlex.join(tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['ner']))")

.PHONY: interop-ner

interop: interop-ner

interop-ner: .venv/.test .tools/ner/.installed
	$(WITH_NER) HF_HUB_OFFLINE=1 unshare --map-root-user --net sh -c 'ip link set lo up && exec $(BIN)/pytest -q tests/interop/ner $(ARGS)'

.tools/ner/.installed: | .venv/.test
	$(BIN)/pip install --quiet --disable-pip-version-check --upgrade --target .tools/ner/packages $(NER_PACKAGES)
	$(WITH_NER) $(BIN)/python -c "from agentcol.processors.redact.ner.model import load; load('dslim/distilbert-NER')"
	touch $@
