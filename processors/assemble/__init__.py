"""Makes one span of each call and one trace of each turn, and gives `health` one observation of each.

`processor` sorts records into groups: a session, else a trace. `steps` takes one group's records through these steps,
each of which keeps its own part of the group's state:

    retries      drops the records that a sender repeated
    calls        joins the fragments of a call into one span
    turns        puts built spans into a turn's trace, and holds or builds its root; `turn` is the state machine
    ancestry     hands identity down from a span's ancestors
    duplicates   finds the second span that another instrumentation made of a call
    feeds        does the same for two feeds of one runtime that share no id
    totals       adds up each turn
    runs         says which run it all counts toward; `instances` does so where several groups are one run

The steps pass each other the values in `messages`, share a `group`, and write spans with `spans`. `forwarding` is
for `health` on a second agentcol, and `migration` for the state of an earlier release.
"""
