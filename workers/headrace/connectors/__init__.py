"""Kafka, Redis, SQL databases, the schema registry and files. No other package imports a client."""
