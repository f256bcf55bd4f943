"""The cost of a model call."""
