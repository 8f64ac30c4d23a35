"""Debezium's change records."""
