"""Several collectors that act as one, through Kafka. Only `config` is imported unless a cluster is configured.

receiver → prepare → input topic → keyed stages → output topic → this member's queues → exporters
                          ↑             ↕
                          └─ outbox     state topic

member      starts and stops the rest, and knows whether Kafka can be reached
intake      prepares a request and answers once Kafka has it
stages      runs the partitions that Kafka assigns, with state, output and offsets in one transaction
partition   one of them: its pipelines, its state, and its time
output      brings the output topic to the exporters, and commits what they have delivered
topics      the topics and what is written to them
claims      lets one member alone take an action
"""
