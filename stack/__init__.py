"""Runs Kafka, Redis, PostgreSQL and Prometheus as plain processes on loopback, for tests, benchmarks and `make up`."""
