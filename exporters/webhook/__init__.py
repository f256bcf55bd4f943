"""Notifies a person of incidents, long waits and findings, once each."""
