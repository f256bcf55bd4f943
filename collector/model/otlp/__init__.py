"""The OTLP encodings."""
