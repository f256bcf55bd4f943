"""The `kafka` receiver. Only `reader` imports the client library, which is an extra."""
