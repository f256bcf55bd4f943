"""Pointing agents at a collector: what `agentcol exec`, `setup`, `service` and `doctor` do."""
