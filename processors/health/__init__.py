"""Tells working from waiting, stuck, falsely done and unreachable. In the order in which an observation passes them:

    processor   the entry points, which hand each message to the run or the agent that it concerns
    inputs      reads an observation or a metric into plain values; nothing after it sees a record
    sorting     in a cluster, lets a run's updates wait a second for each other
    judge       updates a run, applies the rule, writes the records that are due, and merges runs
    runs        a run as it is stored, with its incidents
    evidence    what each kind of event does to a run's signals
    signals     the signals themselves: contact, window, calls, progress, cost, waits and claim
    rule        the table that gives a state and a reason
    report      the health record

Beside them are `config` (contracts), `probes` (the only I/O), `steering` (sends an agent back to work), `agents` (what
one agent's runs share), `status` (the commands) and `migration`. All state belongs to one run or to one agent, and
they reach each other only by messages, so they may be in different partitions.
"""
