"""Rewrites each runtime's telemetry in the GenAI conventions, and attaches the facts that `assemble` joins.

processor, dispatch, not_understood    which adapter gets a record, and what is counted when none does
adapter, config                        what an adapter implements, and is given
adapters/                              all that is known of each runtime; `genai` is the general path
spans, content, sessions               the last steps of every adapter: types, names and facts
messages, message_events, exchange,    readers of the shapes that many runtimes share
  flattened, token_counts, tool_results
clues                                  spans in a dialect that nothing describes
values, user_fields, key_cache         small helpers: lenient JSON, strict fields, decisions by key
cost/                                  a model call's cost
"""
