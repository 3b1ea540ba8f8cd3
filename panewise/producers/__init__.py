"""Files and generated streams, as transactions and as Kafka events."""
