"""Kafka, behind the `Log` protocol in `log`."""
