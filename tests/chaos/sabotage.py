"""`panewise` on a Kafka client that breaks recovery on purpose: `python -m tests.chaos.sabotage HOW worker ...`."""

import sys

import confluent_kafka
from confluent_kafka import TopicPartition


class ForgetsCheckpoints(confluent_kafka.Consumer):
    """The next owner of a partition finds its offset, but nothing to rebuild the window from."""

    def committed(self, *arguments, **options):
        found = super().committed(*arguments, **options)
        return [TopicPartition(each.topic, each.partition, each.offset) for each in found]


class ForgetsOffsets(confluent_kafka.Consumer):
    """The next owner of a partition starts over."""

    def committed(self, partitions, *_, **__):
        return [TopicPartition(each.topic, each.partition) for each in partitions]


if __name__ == "__main__":
    confluent_kafka.Consumer = {"checkpoints": ForgetsCheckpoints, "offsets": ForgetsOffsets}[sys.argv.pop(1)]
    from panewise.worker.cli import main

    main()
