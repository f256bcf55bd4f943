# A real Kafka broker. It needs Java and Maven.
.PHONY: interop-kafka

interop: interop-kafka

interop-kafka: .venv/.test .venv/.kafka .tools/kafka/.installed
	unshare --map-root-user --net sh -c 'ip link set lo up && exec "$$@"' - $(BIN)/pytest -q tests/interop/kafka $(ARGS)

.tools/kafka/.installed: tests/interop/kafka/pom.xml
	mvn -q -B -f $< dependency:copy-dependencies -DoutputDirectory=$(abspath $(@D))
	touch $@
