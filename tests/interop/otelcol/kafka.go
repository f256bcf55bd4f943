// The components that the tests of Kafka use.
package main

import (
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
)

func factories() (otelcol.Factories, error) {
	return otelcol.Factories{
		Receivers: byType(otlpreceiver.NewFactory(), kafkareceiver.NewFactory()),
		Exporters: byType(otlphttpexporter.NewFactory(), kafkaexporter.NewFactory()),
		Telemetry: otelconftelemetry.NewFactory(),
	}, nil
}
