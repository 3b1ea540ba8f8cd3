"""What tests and benchmarks need to drive Kafka and worker processes from outside."""
