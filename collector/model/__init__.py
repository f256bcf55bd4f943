"""The data model: records that wrap OTLP messages, batches of them, and their encodings."""
