"""Exact frequent itemsets over sliding windows of a Kafka topic."""
