"""Runtimes described in YAML: a user's own, and the built-in ones."""
