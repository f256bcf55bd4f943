"""The commands that work on the history, whether or not a collector is running."""
