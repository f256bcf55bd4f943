"""The `kafka` exporter. Only `writer` imports the client library, which is an extra."""
