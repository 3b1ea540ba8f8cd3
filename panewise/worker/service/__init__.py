"""The Kafka service: a consumer group that publishes every window exactly once."""
