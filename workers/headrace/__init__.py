"""Streaming SQL on Kafka and Redis, compiled to Python, exactly once."""
