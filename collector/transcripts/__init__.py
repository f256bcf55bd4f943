"""The sessions that an agent keeps on the disk, read as if they were its telemetry.

A line of a transcript means little without those around it, so unlike an adapter, a `Reader` sees a whole file. It
gives each turn as a tree, which becomes conventional spans and then takes the same way through the processors.
"""
