"""Several collectors that act as one, through Kafka. Only `config` is imported unless a cluster is configured.

receiver → prepare → input topic → keyed stages → output topic → this member's queues → exporters
                          ↑             ↕
                          └─ outbox     state topic

member        starts and stops the rest, and knows whether Kafka can be reached
intake        prepares a request and answers once Kafka has it
stages        runs the partitions that Kafka assigns, with state, output and offsets in one transaction
transactions  writes that transaction
partition     one of them: its pipelines, and what they have made since the last commit
changelog     a partition's state, as messages for the state topic and back
progress      how far a partition and the cluster have come, and so how far timeouts may run
output        brings the output topic to the exporters, and commits what they have delivered
topics        the topics, and the clients that reach them
messages      what is written to them
claims        lets one member alone take an action
"""
