"""The core, in four parts:

    model/      the data model: records, batches and their encodings
    plugins/    the plug-in contract: base classes, state and counters
    agents/     the agent domain: the conventions, facts and the health record
    runtime/    what runs a pipeline: the engine, storage and replay

The other folders are its edges: configuration, commands, and the ways in and out. The modules beside this one are the
documented import paths. They only re-export, so that the core can be rearranged without breaking a plug-in.
"""
