# Real frameworks and instrumentations, each in its own environment, with only loopback for a network.
FRAMEWORKS := openinference openllmetry official pydantic strands \
	adk litellm langfuse langsmith logfire microsoft crewai llamaindex agno smolagents mlflow openlit autogen kernel mcp \
	mastra genkit
INSTRUMENTED := openai==3.76.1 openai-agents==0.28.0 langchain==1.7.1 langchain-openai

PACKAGES_openinference := $(INSTRUMENTED) openinference-instrumentation-openai==0.1.81 'opentelemetry-instrumentation>=0.60b0' \
	openinference-instrumentation-openai-agents==2.6.0 openinference-instrumentation-langchain==0.1.90
PACKAGES_openllmetry := $(INSTRUMENTED) traceloop-sdk==0.62.4
PACKAGES_official := $(INSTRUMENTED) $(foreach each,openai openai-agents langchain,opentelemetry-instrumentation-genai-$(each)==1.3b0)
PACKAGES_pydantic := 'pydantic-ai-slim[openai]==2.82.0'
PACKAGES_strands := strands-agents==1.70.0 openai==3.76.1
PACKAGES_adk := google-adk==2.17.1
PACKAGES_litellm := litellm==1.115.1
PACKAGES_langfuse := langfuse==5.3.0 openai==3.76.1 langchain==1.7.1 langchain-openai
PACKAGES_langsmith := langsmith==0.18.3 langchain==1.7.1 langchain-openai
PACKAGES_logfire := logfire==6.2.0 openai==3.76.1 openai-agents==0.30.0
PACKAGES_microsoft := agent-framework-core==1.26.0 agent-framework-openai==1.18.2
PACKAGES_crewai := crewai==1.15.44 openinference-instrumentation-crewai==1.1.21 openinference-instrumentation-openai==0.1.81
PACKAGES_llamaindex := llama-index-core==0.14.26 llama-index-llms-openai==0.9.1 openinference-instrumentation-llama-index==4.6.1
PACKAGES_agno := agno==3.1.10 openai openinference-instrumentation-agno==1.0.15
PACKAGES_smolagents := smolagents==1.26.0 openai openinference-instrumentation-smolagents==0.1.43
PACKAGES_mlflow := mlflow-tracing==3.19.0 mlflow-skinny==3.19.0 openai==3.76.1
PACKAGES_openlit := openlit==1.45.0 openai==2.54.0
PACKAGES_autogen := autogen-agentchat==0.7.5 'autogen-ext[openai]==0.7.5' opentelemetry-instrumentation-openai==0.62.4
PACKAGES_kernel := semantic-kernel==1.45.0 opentelemetry-sdk==1.45.2
PACKAGES_mcp := fastmcp==4.2.11 'pydantic-ai-slim[openai,mcp]==2.84.0'
PACKAGES_mastra := @mastra/core@1.85.0 @mastra/observability@1.23.1 @mastra/otel-exporter@1.5.1 @ai-sdk/openai@3.0.141 zod \
	@opentelemetry/exporter-trace-otlp-proto
PACKAGES_genkit := genkit@1.42.0 @genkit-ai/compat-oai@1.42.0 @opentelemetry/exporter-trace-otlp-http@0.52.1

.PHONY: interop-frameworks

interop: interop-frameworks

interop-frameworks: .venv/.test $(FRAMEWORKS:%=.tools/frameworks/%/.installed)
	unshare --map-root-user --net sh -c 'ip link set lo up && exec $(BIN)/pytest -q tests/interop/frameworks $(ARGS)'

.tools/frameworks/mastra/.installed .tools/frameworks/genkit/.installed:
	mkdir -p $(@D) && cd $(@D) && npm init --yes >/dev/null && npm install --silent --ignore-scripts $(PACKAGES_$(notdir $(@D)))
	touch $@

# pip takes many minutes to resolve these.
.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv

.tools/frameworks/%/.installed: | .tools/uv/bin/uv
	$| venv --quiet --clear --python $(PYTHON) $(@D)
	$| pip install --quiet --python $(@D) opentelemetry-sdk opentelemetry-exporter-otlp-proto-http $(PACKAGES_$*)
	touch $@
