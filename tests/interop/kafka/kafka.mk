# A real Kafka broker, and the Collector with its Kafka components. They need Java, Maven and Go.
.PHONY: interop-kafka

interop: interop-kafka

interop-kafka: .venv/.test .venv/.kafka .tools/kafka/.installed .tools/otelcol-kafka/otelcol
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/pytest -q tests/interop/kafka $(ARGS)

.tools/kafka/.installed: tests/interop/kafka/pom.xml
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))
	touch $@
