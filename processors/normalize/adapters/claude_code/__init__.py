"""Claude Code: its log events, its spans, and its hooks. One call may be reported by all three."""
