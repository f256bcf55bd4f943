"""Reports leaked credentials and risky tool calls as `agent.finding` events, which hold no content.

It works in two places. `redact` has it look at each record while the text is raw, and it leaves `notes` on the record:

    secrets      says where in a call a credential stood
    actions      matches a tool call against the built-in rules and the user's; `shell` parses its command, and
                 `paths` judges the files that it names

The notes pass through `assemble` with their call. In its own place in the chain, `processor` takes them off again, and
`runs` removes repeats and adds who approved the call.
"""
