"""Codex CLI. Its log events report the calls; its spans are those of its own functions, and add the turn's end."""
