# Real third-party programs for `make interop`, built or installed under .tools/. All but Phoenix need Go.
OTELCOL_VERSION := v0.165.0
OTELCOL_STABLE_VERSION := v1.71.0
JAEGER_VERSION := v1.75.0
PROMETHEUS_VERSION := v0.313.7
PHOENIX_VERSION := 20.26.1

OTELCOL_MODULES := \
	$(addprefix go.opentelemetry.io/collector/,otelcol receiver/otlpreceiver processor/batchprocessor \
		exporter/otlpexporter exporter/otlphttpexporter exporter/debugexporter) \
	$(addprefix github.com/open-telemetry/opentelemetry-collector-contrib/,exporter/fileexporter \
		processor/transformprocessor processor/redactionprocessor extension/storage/filestorage)
OTELCOL_STABLE_MODULES := $(addprefix go.opentelemetry.io/collector/confmap/provider/,envprovider fileprovider)

.tools/otelcol/otelcol: tests/interop/otelcol/components.go
.tools/otelcol-kafka/otelcol: tests/interop/otelcol/kafka.go
.tools/otelcol-kafka/otelcol: OTELCOL_MODULES := \
	$(addprefix go.opentelemetry.io/collector/,otelcol receiver/otlpreceiver exporter/otlphttpexporter) \
	$(addprefix github.com/open-telemetry/opentelemetry-collector-contrib/,exporter/kafkaexporter receiver/kafkareceiver)
# It is not benchmarked, and compiles sooner without optimization.
.tools/otelcol-kafka/otelcol: OTELCOL_FLAGS := -gcflags='all=-N -l'

.tools/otelcol/otelcol .tools/otelcol-kafka/otelcol: tests/interop/otelcol/main.go
	rm -rf $(@D) && mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && go mod init otelcol \
		&& go get $(OTELCOL_MODULES:=@$(OTELCOL_VERSION)) $(OTELCOL_STABLE_MODULES:=@$(OTELCOL_STABLE_VERSION)) \
		&& go build -mod=mod $(OTELCOL_FLAGS) -o otelcol .

.tools/jaeger/jaeger:
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && go mod init jaeger \
		&& go get -tool github.com/jaegertracing/jaeger/cmd/jaeger@$(JAEGER_VERSION) \
		&& go build -o jaeger github.com/jaegertracing/jaeger/cmd/jaeger

# Prometheus 3.13. The builds of Debian 12 and conda-forge are older than its OTLP receiver.
.tools/prometheus/prometheus:
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && go mod init prometheus \
		&& go get github.com/prometheus/prometheus@$(PROMETHEUS_VERSION) \
		&& go build -mod=mod -tags remove_all_sd -gcflags='all=-N -l' -o prometheus github.com/prometheus/prometheus/cmd/prometheus

.tools/phoenix/bin/phoenix:
	$(PYTHON) -m venv .tools/phoenix
	.tools/phoenix/bin/pip install --quiet --disable-pip-version-check arize-phoenix==$(PHOENIX_VERSION) \
		'opentelemetry-sdk<1.45' 'opentelemetry-instrumentation>=0.60b0'
